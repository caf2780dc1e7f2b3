// A recording against the one before it. Steps are paired as in a replay. Those left over are paired by tool.
import * as Effect from "effect/Effect"
import { bySlot, decodeSteps, type Engine, type Recorded } from "../engine/index.ts"
import type { StoreError } from "../store/database.ts"
import { SECOND } from "../values/limits.ts"
import { type Bounds, type Difference, Differences } from "./differences.ts"
import { type Named, nameOf } from "./lists.ts"
import { type Loaded, load } from "./loaded.ts"
import { withQueries } from "./queries.ts"
import type { ShowOptions } from "./recording.ts"
import { checked, type Inspection, wholeNumber } from "./request.ts"
import { innerKeyOf, readable, sizeOf } from "./shown.ts"

export interface DiffSide {
  readonly position: number
  readonly args: unknown
  readonly result: unknown
  readonly status: Recorded["status"]
}

export interface StepDiff {
  readonly change: "same" | "changed" | "added" | "removed"
  readonly tool: string
  readonly before: DiffSide | null
  readonly after: DiffSide | null
  /** The first `maxDifferences` out of `differenceCount`. For an inner task, they include those of its steps. */
  readonly differences: Difference[]
  readonly differenceCount: number
  readonly isNewVersion: boolean
  /** Why it ran in the later recording. */
  readonly reason: string | null
}

export interface Diff extends Named {
  readonly recordedAt: string
  /** False for a first recording, which has no steps here. */
  readonly hasPrevious: boolean
  readonly counts: Record<StepDiff["change"], number>
  /** In the later recording's order, and then the removed ones. */
  readonly steps: StepDiff[]
}

export interface DiffOptions extends ShowOptions {
  /** How many differences of each step are listed. Default: 50. */
  readonly maxDifferences?: number | undefined
}

export const MAX_DIFFERENCES = 1_000_000
/** How long one diff may search its lists for inserted and removed items. */
const SEARCH_MS = 2 * SECOND

type Pair = readonly [before: Recorded | undefined, after: Recorded | undefined]

function pair(earlier: ReadonlyMap<string, Recorded>, later: ReadonlyMap<string, Recorded>): Pair[] {
  const unmatched = new Map<string, Recorded[]>()
  for (const row of [...earlier.values()].reverse()) {
    if (later.has(row.slot)) continue
    if (!unmatched.has(row.tool)) unmatched.set(row.tool, [])
    unmatched.get(row.tool)?.push(row)
  }
  const kept = Array.from(later.values(), (row): Pair => [earlier.get(row.slot) ?? unmatched.get(row.tool)?.pop(), row])
  const removed = [...unmatched.values()].flat().sort((a, b) => a.position - b.position)
  return [...kept, ...removed.map((row): Pair => [row, undefined])]
}

const pairsOf = (engine: Engine, { previous, recording }: Loaded): Inspection<Pair[]> =>
  previous === null
    ? Effect.succeed([])
    : withQueries(({ stepsOf }) =>
        Effect.map(stepsOf(engine.store.database, previous), (rows) =>
          pair(bySlot(decodeSteps(rows)), recording.bySlot),
        ),
      )

/** `within` begins each path. It is empty, or names the step of an inner task that is compared. */
function compareSteps(found: Differences, before: Recorded, after: Recorded, within: string): void {
  const { count } = found
  found.compare(`${within}status`, JSON.stringify(before.status), JSON.stringify(after.status))
  found.compare(`${within}args`, before.args, after.args)
  if (found.count === count && before.slot !== after.slot)
    found.add({ path: `${within}args`, note: "a secret, a type, the partition or the calling step changed" })
  const path = `${within}result`
  if (before.text !== undefined && after.text !== undefined) found.compare(path, before.text, after.text)
  else if (before.status === after.status && (before.text !== after.text || before.print !== after.print))
    found.add({ path, note: "it changed, but is not stored" })
}

/** An inner task has recordings of its own. They are compared if its latest was made between the outer task's two. */
const compareInner = Effect.fnUntraced(function* (
  engine: Engine,
  found: Differences,
  outer: Loaded,
  row: Recorded,
  within: string,
): Effect.fn.Return<void, StoreError> {
  const key = innerKeyOf(row)
  const inner = key === undefined ? undefined : yield* load(engine, key, { namespace: outer.summary.namespace })
  if (!inner || inner.recording.id <= (outer.previous ?? 0)) return
  if (inner.recording.id >= outer.recording.id || (inner.previous ?? 0) > (outer.previous ?? 0)) {
    const note = "the inner task has been recorded again since, so see its own diff"
    return row.source === "live" ? found.add({ path: `${within}steps`, note }) : undefined
  }
  for (const [before, after] of yield* pairsOf(engine, inner)) {
    const { position, tool } = (after ?? before) as Recorded
    const step = `${within}step ${position} (${tool})`
    if (!before || !after) found.add({ path: step, note: after ? "the step was added" : "the step was removed" })
    else {
      compareSteps(found, before, after, `${step} `)
      yield* compareInner(engine, found, inner, after, `${step} `)
    }
  }
})

const diffOf = Effect.fnUntraced(function* (engine: Engine, loaded: Loaded, bounds: Bounds) {
  const side = (row: Recorded | undefined): DiffSide | null =>
    row
      ? {
          position: row.position,
          args: readable(row.args, bounds.size),
          result: readable(row.text, bounds.size),
          status: row.status,
        }
      : null
  const steps: StepDiff[] = []
  const counts = { same: 0, changed: 0, added: 0, removed: 0 }
  for (const [before, after] of yield* pairsOf(engine, loaded)) {
    const found = new Differences(bounds)
    if (before && after) {
      compareSteps(found, before, after, "")
      yield* compareInner(engine, found, loaded, after, "")
    }
    const change = !before ? "added" : !after ? "removed" : found.count === 0 ? "same" : "changed"
    counts[change]++
    steps.push({
      change,
      tool: (after ?? before)?.tool ?? "",
      before: side(before),
      after: side(after),
      differences: found.listed,
      differenceCount: found.count,
      isNewVersion: !!before && !!after && before.version !== after.version,
      reason: after?.reason ?? null,
    })
  }
  const { recordedAt, hasPrevious } = loaded.summary
  return { ...nameOf(loaded.summary), recordedAt, hasPrevious, counts, steps }
})

/** Undefined if the task has no recording. */
export const diff = (engine: Engine, key: string, options: DiffOptions = {}): Inspection<Diff | undefined> =>
  checked(() => {
    const [size, most] = [sizeOf(options), wholeNumber(options.maxDifferences, "maxDifferences", 50, MAX_DIFFERENCES)]
    return Effect.flatMap(load(engine, key, options), (loaded) =>
      loaded ? diffOf(engine, loaded, { size, most, deadline: Date.now() + SEARCH_MS }) : Effect.undefined,
    )
  })
