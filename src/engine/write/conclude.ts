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
import { Announcement } from "../state/announcement.ts"
import { type Engine, errorOf } from "../state/engine.ts"
import type { Frame } from "../state/frame.ts"
import { pollDelay } from "../state/polling.ts"
import type { Step } from "../state/step.ts"
import { currentTransaction } from "../state/transaction.ts"
import { exclusively, tasksAround } from "./attempts.ts"
import { markUntilEnd, settlementAfter } from "./transactions.ts"

/** How long a write that has run waits for the store before its caller is told. */
const PATIENCE_MS = 10 * SECOND

function settlementOf(
  frame: Frame,
  step: Step,
  receipt: string,
  outcome: Outcome,
  exit: Exit.Exit<unknown, unknown>,
): Settlement {
  if (outcome.status === "ok") {
    const value = outcome.isPrivate ? undefined : outcome.text
    return { receipt, state: "done", value, shown: value && shownForm(value), spend: outcome.spend }
  }
  const failure = Exit.isSuccess(exit) ? exit.value : Cause.squash(exit.cause)
  const state = !Exit.hasInterrupts(exit) && didNothing(step.definition, failure) ? "retry" : "doubt"
  return { receipt, state, error: errorOf(frame.engine, exit, step.call) ?? outcome.barred }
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

const close = Effect.fnUntraced(function* (
  frame: Frame,
  announcement: Announcement,
  settlement: Settlement | undefined,
  mustBeStored: boolean,
): Effect.fn.Return<void, StoreError> {
  const since = performance.now()
  // The store drops the steps that led to a write which did nothing, and no claim may count on them meanwhile.
  const tasks = settlement?.state === "retry" ? tasksAround(frame) : []
  const markUnsaved = Effect.sync(() => tasks.forEach(({ attempt }) => attempt.markUnsaved()))
  const mayGoOn = yield* exclusively(tasks, Effect.ensuring(announcement.close(settlement), markUnsaved))
  if (!mayGoOn && mustBeStored) yield* awaitStored(frame.engine, since)
})

/** Inside a transaction, this only arranges for the write to be concluded when that ends. */
export function concludeWrite(
  frame: Frame,
  step: Step,
  announcement: Announcement,
  outcome: Outcome,
  exit: Exit.Exit<unknown, unknown>,
): Op<void> {
  const { receipt, enlistment } = step.live ?? {}
  const own = receipt && settlementOf(frame, step, receipt.id, outcome, exit)
  const conclude = () => {
    const settlement = own && settlementAfter(enlistment?.fate(own.state === "done") ?? "kept", step, own)
    // A tool's own error is never replaced by the store's.
    return close(frame, announcement, settlement, Exit.isSuccess(exit))
  }
  if (own?.state === "retry") enlistment?.withdraw()
  if (!enlistment?.isHeld) return conclude()

  const { held } = frame.engine
  if (receipt) held.set(receipt.id, step)
  enlistment.hold(() => {
    if (receipt) held.delete(receipt.id)
    // The transaction has already ended, so a failure here is ignored. The engine keeps the statement and sends it again.
    return Effect.runPromise(Effect.ignore(conclude()))
  })
  return Effect.ignore(announcement.add([]))
}

/** A write that has already happened, somewhere else. An empty namespace stands for all of them. */
export function markOutside(
  { store, writeLog }: Engine,
  namespace: string,
  spaces: readonly string[],
  source: string,
): Op<void> {
  if (spaces.length === 0) return Effect.void
  const transaction = currentTransaction()
  if (transaction) {
    writeLog.add(namespace, spaces)
    return markUntilEnd(
      new Announcement({ store, writeLog }, { namespace, source, act: undefined }),
      spaces,
      transaction,
    )
  }
  // While the store is down, equal invalidations take each other's place in the queue.
  const id = JSON.stringify([namespace, spaces])
  return Effect.suspend(() =>
    store.conclude({ holder: randomUUID(), namespace, source, spaces, act: undefined }, undefined, id),
  ).pipe(Effect.ensuring(Effect.sync(() => writeLog.add(namespace, spaces))), Effect.uninterruptible, Effect.asVoid)
}
