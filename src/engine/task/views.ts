// What users see of a task: whether it is cached, its results, and its steps.

import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import type { Op } from "../../store/database.ts"
import type { Marks } from "../../store/marks.ts"
import { NotRecorded } from "../../values/errors.ts"
import { isDefinition } from "../../values/spaces.ts"
import type { Kind } from "../rules/definition.ts"
import { endOf } from "../rules/expiry.ts"
import { judge } from "../rules/judge.ts"
import { EMPTY_NOTE, notesOn, RESUMED_NOTE } from "../rules/notes.ts"
import type { Match, Recorded, Source } from "../rules/outcome.ts"
import { ALWAYS_LIVE, advise, describe, type Reason, UNDECODABLE } from "../rules/reason.ts"
import { Recording } from "../rules/recording.ts"
import { resultOf, revive } from "../rules/results.ts"
import type { Engine } from "../state/engine.ts"
import { askerIn } from "../state/frame.ts"
import type { Step } from "../state/step.ts"
import type { Task } from "../state/task.ts"

export interface TraceStep {
  readonly tool: string
  /** As JSON shows them, with secrets masked. */
  readonly args: unknown[]
  readonly result: unknown
  readonly source: Source
  /** Why it ran, and why it will run again if its result cannot be reused. */
  readonly reason?: string
  /** Only on some steps that were reused: what that may hide, and what to do about it. */
  readonly note?: string
  /** Only on a step whose tool a plan had started before it was called. */
  readonly ahead?: true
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

function reasonOf({ ending, reason, outcome }: Step): string {
  if (ending?.match) return `matched ${JSON.stringify(ending.match.text)} at ${ending.match.score.toFixed(3)}`
  const barred = ending?.source === "live" && !outcome?.taint ? outcome?.barred : undefined
  return [...new Set([reason && advise(reason), barred])].filter(Boolean).join("; ")
}

const notes = new WeakMap<Recording, ReturnType<typeof notesOn>>()

/** What a user may not expect of a step that `stored` has answered, if anything. */
export function noteOn({ recording }: Task, source: Source, stored: Recorded | undefined): string | undefined {
  if (source === "resumed") return RESUMED_NOTE
  if (recording?.steps.length === 0) return EMPTY_NOTE
  if (!stored || !recording) return undefined
  if (!notes.has(recording)) notes.set(recording, notesOn(recording))
  return notes.get(recording)?.(stored)
}

/** Shows a run's steps. A finished step never changes, so asking after every step costs no more than asking once. */
export class TraceView {
  readonly #task: Task
  readonly #finished = new Map<Step, TraceStep>()

  constructor(task: Task) {
    this.#task = task
  }

  steps(): TraceStep[] {
    const { engine, recording, match, isKept, trace } = this.#task
    const steps = [
      ...((isKept && recording?.topLevel) || []).map((row) => fromRow(engine, row, "replay")),
      ...trace.steps.filter(({ isRefused }) => !isRefused).map((step) => this.#finished.get(step) ?? this.#show(step)),
    ]
    return match
      ? steps.map((step) => (step.source === "replay" ? { ...step, source: "semantic", match } : step))
      : steps
  }

  #show(step: Step): TraceStep {
    const { ending, outcome, depth, source } = step
    const status = outcome?.status ?? "unfinished"
    const reason = reasonOf(step)
    const note = noteOn(this.#task, source, ending?.stored)
    const result = outcome && resultOf(outcome, step.definition.output, true)
    const view: TraceStep = {
      tool: step.tool,
      args: parseArgs(step.shownArgs()),
      result: result && Option.isSome(result) ? result.value : ending?.unstored,
      source,
      ...(reason && { reason }),
      ...(note && { note }),
      ...(ending?.isAhead && { ahead: true }),
      ...(ending?.match && { match: ending.match }),
      ...(status !== "ok" && { status }),
      ...(depth > 0 && { depth }),
    }
    if (ending) this.#finished.set(step, view)
    return view
  }
}

/** Why `task.cached` is false, if it is. */
export function whyNotCached({ engine, recording, miss, cursor, run, session, trace }: Task): Reason | undefined {
  if (miss || !recording || run.mode === "offline") return miss
  // Only the calls that a body makes can be checked.
  if (run.mode === "audit") return { _tag: "Mode", mode: run.mode }
  const { writeLog, registry } = engine
  const isTouched = trace.hasWrittenSql
    ? recording.topLevel.some(({ reads }) => reads.length > 0)
    : cursor !== writeLog.cursor &&
      recording.topLevel.some(({ reads }) => writeLog.touched(cursor, run.namespace, reads))
  if (isTouched && !session.isClosed) return { _tag: "WrittenSince" }
  const misfit = recording.topLevel.find(
    (row) => registry.find(row.tool)?.output && Option.isNone(rowResult(engine, row)),
  )
  return misfit && { _tag: "Step", tool: misfit.tool, reason: UNDECODABLE }
}

/** Every top-level result, in call order. The task then keeps its recording, whatever else the body does. */
export function replayWhole(task: Task): Result.Result<unknown[], NotRecorded> {
  const { recording, engine, run } = task
  const reason = whyNotCached(task)
  if (reason || !recording) {
    const message = `Task "${run.key}" cannot be replayed whole (${reason && describe(reason)}). Check task.cached first.`
    return Result.fail(new NotRecorded({ message }))
  }
  task.keep(recording)
  return Result.succeed(recording.topLevel.map((row) => Option.getOrUndefined(rowResult(engine, row))))
}

/** Why a run with default options would not replay a recorded step. Only the tools that this process defines are known. */
export function reasonAgainst(
  engine: Engine,
  recording: Recording,
  stored: Recorded,
  marks: Marks,
): Reason | undefined {
  const asker = { ...askerIn(engine.root), mode: "auto" } as const
  const reason = judge({ from: "recording", stored, recording }, asker, undefined, marks)
  // For a step that is never reused, "it always runs live" is a more useful reason than "expired".
  return reason?._tag === "Expired" && stored.until === stored.at ? ALWAYS_LIVE : reason
}

/** Whether a retry would be handed this step of a failed attempt. */
export const wouldResume = (engine: Engine, stored: Recorded): boolean =>
  !judge({ from: "attempt", stored }, askerIn(engine.root), engine.registry.find(stored.tool), undefined)

/** Reads a recording without entering it: no lease, no hit, no run. */
export const readTrajectory = (
  engine: Engine,
  namespace: string,
  key: string,
  task: string,
): Op<Trajectory | undefined> =>
  Effect.map(engine.store.open({ task, intent: "read" }), (stored) => {
    const recording = Recording.decode(stored)
    if (!recording) return undefined
    const { recordedAt, expiresAt, topLevel, ttl } = recording
    const now = engine.clock.now()
    const depths: number[] = []
    const steps = [...recording.bySlot.values()].map((row): RecordedStep => {
      const depth = (depths[row.position] = row.parent === undefined ? 0 : (depths[row.parent] ?? 0) + 1)
      const stale = reasonAgainst(engine, recording, row, stored.marks)
      return {
        ...fromRow(engine, row, row.source),
        ...(row.reason && { reason: row.reason }),
        ...(depth > 0 && { depth }),
        ...(row.isAhead && { ahead: true }),
        ...(stale && { stale: describe(stale) }),
        kind: row.kind,
        reads: row.reads.map(([space]) => space).filter((space) => !isDefinition(space)),
        writes: [...(row.writes ?? [])],
        durationMs: row.ms,
      }
    })
    const hasExpiredStep = topLevel.some((row) => now >= endOf(row, undefined, { ms: ttl, isGiven: false }))
    const status = now >= expiresAt ? "expired" : stored.marks || hasExpiredStep ? "stale" : "fresh"
    return { key, namespace, status, recordedAt: new Date(recordedAt), expiresAt: new Date(expiresAt), steps }
  })
