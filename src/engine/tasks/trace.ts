// What users see of a task: whether it is cached, its results, and its steps.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { StoreError } from "../../store/database.ts"
import { NotRecorded } from "../../values/errors.ts"
import { taskIdFor } from "../../values/keys.ts"
import type { Kind } from "../definition.ts"
import type { Engine, Match, Recorded, Source, Step, Task } from "../model.ts"
import { resultOf, revive } from "../steps/results.ts"
import { parseRecording } from "../steps/rows.ts"
import { shownArgs } from "../steps/step.ts"
import { reasonAgainst, topLevel } from "./verdict.ts"

export interface TraceStep {
  readonly tool: string
  /** As JSON shows them, with secrets masked. */
  readonly args: unknown[]
  readonly result: unknown
  readonly source: Source
  /** Why it ran, and why it will run again if its result cannot be reused. */
  readonly reason?: string
  /** Only on a semantic match. */
  readonly match?: Match
  /** Only on a step that did not succeed. */
  readonly status?: "failed" | "unfinished"
  /** Only on a step inside another: how many are around it. */
  readonly depth?: number
}

export interface RecordedStep extends TraceStep {
  readonly kind: Kind
  readonly reads: string[]
  readonly writes: string[]
  readonly durationMs: number
  /** Why the next run would not replay it. */
  readonly stale?: string
}

export interface Trajectory {
  readonly key: string
  readonly namespace: string
  readonly status: "fresh" | "stale" | "expired"
  readonly recordedAt: Date
  readonly expiresAt: Date
  readonly steps: RecordedStep[]
}

const parseArgs = (args: string): unknown[] => Option.getOrElse(revive(args, undefined), () => []) as unknown[]

const rowResult = ({ registry }: Engine, row: Recorded, forTrace = false): Option.Option<unknown> =>
  resultOf(row, row.kind === "step" || row.kind === "task" ? undefined : registry.find(row.tool)?.output, forTrace)

const fromRow = (engine: Engine, row: Recorded, source: Source): TraceStep => ({
  tool: row.tool,
  args: parseArgs(row.args),
  result: Option.getOrUndefined(rowResult(engine, row, true)),
  source,
  ...(row.status !== "ok" && { status: row.status }),
})

/** A finished step never changes, so asking for the trace after every step costs no more than asking once. */
const views = new WeakMap<Step, TraceStep>()

function fromStep(step: Step): TraceStep {
  const known = views.get(step)
  if (known) return known
  const { outcome, definition, depth, source } = step
  const status = step.isFinished && outcome ? outcome.status : "unfinished"
  const barred = source === "live" && !outcome?.taint && outcome?.barred !== step.reason ? outcome?.barred : undefined
  const reason = [step.reason, barred].filter(Boolean).join("; ")
  const view: TraceStep = {
    tool: definition.name,
    args: parseArgs(shownArgs(step)),
    result:
      outcome?.text === undefined
        ? step.unstored
        : Option.getOrUndefined(revive(outcome.text, definition.output, true)),
    source,
    ...(reason && { reason }),
    ...(step.match && { match: step.match }),
    ...(status !== "ok" && { status }),
    ...(depth > 0 && { depth }),
  }
  if (step.isFinished) views.set(step, view)
  return view
}

export function traceOf(task: Task): TraceStep[] {
  const { engine, recording, match } = task
  const steps = [
    ...(task.isKept && recording ? topLevel(recording).map((row) => fromRow(engine, row, "replay")) : []),
    ...task.steps.filter((step) => !step.isRefused).map(fromStep),
  ]
  return match ? steps.map((step) => (step.source === "replay" ? { ...step, source: "semantic", match } : step)) : steps
}

function whyNotCached(task: Task): string | undefined {
  const { engine, recording, cursor, namespace } = task
  if (task.miss || !recording || task.mode === "offline") return task.miss
  const isTouched =
    cursor !== engine.writeLog.cursor &&
    topLevel(recording).some((row) => engine.writeLog.touched(cursor, namespace, row.reads))
  if (isTouched && !task.session.closed) return "a write has outdated it since the task began"
  const misfit = topLevel(recording).find(
    (row) => engine.registry.find(row.tool)?.output && Option.isNone(rowResult(engine, row)),
  )
  return misfit && `the stored result of ${misfit.tool} no longer decodes`
}

export const isCached = (task: Task): boolean => whyNotCached(task) === undefined

/** Every top-level result, in call order. The task then keeps its recording, whatever else the body does. */
export function replayWhole(task: Task): unknown[] {
  const reason = whyNotCached(task)
  if (reason || !task.recording)
    throw new NotRecorded({
      message: `Task "${task.key}" cannot be replayed whole (${reason}). Check task.cached first.`,
    })
  const rows = topLevel(task.recording)
  if (!task.isKept) for (const observer of task.engine.observers) observer.onReplay?.(task, rows)
  task.isKept = true
  return rows.map((row) => Option.getOrUndefined(rowResult(task.engine, row)))
}

/** Reads a recording without entering it: no lease, no hit, no run. */
export const readTrajectory = (
  engine: Engine,
  namespace: string,
  key: string,
): Effect.Effect<Trajectory | undefined, StoreError> =>
  Effect.map(engine.store.open(taskIdFor(namespace, key), "-", "read"), (stored) => {
    const recording = parseRecording(stored)
    if (!recording) return undefined
    const { recordedAt, expiresAt } = recording
    const now = engine.store.now()
    const depths: number[] = []
    const steps = [...recording.bySlot.values()].map((row): RecordedStep => {
      const depth = (depths[row.position] = row.parent === undefined ? 0 : (depths[row.parent] ?? 0) + 1)
      const stale = reasonAgainst(engine, recording, row, stored.marks)
      return {
        ...fromRow(engine, row, row.source),
        ...(row.reason && { reason: row.reason }),
        ...(depth > 0 && { depth }),
        ...(stale && { stale }),
        kind: row.kind,
        reads: row.reads.map(([space]) => space),
        writes: [...(row.writes ?? [])],
        durationMs: row.ms,
      }
    })
    const hasExpiredStep = topLevel(recording).some(
      (row) => now >= Math.min(row.until, row.oldest + expiresAt - recordedAt),
    )
    const status = now >= expiresAt ? "expired" : stored.marks || hasExpiredStep ? "stale" : "fresh"
    return { key, namespace, status, recordedAt: new Date(recordedAt), expiresAt: new Date(expiresAt), steps }
  })
