// Writes inside the application's transactions. Such a write stays announced and claimed, under its own lease, until
// they have ended.

import * as Effect from "effect/Effect"
import type { Op } from "../../store/database.ts"
import type { Settlement } from "../../store/writes.ts"
import { IdempotencyConflict, LeaseLost, WriteInDoubt } from "../../values/errors.ts"
import { SECOND } from "../../values/limits.ts"
import type { Outcome } from "../rules/outcome.ts"
import type { Receipt } from "../rules/receipts.ts"
import type { Announcement } from "../state/announcement.ts"
import { Enlistment, type Fate } from "../state/enlistment.ts"
import type { Frame } from "../state/frame.ts"
import type { Step } from "../state/step.ts"
import type { Transaction } from "../state/transaction.ts"

/** How long to wait for an equal write. If a plain `begin` holds that, the caller may be waiting for its own transaction. */
export const patienceFor = ({ engine }: Frame, receipt: string): number =>
  engine.held.get(receipt)?.live?.enlistment?.isHeldBlindly ? 5 * SECOND : Number.POSITIVE_INFINITY

export function enlist(
  { engine }: Frame,
  step: Step,
  announcement: Announcement,
  receipt: Receipt | undefined,
): Enlistment {
  const setTentative = (id: string, isTentative: boolean) =>
    Effect.filterOrFail(
      engine.store.setTentative(id, announcement.write.holder, isTentative),
      (isHeld) => isHeld,
      () => new LeaseLost(step.run?.key ?? step.tool, step.tool),
    ).pipe(Effect.asVoid, Effect.runPromise)
  const enlistment = new Enlistment(
    step,
    receipt && step.definition.transactional ? (isTentative) => setTentative(receipt.id, isTentative) : undefined,
  )
  if (step.transaction?.isOpen) enlistment.join(step.transaction)
  return enlistment
}

/** Its transaction may yet be rolled back, so a later run must ask for its receipt and not replay it. */
export const heldOutcome = (outcome: Outcome): Outcome => ({
  ...outcome,
  barred: outcome.barred ?? "it is a write inside a transaction",
  taint: "write",
})

/** `settlement` is what the tool's own ending says. */
export function settlementAfter(fate: Fate, step: Step, settlement: Settlement): Settlement {
  if (fate === "kept" || settlement.state === "retry") return settlement
  const state = fate === "undone" && step.definition.transactional ? "retry" : "doubt"
  return {
    ...settlement,
    state,
    value: undefined,
    shown: undefined,
    error: settlement.error ?? "Its transaction did not commit.",
  }
}

/** The outcome of an equal write earlier in this step's transaction, if there is one. Waiting for it would never end. */
export function repeatInTransaction(
  { engine }: Frame,
  step: Step,
  receipt: string,
): Effect.Effect<{ outcome: Outcome; receipt: Receipt } | undefined, IdempotencyConflict | WriteInDoubt> {
  const earlier = engine.held.get(receipt)
  const { enlistment, receipt: held } = earlier?.live ?? {}
  if (!earlier?.outcome || !held || !enlistment?.isIn(step.transaction)) return Effect.undefined
  if (earlier.call.id !== step.call.id) return Effect.fail(new IdempotencyConflict(step.tool, receipt))
  if (earlier.outcome.status !== "ok" || !enlistment.isIntact) return Effect.fail(new WriteInDoubt(step.tool, receipt))
  return Effect.succeed({ outcome: earlier.outcome, receipt: held })
}

/** An invalidation inside a transaction is for a change that has yet to be committed, so it lasts until the end. */
export function markUntilEnd(
  announcement: Announcement,
  spaces: readonly string[],
  transaction: Transaction,
): Op<void> {
  const enlistment = new Enlistment(announcement, undefined)
  enlistment.join(transaction)
  enlistment.hold(() => Effect.runPromise(Effect.asVoid(announcement.close(undefined))))
  return announcement.add(spaces)
}
