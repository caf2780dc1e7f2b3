// Loading a task's recording and taking its lease. A whole replay does the first alone, in one round trip.
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { StoreError } from "../../store/database.ts"
import type { Intent, StoredTask } from "../../store/openings.ts"
import { TaskBusy } from "../../values/errors.ts"
import type { Check, Recording, Task } from "../model.ts"
import { OUTAGE, orElseInOutage } from "../outage.ts"
import { pollDelay } from "../polling.ts"
import { enrol, resumesFor } from "../writes/resumes.ts"
import { adoptRecording, beginCheck, excuseOuterWrites } from "./freshness.ts"
import { whyMiss } from "./verdict.ts"

type Opening = Effect.Effect<void, StoreError | TaskBusy>

function install(task: Task, stored: StoredTask, known: Recording | undefined, check: Check): void {
  if (task.mode === "refresh") return
  check.marks = stored.marks
  adoptRecording(task, task.engine.recordings.read(task.id, stored, known), check)
  if (task.mode === "auto") task.resumes = resumesFor(task, stored.resumes) ?? task.resumes
}

/** Runs that ended while they were waiting for another run of their task. */
export const gaveUp: WeakSet<Task> = new WeakSet()

const lacksLease = (task: Task): boolean => task.lease === "none" && task.mode === "auto" && !task.session.closed

const isInsideReplay = ({ parent }: Task): boolean =>
  parent !== undefined && (lacksLease(parent) || isInsideReplay(parent))

/** Asks until the task is no longer busy. An answer is never abandoned, since it may have brought the lease. */
const load = Effect.fnUntraced(function* (task: Task, intent: Intent): Effect.fn.Return<void, StoreError | TaskBusy> {
  const { engine, session } = task
  // Leases are taken from the outside in, or two runs could each hold what the other waits for.
  if (task.parent && intent !== "read") yield* hold(task.parent)
  const since = performance.now()
  const ask = Effect.suspend(() => {
    const check = beginCheck(task)
    const known = task.recording ?? engine.recordings.get(task.id)
    const open = engine.store.open(task.id, task.run, intent, known?.tag)
    return Effect.map(task.mode === "offline" ? open : orElseInOutage(engine, open, undefined), (stored) => {
      if (stored?.lease === "busy") return false
      if (stored) install(task, stored, known, check)
      task.cursor = check.cursor
      task.lease = stored?.lease ?? "unreachable"
      if (task.lease === "held") engine.store.leases.keep(task.id, task.run, check.at)
      return true
    })
  })
  while (!(yield* Effect.uninterruptible(ask))) {
    if (session.closed) return void gaveUp.add(task)
    const waited = performance.now() - since
    if (waited >= session.waitMs) return yield* new TaskBusy(task.key, waited)
    yield* pollDelay(waited)
  }
  if (task.parent) yield* excuseOuterWrites(task)
})

export const release = (task: Task): Effect.Effect<void> =>
  Effect.suspend(() => {
    if (task.lease !== "held") return Effect.void
    task.lease = "none"
    task.engine.store.leases.drop(task.run)
    return Effect.ignore(task.engine.store.release(task.id, task.run))
  })

export const openTask = Effect.fnUntraced(function* (task: Task): Effect.fn.Return<void, StoreError | TaskBusy> {
  if (task.mode === "off") {
    task.miss = `mode is "off"`
    return
  }
  if (task.parent) enrol(task)
  const mayNeedNoLease = task.mode === "offline" || (task.mode === "auto" && isInsideReplay(task))
  yield* load(task, mayNeedNoLease ? "read" : (task.mode as Intent))
  task.miss = whyMiss(task)
  // The store cannot know this process's versions, so it may have thought that no lease was needed.
  if (task.miss && task.lease === "none" && task.mode === "auto") {
    yield* load(task, "hold")
    task.miss = whyMiss(task)
  }
  if (task.lease === "unreachable") task.miss = OUTAGE
})

/** Makes this the one live run of its task, before a step runs in what had looked like a whole replay. */
export function hold(task: Task): Opening {
  if (!lacksLease(task)) return task.parent && !task.session.closed ? hold(task.parent) : Effect.void
  task.acquiring ??= Effect.runFork(
    Effect.ensuring(
      load(task, "hold"),
      Effect.suspend(() => {
        task.acquiring = undefined
        return task.session.closed ? release(task) : Effect.void
      }),
    ),
  )
  return Fiber.join(task.acquiring)
}
