// One recording, step by step, each with what would make it run again.
import * as Effect from "effect/Effect"
import {
  describe,
  type Engine,
  type Kind,
  type Reason,
  type Recorded,
  Recording,
  reasonAgainst,
  type Source,
} from "../engine/index.ts"
import type { Marks } from "../store/marks.ts"
import type { StoredStep } from "../store/tasks.ts"
import { taskIdFor } from "../values/keys.ts"
import { summaryOf, type TrajectorySummary } from "./lists.ts"
import { withQueries } from "./queries.ts"
import { checked, type InNamespace, type Inspection, namespaceOf } from "./request.ts"
import { excerpt, readable, type Sized, sizeOf } from "./shown.ts"

export interface Loaded {
  readonly summary: TrajectorySummary
  readonly recording: Recording
  readonly previous: number | null
  readonly marks: Marks
  /** What a later attempt left that failed after a `once` write. The next run takes it up. */
  readonly attempt: readonly StoredStep[]
}

export const load = (engine: Engine, key: string, options: InNamespace): Inspection<Loaded | undefined> =>
  withQueries(({ findHead }) => {
    const task = taskIdFor(namespaceOf(engine, options), key)
    const both = Effect.all([findHead(engine.store.database, task), engine.store.open({ task, intent: "read" })])
    return Effect.flatMap(both, ([head, stored]) => {
      const recording = Recording.decode(stored)
      if (!head || !recording) return Effect.undefined
      // A run has committed between the two reads.
      if (head.recording !== recording.id) return load(engine, key, options)
      const { marks, attempt } = stored
      return Effect.succeed({
        summary: summaryOf(head),
        recording,
        previous: head.previous,
        marks,
        attempt,
      })
    })
  })

export interface StepDetail {
  readonly position: number
  /** The position of the step that called it. */
  readonly parent: number | null
  readonly depth: number
  readonly tool: string
  readonly kind: Kind
  readonly args: unknown
  /** As JSON shows it, with secrets masked. Null if none is stored. */
  readonly result: unknown
  /** The length of the stored result, and whether `result` shows less than all of it. */
  readonly resultBytes: number
  readonly isCut: boolean
  /** How the recorded run got its answer, and why if it ran. */
  readonly source: Source
  readonly reason: string | null
  readonly status: "fresh" | "stale" | "expired" | "live" | "failed" | "unfinished"
  /** Why the next run would not replay it. */
  readonly stale: string | null
  readonly reads: string[]
  readonly writes: string[]
  /** When it was called, from the start of the recorded run, and how long that run waited for it. */
  readonly startMs: number
  readonly elapsedMs: number
  /** What the tool took when it ran, in that run or an earlier one. */
  readonly durationMs: number
}

export interface TrajectoryDetail extends TrajectorySummary {
  readonly steps: StepDetail[]
  /** The positions of steps that can no longer be read. */
  readonly damaged: number[]
}

function statusOf(row: Recorded, stale: Reason | undefined): StepDetail["status"] {
  if (row.status !== "ok") return row.status
  return row.barred || stale?._tag === "AlwaysLive" || stale?._tag === "RepeatedName"
    ? "live"
    : stale?._tag === "Expired"
      ? "expired"
      : stale
        ? "stale"
        : "fresh"
}

export interface ShowOptions extends InNamespace, Sized {}

/** Undefined if the task has no recording. */
export const show = (
  engine: Engine,
  key: string,
  options: ShowOptions = {},
): Inspection<TrajectoryDetail | undefined> =>
  checked(() => {
    const size = sizeOf(options)
    return Effect.map(load(engine, key, options), (loaded) => {
      if (!loaded) return undefined
      const details = new Map<number | undefined, StepDetail>()
      const damaged: number[] = []
      loaded.recording.steps.forEach((row, position) => {
        if (!row) return void damaged.push(position)
        const parent = details.get(row.parent)
        const stale = reasonAgainst(engine, loaded.recording, row, loaded.marks)
        const result = excerpt(row.text, size)
        // A step that was carried along inside a replayed one was not called by the recorded run.
        const [startMs, elapsedMs] = parent && parent.source !== "live" ? [parent.startMs, 0] : (row.span ?? [0, 0])
        details.set(position, {
          position,
          parent: row.parent ?? null,
          depth: parent ? parent.depth + 1 : 0,
          tool: row.tool,
          kind: row.kind,
          args: readable(row.args),
          result: result.value,
          resultBytes: Buffer.byteLength(row.text ?? ""),
          isCut: result.isCut,
          source: row.source,
          reason: row.reason ?? null,
          status: statusOf(row, stale),
          stale: stale ? describe(stale) : null,
          reads: row.reads.map(([space]) => space),
          writes: [...(row.writes ?? [])],
          startMs,
          elapsedMs,
          durationMs: row.ms,
        })
      })
      return { ...loaded.summary, steps: [...details.values()], damaged }
    })
  })
