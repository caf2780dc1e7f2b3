// Whether a write runs: every time, or once under a receipt that is claimed before it.

import { randomUUID } from "node:crypto"
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import type { Claim, ClaimRequest, Receipted } from "../../store/writes.ts"
import { withoutSecretsOf } from "../../values/error-texts.ts"
import {
  IdempotencyConflict,
  LeaseLost,
  type RepriseError,
  ScopeClosed,
  StoreUnavailable,
  TaskBusy,
  TaskReentered,
  WriteInDoubt,
} from "../../values/errors.ts"
import { defaults, limits } from "../../values/limits.ts"
import { readableJson } from "../../values/readable.ts"
import { MASK } from "../../values/secrets.ts"
import { printable } from "../../values/text.ts"
import { EarlierWrites } from "../rules/earlier-writes.ts"
import { type ReceiptName, receiptFor } from "../rules/identity.ts"
import type { Outcome } from "../rules/outcome.ts"
import { type Receipt, receiptOutcome } from "../rules/receipts.ts"
import { Announcement } from "../state/announcement.ts"
import { type Frame, isClosed, taskOf } from "../state/frame.ts"
import { pollDelay } from "../state/polling.ts"
import type { Step } from "../state/step.ts"
import { exclusively, tasksAround } from "./attempts.ts"
import { formerReceipt } from "./former-name.ts"
import { refuseEcho } from "./own-changes.ts"
import { patienceFor, repeatInTransaction } from "./transactions.ts"

export type Decision =
  | { readonly _tag: "Run"; readonly announcement: Announcement; readonly receipt: Receipt | undefined }
  /** It has run before, and this is its receipt's result. */
  | { readonly _tag: "Skip"; readonly outcome: Outcome; readonly receipt: Receipt }

/** Lets an effect be interrupted, inside one that cannot be. */
type Restore = <A, E>(effect: Effect.Effect<A, E>) => Effect.Effect<A, E>

export const receiptNameOf = (frame: Frame, { call }: Step): ReceiptName | undefined =>
  receiptFor(call, taskOf(frame)?.run.taskId, frame.session?.id)

/** Under `once: "task"`, what this run knows of earlier ones decides which receipt a call gets, if any. */
function chooseReceipt(frame: Frame, step: Step, own: ReceiptName): Effect.Effect<ReceiptName, IdempotencyConflict> {
  const task = own.once === "task" ? taskOf(frame) : undefined
  const earlier = task?.asked.earlier(step.tool)
  if (!task || !earlier) return Effect.succeed(own)
  const { asked, trace } = task
  const found = earlier.compare(step.call, own.receipt, {
    asked: asked.receipts,
    mayHoldOtherItem: trace.liveSteps === 0 && trace.hasOneOffWithoutInputs,
  })
  if (found._tag === "New") return Effect.succeed(own)
  const { id, call, args } = found.receipt
  if (found._tag === "Unclear")
    return Effect.fail(new IdempotencyConflict(step.tool, id, { why: found.why, earlier: args, now: step.shownArgs() }))
  asked.add(id)
  return Effect.succeed({ once: own.once, receipt: id, call })
}

/** A client sends only the masked form of its arguments, so nothing says whether its key quotes a secret among them. */
function shownBusinessKey(step: Step): string | undefined {
  const { businessValue, definition } = step.call
  if (businessValue === undefined || (definition.isRemote && step.shownArgs().includes(MASK))) return undefined
  return withoutSecretsOf(step.call, readableJson(businessValue, { redact: [], maxBytes: limits.shownKeyBytes }))
}

/** Sends one claim, together with the steps that led to it. */
const sendClaim = Effect.fnUntraced(function* (
  frame: Frame,
  step: Step,
  name: ReceiptName,
  write: Announcement["write"],
): Effect.fn.Return<Claim, RepriseError> {
  const { store, clock } = frame.engine
  const task = taskOf(frame)
  const tasks = tasksAround(frame)
  // Such a run holds no lease, and was not handed what an earlier attempt saw.
  const blind = tasks.find(({ lease }) => lease.state === "unreachable")
  if (blind) return yield* new StoreUnavailable(`it was down when task "${blind.run.key}" started`)
  if (isClosed(frame)) return yield* new ScopeClosed(`Tool "${step.tool}"`)

  const known = task?.asked.earlier(step.tool)?.ids
  const mayNotKnowAll = name.once === "task" && !task?.asked.isComplete(step.tool) && !known?.has(name.receipt)
  const leased = tasks.filter(({ lease }) => lease.state === "held")
  const attempts = tasks.flatMap(({ attempt, run }) => (name.once === "session" || run.mode === "off" ? [] : attempt))
  const unsaved = attempts.map((attempt) => attempt.unsaved())
  const request: ClaimRequest = {
    ...write,
    ...name,
    args: step.shownArgs(),
    businessKey: shownBusinessKey(step),
    newAct: randomUUID(),
    ttlMs: step.definition.receiptTtl,
    aheadMs: clock.aheadMs,
    idempotent: step.definition.idempotent,
    isKeyed: step.definition.isKeyed && name.call === step.call.id,
    task: task?.run.taskId,
    taskKey: task && printable(task.run.key),
    knownReceipts: mayNotKnowAll ? [...(known ?? [])] : undefined,
    leasedTasks: leased.map(({ run }) => run.taskId),
    leaseHolders: leased.map(({ run }) => run.id),
    attemptTasks: [...new Set(attempts.map(({ taskId }) => taskId))],
  }
  // In an outage this fails first, so that a claim which was never sent need not be taken back.
  if (store.database.owes) yield* store.repay
  const steps = unsaved.flatMap(({ rows }) => rows)
  const lease = { key: write.holder, holder: write.holder, isLikely: true }
  const sent = store.leases.take(lease, store.claim(request, steps), ({ verdict }) => verdict === "run")
  // The claim may have been stored although its answer was lost. Its write will not run, so it has to be taken back.
  const claim = yield* Effect.tapError(sent, () => Effect.sync(() => store.takeBack(write, name.receipt)))
  if (claim.verdict === "others") task?.asked.learn(step.tool, new EarlierWrites(claim.receipts))
  if (claim.verdict !== "run") return claim
  for (const { markSaved } of unsaved) markSaved()
  // A try that the store knew of, such as an idempotent write in doubt, has not been compared with the others.
  if (mayNotKnowAll && claim.act === request.newAct) task?.asked.markComplete(step.tool)
  return claim
})

function receiptOf(frame: Frame, { once, receipt }: ReceiptName, found: Receipted): Receipt {
  const { act, task, expiresAt } = found
  const ownAct = task === frame.task?.run.taskId ? (frame.act ?? act) : null
  return { id: receipt, act, ownAct, isLasting: once !== "session", expiresAt, try: found.try }
}

/**
 * Announces or claims a write. Run it where it cannot be interrupted, because a claim that has been sent must be seen
 * through. It can still be interrupted while it waits.
 */
export const decideWrite = Effect.fnUntraced(function* (
  frame: Frame,
  step: Step,
  spaces: readonly string[],
  restore: Restore,
): Effect.fn.Return<Decision, RepriseError> {
  const { engine, namespace, session } = frame
  const { tool } = step
  const lease = taskOf(frame)?.lease
  if (lease) yield* restore(lease.hold())
  if (lease?.state === "abandoned") return yield* new ScopeClosed(`Tool "${tool}"`)

  const own = (yield* formerReceipt(frame, step)) ?? receiptNameOf(frame, step)
  if (!own) {
    const announcement = new Announcement(engine, { namespace, source: tool, act: frame.act })
    yield* announcement.add(spaces)
    return { _tag: "Run", announcement, receipt: undefined }
  }
  for (let outer = frame.step; outer; outer = outer.parent)
    if (outer.live?.receipt?.id === own.receipt) return yield* new TaskReentered(tool)

  yield* refuseEcho(frame, step, own)

  const write = { holder: randomUUID(), namespace, source: tool, spaces, act: frame.act }
  const since = performance.now()
  const ask = Effect.suspend(() => chooseReceipt(frame, step, own)).pipe(
    Effect.flatMap((name) => Effect.map(sendClaim(frame, step, name, write), (claim) => ({ name, claim }))),
  )
  for (;;) {
    const { name, claim } = yield* exclusively(tasksAround(frame), ask)
    switch (claim.verdict) {
      case "others":
        continue
      case "busy": {
        const repeated = yield* repeatInTransaction(frame, step, name.receipt)
        if (repeated) return { _tag: "Skip", ...repeated }
        const waited = performance.now() - since
        if (waited >= Math.min(session?.waitMs ?? defaults.wait, patienceFor(frame, name.receipt)))
          return yield* new TaskBusy(tool, waited)
        yield* restore(pollDelay(waited))
        continue
      }
      case "conflict":
        return yield* new IdempotencyConflict(tool, name.receipt)
      case "doubt":
        return yield* new WriteInDoubt(tool, name.receipt, claim.try)
      case "fenced":
        return yield* new LeaseLost(
          tasksAround(frame).find(({ run }) => run.taskId === claim.task)?.run.key ?? "",
          tool,
        )
      case "done": {
        const receipt = receiptOf(frame, name, claim)
        const result = { text: claim.value, status: "ok", at: claim.at, ms: claim.ms, spend: claim.spend } as const
        return { _tag: "Skip", outcome: receiptOutcome(result, tool, spaces, receipt), receipt }
      }
      case "run": {
        // An interruption that came during the claim must not leave a write in doubt that never began.
        const takeBack = Effect.sync(() => {
          engine.store.leases.drop(write.holder)
          engine.store.takeBack(write, name.receipt)
          for (const { attempt } of tasksAround(frame)) attempt.markUnsaved()
        })
        yield* Effect.onInterrupt(restore(Effect.void), () => takeBack)
        const receipt = receiptOf(frame, name, claim)
        const act = frame.act ?? (receipt.isLasting ? receipt.act : undefined)
        return { _tag: "Run", announcement: new Announcement(engine, { ...write, act }), receipt }
      }
    }
  }
})
