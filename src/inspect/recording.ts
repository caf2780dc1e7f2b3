// One recording, step by step, each with what would make it run again.
import * as Effect from "effect/Effect"
import {
  describe,
  type Engine,
  type Kind,
  type Reason,
  type Recorded,
  reasonAgainst,
  type Source,
} from "../engine/index.ts"
import type { KeyName } from "../values/labels.ts"
import { namesOf, type TrajectorySummary } from "./lists.ts"
import { type Loaded, load } from "./loaded.ts"
import { type Next, outlooksOf } from "./outlook.ts"
import { checked, type InNamespace, type Inspection } from "./request.ts"
import { excerpt, innerKeyOf, readable, type Sized, sizeOf } from "./shown.ts"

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
  /** What the next run would do with it, as in `why`. Both are null if it is sure to be replayed. */
  readonly next: Next | null
  readonly outlook: string | null
  /** What it threw, if the task caught that. */
  readonly error: string | null
  /** Set if the step is an inner task in the same namespace. */
  readonly task: KeyName | null
  readonly reads: string[]
  readonly writes: string[]
  /** How long after the start of the recorded run it was called, and how long that run waited for it. */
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
  if (row.barred || stale?._tag === "AlwaysLive" || stale?._tag === "RepeatedName") return "live"
  if (stale?._tag === "Expired") return "expired"
  return stale ? "stale" : "fresh"
}

export interface ShowOptions extends InNamespace, Sized {}

const detailOf = Effect.fnUntraced(function* (engine: Engine, loaded: Loaded, size: number) {
  const { recording, summary } = loaded
  const outlooks = yield* outlooksOf(engine, loaded)
  const innerKeys = recording.steps.flatMap((row) => (row && innerKeyOf(row)) ?? [])
  const innerTasks = yield* namesOf(engine, summary.namespace, innerKeys)
  const details = new Map<number | undefined, StepDetail>()
  const damaged: number[] = []
  recording.steps.forEach((row, position) => {
    if (!row) return void damaged.push(position)
    const parent = details.get(row.parent)
    const stale = reasonAgainst(engine, recording, row, loaded.marks)
    const outlook = outlooks.get(row)
    const result = excerpt(row.text, size)
    // The recorded run did not call the steps inside a replayed step, so they took it no time.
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
      next: outlook?.next ?? null,
      outlook: outlook?.text ?? null,
      error: row.error ?? null,
      task: innerTasks.get(innerKeyOf(row) ?? "") ?? null,
      reads: row.reads.map(([space]) => space),
      writes: [...(row.writes ?? [])],
      startMs,
      elapsedMs,
      durationMs: row.ms,
    })
  })
  return { ...summary, steps: [...details.values()], damaged }
})

/** Undefined if the task has no recording. */
export const show = (
  engine: Engine,
  key: string,
  options: ShowOptions = {},
): Inspection<TrajectoryDetail | undefined> =>
  checked(() => {
    const size = sizeOf(options)
    return Effect.flatMap(load(engine, key, options), (loaded) =>
      loaded ? detailOf(engine, loaded, size) : Effect.undefined,
    )
  })
