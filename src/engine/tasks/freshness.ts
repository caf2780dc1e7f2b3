// Asking the store whether a result that this process holds has been outdated.
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { StoreError } from "../../store/database.ts"
import { defaults } from "../../values/limits.ts"
import { probesFor, type Read } from "../../values/spaces.ts"
import type { Check, Frame, Recorded, Recording, Task } from "../model.ts"
import { OUTAGE, orElseInOutage } from "../outage.ts"
import { ownActs } from "../steps/rows.ts"
import { outdated } from "../steps/validity.ts"

/** How many recorded steps one re-check covers. Checking all of them after every live step would be quadratic. */
const WINDOW = 64

/** The reason against these reads as of now, if any. */
export const checkReads = (
  { engine, namespace }: Frame,
  reads: readonly Read[],
): Effect.Effect<string | undefined, StoreError> =>
  reads.length === 0
    ? Effect.undefined
    : orElseInOutage(
        engine,
        Effect.map(engine.store.check(namespace, probesFor(reads)), (marks) => outdated(reads, marks)),
        OUTAGE,
      )

export const beginCheck = (task: Task): Check => ({
  epoch: task.epoch,
  cursor: task.engine.writeLog.cursor,
  at: performance.now(),
  marks: undefined,
})

/** A look still stands if no step has run since, no write of this engine touches the step, and it is recent. */
const stands = (task: Task, check: Check, recorded: Recorded): boolean =>
  check.epoch === task.epoch &&
  performance.now() - check.at < defaults.recheck &&
  !task.engine.writeLog.touched(check.cursor, task.namespace, recorded.reads)

/** The recordings whose `once` writes do not outdate this task's: its own, and those around it that hold it as a step. */
function owners({ recording, parent, key, engine, namespace }: Task): Recording[] {
  const isAtHome = parent?.engine === engine && parent.namespace === namespace
  const asStep = isAtHome
    ? parent.steps.findLast((step) => step.definition.kind === "task" && step.args[0] === key && !step.isFinished)
    : undefined
  const outer = parent && asStep && parent.recording?.bySlot.has(asStep.slot) ? owners(parent) : []
  return recording ? [recording, ...outer] : []
}

const excusedActs = (task: Task): string => (task.excused ??= ownActs(owners(task).flatMap(({ steps }) => steps)) ?? "")

/** The store excuses a task's own writes alone. Without those of the task around it, a re-read could make a second act. */
export function excuseOuterWrites(task: Task): Effect.Effect<void, StoreError> {
  const { engine, namespace, recording, checks } = task
  const [check] = checks
  if (!recording || !check?.marks || owners(task).length < 2) return Effect.void
  const probes = probesFor(recording.steps.flatMap((step) => step?.reads ?? []))
  const look = orElseInOutage(engine, engine.store.check(namespace, probes, excusedActs(task)), check.marks)
  return Effect.map(look, (marks) => void (check.marks = marks))
}

function recheck(task: Task, recording: Recording, from: number): Check {
  const { engine, namespace } = task
  const check = beginCheck(task)
  const window = recording.steps.slice(from, from + WINDOW).filter((step) => step !== undefined)
  for (const step of window) task.checks[step.position] = check
  const look = engine.store.check(namespace, probesFor(window.flatMap((step) => step.reads)), excusedActs(task))
  check.pending = Effect.runFork(
    orElseInOutage(engine, look, null).pipe(
      Effect.orElseSucceed(() => null),
      Effect.map((marks) => {
        if (marks === null) check.failed = true
        else check.marks = marks
        check.pending = undefined
      }),
    ),
  )
  return check
}

/** The reason against a recorded step's reads. It is an `Exit`, and costs nothing, while the last look stands. */
export function checkRecorded(task: Task, recording: Recording, recorded: Recorded): Effect.Effect<string | undefined> {
  if (recorded.reads.length === 0) return Effect.undefined
  const last = task.checks[recorded.position]
  // What was outdated stays so, and needs no second look.
  const known = outdated(recorded.reads, last?.marks)
  if (known) return Effect.succeed(known)
  const check = last && stands(task, last, recorded) ? last : recheck(task, recording, recorded.position)
  return check.pending
    ? Effect.map(Fiber.join(check.pending), () => verdictOf(check, recorded))
    : Effect.succeed(verdictOf(check, recorded))
}

const verdictOf = (check: Check, recorded: Recorded) => (check.failed ? OUTAGE : outdated(recorded.reads, check.marks))

/**
 * On loading a recording, the store looks at the reads of its top-level steps. A step has taken on the reads of those
 * inside it, unless it is a write, or is barred, which it is if it or one of them had not finished.
 */
export function adoptRecording(task: Task, recording: Recording | undefined, check: Check): void {
  const steps = recording?.steps ?? []
  const checks: Array<Check | undefined> = []
  for (const step of steps) {
    const outer = step?.parent === undefined ? undefined : steps[step.parent]
    const isCovered =
      step?.parent === undefined || (outer && checks[outer.position] && outer.kind !== "write" && !outer.barred)
    checks.push(isCovered ? check : undefined)
  }
  task.recording = recording
  task.checks = checks
  task.excused = undefined
}
