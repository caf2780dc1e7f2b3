// The end of a write: its key spaces are marked and its receipt is settled, however its tool ended.
import { randomUUID } from "node:crypto"
import { performance } from "node:perf_hooks"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Op, StoreError } from "../../store/database.ts"
import type { Settlement } from "../../store/writes.ts"
import { shownForm } from "../../values/codec.ts"
import { StoreUnavailable } from "../../values/errors.ts"
import { SECOND } from "../../values/limits.ts"
import type { Outcome } from "../rules/outcome.ts"
import { didNothing } from "../rules/results.ts"
import type { Announcement } from "../state/announcement.ts"
import type { Engine } from "../state/engine.ts"
import type { Frame } from "../state/frame.ts"
import { pollDelay } from "../state/polling.ts"
import type { Step } from "../state/step.ts"
import { exclusively, tasksAround } from "./attempts.ts"

/** How long a write that has run waits for the store before its caller is told. */
const PATIENCE_MS = 10 * SECOND

function settlementOf(step: Step, receipt: string, outcome: Outcome, exit: Exit.Exit<unknown, unknown>): Settlement {
  if (outcome.status === "ok") {
    const value = outcome.isPrivate ? undefined : outcome.text
    return { receipt, state: "done", value, shown: value && shownForm(value) }
  }
  const failure = Exit.isSuccess(exit) ? exit.value : Cause.squash(exit.cause)
  return { receipt, state: !Exit.hasInterrupts(exit) && didNothing(step.definition, failure) ? "retry" : "doubt" }
}

const awaitStored = Effect.fnUntraced(function* ({ store }: Engine, since: number): Effect.fn.Return<void, StoreError> {
  for (;;) {
    yield* pollDelay(performance.now() - since)
    const error = yield* Effect.flip(store.repay).pipe(Effect.orElseSucceed(() => undefined))
    if (!error) return
    if (performance.now() - since >= PATIENCE_MS)
      return yield* error._tag === "StoreUnavailable" ? new StoreUnavailable(error.reason, error.code, true) : error
  }
})

export const concludeWrite = Effect.fnUntraced(function* (
  frame: Frame,
  step: Step,
  announcement: Announcement,
  outcome: Outcome,
  exit: Exit.Exit<unknown, unknown>,
): Effect.fn.Return<void, StoreError> {
  const since = performance.now()
  const receipt = step.live?.receipt
  const settlement = receipt && settlementOf(step, receipt.id, outcome, exit)
  // The store drops the steps that led to a write which did nothing, and no claim may count on them meanwhile.
  const tasks = settlement?.state === "retry" ? tasksAround(frame) : []
  const markUnsaved = Effect.sync(() => tasks.forEach(({ attempt }) => attempt.markUnsaved()))
  const mayGoOn = yield* exclusively(tasks, Effect.ensuring(announcement.close(settlement), markUnsaved))
  // A tool's own error is never replaced by the store's.
  if (!mayGoOn && Exit.isSuccess(exit)) yield* awaitStored(frame.engine, since)
})

/** A write that has already happened, somewhere else. An empty namespace stands for all of them. */
export function markOutside(
  { store, writeLog }: Engine,
  namespace: string,
  spaces: readonly string[],
  source: string,
): Op<void> {
  if (spaces.length === 0) return Effect.void
  // While the store is down, equal invalidations take each other's place in the queue.
  const id = JSON.stringify([namespace, spaces])
  return Effect.suspend(() =>
    store.conclude({ holder: randomUUID(), namespace, source, spaces, act: undefined }, undefined, id),
  ).pipe(Effect.ensuring(Effect.sync(() => writeLog.add(namespace, spaces))), Effect.uninterruptible, Effect.asVoid)
}
