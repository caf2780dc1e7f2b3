// Whether a write runs: always, or once under a receipt that is claimed before it and settled after it.
import { randomUUID } from "node:crypto"
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { ClaimRequest } from "../../store/store.ts"
import {
  IdempotencyConflict,
  LeaseLost,
  ReceiptUnavailable,
  type RepriseError,
  ScopeClosed,
  StoreUnavailable,
  TaskBusy,
  TaskReentered,
  WriteInDoubt,
} from "../../values/errors.ts"
import { digest } from "../../values/keys.ts"
import { defaults } from "../../values/limits.ts"
import { printable } from "../../values/text.ts"
import { isClosed, taskOf } from "../frame.ts"
import type { Body, Step, Write } from "../model.ts"
import { pollDelay } from "../polling.ts"
import { runLive } from "../steps/live.ts"
import { receiptBasis } from "../steps/outcome.ts"
import { adopt, shownArgs } from "../steps/step.ts"
import { gaveUp, hold } from "../tasks/opening.ts"
import { onDuplicate } from "../tasks/session.ts"
import { exclusively, tasksAround } from "./claims.ts"
import { announce, newWrite, requestFor } from "./marking.ts"
import { possibleRepeat } from "./repeats.ts"
import { markUnsaved, unsavedSteps } from "./resumes.ts"

type Once = Pick<ClaimRequest, "once" | "receipt">

/** Which receipt stands for this act, if it has one here. Its id is a stored format, and holds no version. */
function onceOf({ frame, definition, id, partition, business }: Step): Once | undefined {
  const { once, name } = definition
  const receipt = (...parts: string[]) => digest(JSON.stringify(parts))
  if (business !== undefined)
    return { once: "key", receipt: receipt("key", frame.namespace, name, partition, business) }
  const task = taskOf(frame)
  if (once === "task" && task) return { once, receipt: receipt(once, task.id, id) }
  if (once && frame.session) return { once: "session", receipt: receipt("session", frame.session.id, id) }
  return undefined
}

/** Stores the claim together with the steps that led to it. */
const claim = Effect.fnUntraced(function* (step: Step, write: Write, once: Once) {
  const { frame, definition } = step
  const { engine } = frame
  const task = taskOf(frame)
  const tasks = tasksAround(step)
  // Such a run was not handed what an earlier attempt saw, so its write may be that attempt's in other words.
  const blind = tasks.find(({ lease }) => lease === "unreachable")
  if (blind) return yield* new StoreUnavailable(`it was down when task "${blind.key}" started`)
  if (isClosed(frame)) return yield* new ScopeClosed(`Tool "${definition.name}"`)

  const repeat = task && possibleRepeat(task, step, once)
  if (repeat) return yield* new IdempotencyConflict(definition.name, repeat.receipt, repeat.step)

  const keepers = once.once === "session" ? [] : tasks
  const saving = keepers.map(unsavedSteps)
  const resumes = saving.flatMap(({ lines }) => lines)
  const request: ClaimRequest = {
    ...requestFor(step, write),
    ...once,
    call: step.id,
    args: shownArgs(step),
    newAct: randomUUID(),
    ttl: definition.receiptTtl,
    idempotent: definition.idempotent || undefined,
    task: task?.id,
    taskKey: task && printable(task.key),
    runs: Object.fromEntries(tasks.flatMap(({ id, run, lease }) => (lease === "held" ? [[id, run]] : []))),
    tasks: [...new Set(keepers.map(({ id }) => id))],
  }
  // In an outage this fails first, so that no debt is kept for a claim that was never sent.
  if (engine.store.database.owes) yield* engine.store.repay
  const askedAt = performance.now()
  // If only the answer was lost, the claim stands for a write that will not run, and must be taken back.
  const takeBack = Effect.sync(() => engine.store.takeBack(request))
  const claimed = yield* Effect.tapError(engine.store.claim(request, resumes), () => takeBack)
  if (claimed.verdict === "run") {
    engine.store.leases.keep(write.holder, write.holder, askedAt)
    for (const { markSaved } of saving) markSaved()
  }
  return claimed
})

export const runWrite = <A, E, R>(step: Step, body: Body<A, E, R>): Effect.Effect<unknown, E | RepriseError, R> =>
  Effect.uninterruptibleMask(
    Effect.fnUntraced(function* (restore) {
      const { frame, definition } = step
      const run = runLive(step, (inside) => restore(body(inside)))
      const write = newWrite(step.writes)
      const once = onceOf(step)
      const task = taskOf(frame)
      if (task) yield* restore(hold(task))
      if (task && gaveUp.has(task)) return yield* new ScopeClosed(`Tool "${definition.name}"`)
      if (!once) {
        if (write.spaces.size > 0) yield* announce(step, write)
        step.write = write
        return yield* run
      }

      for (let outer = frame.step; outer; outer = outer.frame.step)
        if (outer.write?.receipt?.id === once.receipt) return yield* new TaskReentered(definition.name)
      task?.receipts.set(once.receipt, definition.name)
      const since = performance.now()
      const ask = Effect.suspend(() => exclusively(tasksAround(step), claim(step, write, once)))
      let claimed = yield* ask
      while (claimed.verdict === "busy") {
        const waited = performance.now() - since
        if (waited >= (frame.session?.waitMs ?? defaults.wait)) return yield* new TaskBusy(definition.name, waited)
        yield* restore(pollDelay(waited))
        claimed = yield* ask
      }

      const receipt = { ...claimed, id: once.receipt, isLasting: once.once !== "session" }
      switch (claimed.verdict) {
        case "run":
          // An interruption that came during the claim must not leave a write in doubt that never began.
          yield* Effect.onInterrupt(restore(Effect.void), () =>
            Effect.sync(() => {
              frame.engine.store.leases.drop(write.holder)
              frame.engine.store.takeBack({ ...requestFor(step, write), receipt: receipt.id })
              tasksAround(step).forEach(markUnsaved)
            }),
          )
          step.write = { ...write, receipt }
          return yield* run
        case "conflict":
          return yield* new IdempotencyConflict(definition.name, receipt.id)
        case "doubt":
          return yield* new WriteInDoubt(definition.name, receipt.id)
        case "fenced":
          return yield* new LeaseLost(
            tasksAround(step).find(({ id }) => id === claimed.task)?.key ?? "",
            definition.name,
          )
        case "done": {
          const { value: text, at, ms } = claimed
          const answer = adopt(step, { ...receiptBasis(step, receipt), text, at, ms, status: "ok" }, "receipt")
          if (Option.isNone(answer)) return yield* new ReceiptUnavailable(definition.name, receipt.id)
          return yield* restore(onDuplicate(step, answer.value))
        }
      }
    }),
  )
