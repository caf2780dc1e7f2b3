// A write's part in freshness: announced before it runs, so that a crash cannot hide it, and marked after it.
import { randomUUID } from "node:crypto"
import { performance } from "node:perf_hooks"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Result from "effect/Result"
import type { StoreError } from "../../store/database.ts"
import type { Settlement, WriteRequest } from "../../store/store.ts"
import { shownForm } from "../../values/codec.ts"
import { StoreUnavailable } from "../../values/errors.ts"
import { SECOND } from "../../values/limits.ts"
import type { Engine, Outcome, Step, Write } from "../model.ts"
import { pollDelay } from "../polling.ts"
import { exclusively, tasksAround } from "./claims.ts"
import { markUnsaved } from "./resumes.ts"

/** How long a write that has run waits for the store before its caller is told. */
const PATIENCE_MS = 10 * SECOND

export const newWrite = (spaces: readonly string[]): Write => ({
  holder: randomUUID(),
  spaces: new Set(spaces),
  announcing: [],
})

export const requestFor = ({ frame, definition }: Step, write: Write, spaces = [...write.spaces]): WriteRequest => ({
  holder: write.holder,
  namespace: frame.namespace,
  source: definition.name,
  spaces,
  act: frame.act ?? (write.receipt?.isLasting ? write.receipt.act : undefined),
})

export const announce = (step: Step, write: Write, spaces?: string[]): Effect.Effect<void, StoreError> =>
  Effect.suspend(() => {
    const { store } = step.frame.engine
    const askedAt = performance.now()
    return Effect.map(store.announce(requestFor(step, write, spaces)), () =>
      store.leases.keep(write.holder, write.holder, askedAt),
    )
  })

/** Starts at once, whether or not the returned effect is run. */
export function announceMore(step: Step, write: Write, spaces: readonly string[]): Effect.Effect<void, StoreError> {
  const added = spaces.filter((space) => !write.spaces.has(space))
  for (const space of added) write.spaces.add(space)
  if (added.length > 0) write.announcing.push(Effect.runFork(announce(step, write, added)))
  return Effect.asVoid(Effect.suspend(() => Fiber.joinAll(write.announcing)))
}

function settlementOf(step: Step, receipt: string, outcome: Outcome, exit: Exit.Exit<unknown, unknown>): Settlement {
  if (outcome.status === "ok") {
    const value = outcome.isPrivate ? undefined : outcome.text
    return { receipt, state: "done", value, shown: value && shownForm(value) }
  }
  const { retryIf } = step.definition
  const isInterrupted = Exit.isFailure(exit) && Cause.hasInterrupts(exit.cause)
  const failure = Exit.isSuccess(exit) ? exit.value : Cause.squash(exit.cause)
  const didNothing =
    !isInterrupted &&
    Result.getOrElse(
      Result.try(() => retryIf?.(failure)),
      () => false,
    ) === true
  return { receipt, state: didNothing ? "retry" : "doubt" }
}

const awaitRepayment = Effect.fnUntraced(function* ({ store }: Engine, since: number) {
  for (;;) {
    yield* pollDelay(performance.now() - since)
    const error = yield* Effect.flip(store.repay).pipe(Effect.orElseSucceed(() => undefined))
    if (!error) return
    if (performance.now() - since >= PATIENCE_MS)
      return yield* error._tag === "StoreUnavailable" ? new StoreUnavailable(error.reason, error.code, true) : error
  }
})

/** Marks the write's key spaces and settles its receipt. A tool's own error is never replaced by the store's. */
export const conclude = Effect.fnUntraced(function* (
  step: Step,
  write: Write,
  outcome: Outcome,
  exit: Exit.Exit<unknown, unknown>,
): Effect.fn.Return<void, StoreError> {
  const { engine, namespace } = step.frame
  if (write.spaces.size === 0 && !write.receipt) return
  const since = performance.now()
  const isAnnounced = write.announcing.length === 0 || (yield* Fiber.awaitAll(write.announcing)).every(Exit.isSuccess)
  const settlement = write.receipt && settlementOf(step, write.receipt.id, outcome, exit)
  const storing = Effect.isSuccess(engine.store.conclude(requestFor(step, write), settlement))
  // No claim may count on steps that this is about to drop.
  const tasks = settlement?.state === "retry" ? tasksAround(step) : []
  const isStored = yield* exclusively(
    tasks,
    Effect.tap(storing, () => Effect.sync(() => tasks.forEach(markUnsaved))),
  )
  const isCovered = engine.store.leases.drop(write.holder) && isAnnounced
  engine.writeLog.add(namespace, [...write.spaces])

  // An announcement that is still open keeps every reader away until it is settled, which is after now.
  if (isStored || (isCovered && !settlement) || Exit.isFailure(exit)) return
  yield* awaitRepayment(engine, since)
})

/** A write that has already happened, somewhere else. */
export const markOutside = (
  engine: Engine,
  namespace: string,
  spaces: readonly string[],
  source: string,
): Effect.Effect<void, StoreError> =>
  spaces.length === 0
    ? Effect.void
    : Effect.suspend(() =>
        engine.store.conclude(
          { holder: randomUUID(), namespace, source, spaces },
          undefined,
          JSON.stringify([namespace, spaces]),
        ),
      ).pipe(
        Effect.ensuring(Effect.sync(() => engine.writeLog.add(namespace, spaces))),
        Effect.uninterruptible,
        Effect.asVoid,
      )
