// A recording against the one before it. Steps are paired as a replay pairs them, and then by tool.
import * as Effect from "effect/Effect"
import { bySlot, type Engine, parseSteps, type Recorded } from "../engine/index.ts"
import { MASK } from "../values/secrets.ts"
import { formatPath } from "../values/shape.ts"
import { withQueries } from "./queries.ts"
import { load, type ShowOptions } from "./recording.ts"
import type { Inspection } from "./request.ts"
import { readable, sizeOf } from "./shown.ts"

export interface DiffSide {
  readonly position: number
  readonly args: unknown
  readonly result: unknown
  readonly status: Recorded["status"]
}

/** One place that differs, such as `result.orders[2].total`. A side that lacks it is left out. */
export interface Difference {
  readonly path: string
  readonly before?: unknown
  readonly after?: unknown
}

export interface StepDiff {
  readonly change: "same" | "changed" | "added" | "removed"
  readonly tool: string
  readonly before: DiffSide | null
  readonly after: DiffSide | null
  /** The first 50. */
  readonly differences: Difference[]
  readonly isNewVersion: boolean
  /** Why it ran in the later recording. */
  readonly reason: string | null
}

export interface Diff {
  readonly namespace: string
  readonly key: string
  readonly recordedAt: string
  /** False for a first recording, which has no steps here. */
  readonly hasPrevious: boolean
  readonly counts: Record<StepDiff["change"], number>
  /** In the later recording's order, and then the removed ones. */
  readonly steps: StepDiff[]
}

const MAX_DIFFERENCES = 50

const isContainer = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null

function differencesOf(before: Recorded, after: Recorded, size: number): Difference[] {
  const found: Difference[] = []
  const cut = (side: string, value: unknown) => value !== undefined && { [side]: readable(JSON.stringify(value), size) }
  const walk = (a: unknown, b: unknown, root: string, path: Array<string | number>): void => {
    if (a === b || found.length >= MAX_DIFFERENCES) return
    if (!isContainer(a) || !isContainer(b) || Array.isArray(a) !== Array.isArray(b))
      return void found.push({ path: formatPath(root, path), ...cut("before", a), ...cut("after", b) })
    const own = (value: Record<string, unknown>, key: string) => (Object.hasOwn(value, key) ? value[key] : undefined)
    for (const key of new Set([...Object.keys(a), ...Object.keys(b)]))
      walk(own(a, key), own(b, key), root, [...path, Array.isArray(a) ? Number(key) : key])
  }
  walk(before.status, after.status, "status", [])
  walk(readable(before.args), readable(after.args), "args", [])
  walk(readable(before.text), readable(after.text), "result", [])
  // What differs is masked, kept out of the store, or invisible in JSON.
  return found.length > 0
    ? found
    : [{ path: before.slot === after.slot ? "result" : "args", before: MASK, after: MASK }]
}

function compare(before: Recorded | undefined, after: Recorded | undefined, size: number): StepDiff {
  const side = (row: Recorded | undefined) =>
    row
      ? {
          position: row.position,
          args: readable(row.args, size),
          result: readable(row.text, size),
          status: row.status,
        }
      : null
  const isSame = (["slot", "text", "print", "status"] as const).every((field) => before?.[field] === after?.[field])
  return {
    change: !before ? "added" : !after ? "removed" : isSame ? "same" : "changed",
    tool: (after ?? before)?.tool ?? "",
    before: side(before),
    after: side(after),
    differences: before && after && !isSame ? differencesOf(before, after, size) : [],
    isNewVersion: !!before && !!after && before.version !== after.version,
    reason: after?.reason ?? null,
  }
}

function pair(earlier: ReadonlyMap<string, Recorded>, later: ReadonlyMap<string, Recorded>, size: number): StepDiff[] {
  const unmatched = new Map<string, Recorded[]>()
  for (const row of [...earlier.values()].reverse()) {
    if (later.has(row.slot)) continue
    if (!unmatched.has(row.tool)) unmatched.set(row.tool, [])
    unmatched.get(row.tool)?.push(row)
  }
  const kept = Array.from(later.values(), (row) =>
    compare(earlier.get(row.slot) ?? unmatched.get(row.tool)?.pop(), row, size),
  )
  const removed = [...unmatched.values()].flat().sort((a, b) => a.position - b.position)
  return [...kept, ...removed.map((row) => compare(row, undefined, size))]
}

/** Undefined if the task has no recording. */
export const diff = (engine: Engine, key: string, options: ShowOptions = {}): Inspection<Diff | undefined> =>
  withQueries(({ stepsOf }) => {
    const size = sizeOf(options)
    return Effect.gen(function* () {
      const loaded = yield* load(engine, key, options)
      if (!loaded) return undefined
      const { summary, recording, previous } = loaded
      const rows = previous === null ? undefined : yield* stepsOf(engine.store.database, previous)
      const steps = rows ? pair(bySlot(parseSteps(rows)), recording.bySlot, size) : []
      const counts = { same: 0, changed: 0, added: 0, removed: 0 }
      for (const { change } of steps) counts[change]++
      const { namespace, recordedAt, hasPrevious } = summary
      return { namespace, key: summary.key, recordedAt, hasPrevious, counts, steps }
    })
  })
