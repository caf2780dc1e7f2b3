// Whether a write runs: always, or once under a receipt that is claimed before it and settled after it.
import { randomUUID } from "node:crypto"
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Semaphore from "effect/Semaphore"
import type { Claim, ClaimRequest } from "../store/store.ts"
import { line } from "../store/wire.ts"
import {
  IdempotencyConflict,
  LeaseLost,
  ReceiptUnavailable,
  type RepriseError,
  ScopeClosed,
  StoreUnavailable,
  TaskBusy,
  WriteInDoubt,
} from "../values/errors.ts"
import { digest } from "../values/keys.ts"
import { defaults } from "../values/limits.ts"
import { printable } from "../values/text.ts"
import { isClosed } from "./frame.ts"
import { pollDelay } from "./leases.ts"
import { runLive } from "./live.ts"
import { announce, newWrite, requestFor } from "./marking.ts"
import type { Body, Step, Task, Write } from "./model.ts"
import { hold } from "./opening.ts"
import { receiptBasis } from "./outcome.ts"
import { isResumable } from "./replay.ts"
import { stepFields, toRecorded } from "./rows.ts"
import { onDuplicate } from "./session.ts"
import { adopt, shownArgs } from "./step.ts"

type Once = Pick<ClaimRequest, "once" | "receipt">

/** Which receipt stands for this act, if it has one here. Its id is a stored format, and holds no version. */
function onceOf({ frame, definition, id, partition, business }: Step): Once | undefined {
  const { once, name } = definition
  const receipt = (...parts: string[]) => digest(JSON.stringify(parts))
  if (business !== undefined)
    return { once: "key", receipt: receipt("key", frame.namespace, name, partition, business) }
  if (once === "task" && frame.task) return { once, receipt: receipt(once, frame.task.id, id) }
  if (once && frame.session) return { once: "session", receipt: receipt("session", frame.session.id, id) }
  return undefined
}

/** The tasks whose steps may have led to this write, outermost first. */
function tasksAround({ frame }: Step): Task[] {
  const tasks: Task[] = []
  for (let task = frame.task; task; task = task.parent)
    if (task.engine === frame.engine && task.mode !== "off" && !task.session.closed) tasks.unshift(task)
  return tasks
}

/** Stores the claim together with the steps that led to it. */
const claimNow = Effect.fnUntraced(function* (step: Step, write: Write, once: Once, tasks: readonly Task[]) {
  const { frame, definition } = step
  const { engine, task } = frame
  for (const task of tasks) {
    yield* hold(task)
    // Such a run was not handed what an earlier attempt saw, so its write may be that attempt's in other words.
    if (task.lease === "unreachable") return yield* new StoreUnavailable(`it was down when task "${task.key}" started`)
  }
  if (isClosed(frame)) return yield* new ScopeClosed(`Tool "${definition.name}"`)

  const saving = once.once === "session" ? [] : tasks.map((task) => ({ task, steps: [...task.unsaved] }))
  const resumes = saving.flatMap(({ task, steps }) =>
    steps
      .filter(
        ({ definition, outcome }) =>
          definition.kind !== "write" && definition.kind !== "task" && outcome && isResumable(outcome),
      )
      .map((step) => line(task.id, step.slot, stepFields(toRecorded(step, 0, undefined)))),
  )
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
    run: task?.lease === "held" ? task.run : undefined,
  }
  const askedAt = performance.now()
  // If only the answer was lost, the claim stands for a write that will not run, and must be taken back.
  const takeBack = Effect.sync(() => engine.store.takeBack(request))
  const claim = yield* Effect.tapError(engine.store.claim(request, resumes), () => takeBack)
  if (claim.verdict === "run") {
    engine.leases.keep(write.holder, write.holder, askedAt)
    for (const { task, steps } of saving) {
      const saved = new Set(steps)
      task.unsaved = task.unsaved.filter((step) => !saved.has(step))
    }
  }
  return claim
})

function claim(step: Step, write: Write, once: Once): Effect.Effect<Claim, RepriseError> {
  const tasks = tasksAround(step)
  return tasks.reduceRight<Effect.Effect<Claim, RepriseError>>(
    (inner, task) => Semaphore.withPermit((task.claims ??= Semaphore.makeUnsafe(1)), inner),
    claimNow(step, write, once, tasks),
  )
}

export const runWrite = <A, E, R>(step: Step, body: Body<A, E, R>): Effect.Effect<unknown, E | RepriseError, R> =>
  Effect.uninterruptibleMask(
    Effect.fnUntraced(function* (restore) {
      const { frame, definition } = step
      const run = runLive(step, (inside) => restore(body(inside)))
      const write = newWrite(step.writes)
      const once = onceOf(step)
      if (!once) {
        if (frame.task) yield* restore(hold(frame.task))
        if (write.spaces.size > 0) yield* announce(step, write)
        step.write = write
        return yield* run
      }

      frame.task?.receipts.set(once.receipt, definition.name)
      const since = performance.now()
      let claimed = yield* claim(step, write, once)
      while (claimed.verdict === "busy") {
        const waited = performance.now() - since
        if (waited >= (frame.session?.waitMs ?? defaults.wait)) return yield* new TaskBusy(definition.name, waited)
        yield* restore(pollDelay(waited))
        claimed = yield* claim(step, write, once)
      }

      const receipt = { ...claimed, id: once.receipt, isLasting: once.once !== "session" }
      switch (claimed.verdict) {
        case "run":
          step.write = { ...write, receipt }
          return yield* run
        case "conflict":
          return yield* new IdempotencyConflict(definition.name, receipt.id)
        case "doubt":
          return yield* new WriteInDoubt(definition.name, receipt.id)
        case "fenced":
          return yield* new LeaseLost(frame.task?.key ?? "", definition.name)
        case "done": {
          const { value: text, at, ms } = claimed
          const answer = adopt(step, { ...receiptBasis(step, receipt), text, at, ms, status: "ok" }, "receipt")
          if (Option.isNone(answer)) return yield* new ReceiptUnavailable(definition.name, receipt.id)
          return yield* restore(onDuplicate(step, answer.value))
        }
      }
    }),
  )
