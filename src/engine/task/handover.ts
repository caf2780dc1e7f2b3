// Handing a valid recording to a client in another process. It replays the steps there for as long as one look at the
// marks stands, and afterwards says how far it got.
import * as Result from "effect/Result"
import { defaults } from "../../values/limits.ts"
import { beginStep, finishStep } from "../call/step.ts"
import { nestedScope } from "../rules/definition.ts"
import { endOf } from "../rules/expiry.ts"
import { type Call, callIdOf, slotFor } from "../rules/identity.ts"
import { type Recorded, wasRecordedWithoutInputs } from "../rules/outcome.ts"
import type { Frame } from "../state/frame.ts"
import type { Task } from "../state/task.ts"

/** For a cached task: how long its results may be used without asking, counted from before it was opened. */
export function handoverMs({ recording, session, engine, settings, run }: Task): number {
  if (!recording || session.onDuplicate !== "reuse" || session.maxRepeats !== undefined) return 0
  const ttl = { ...settings.ttl, ms: Math.min(settings.ttl.ms, recording.ttl) }
  let end = recording.recordedAt + ttl.ms
  const earlier = new Map<string, { rank: number; count: number }>()
  for (const row of recording.topLevel) {
    const id = callIdOf(row)
    const { rank = 0, count = 0 } = earlier.get(id) ?? {}
    // A nested task's body always runs, and only the engine can tell apart equal calls that overtook each other.
    if (row.kind === "task" || row.rank < rank || row.slot !== slotFor(id, count)) return 0
    earlier.set(id, { rank: row.rank, count: count + 1 })
    end = Math.min(end, endOf(row, engine.registry.find(row.tool)?.ttl, ttl))
  }
  return run.mode === "offline" ? defaults.recheck : Math.max(0, Math.min(defaults.recheck, end - engine.clock.now()))
}

/** The call that a row was made for. Its arguments are only known in their masked form. */
function callBehind({ engine, namespace, mode }: Frame, row: Recorded): Call {
  const { tool: name, kind, version, lineage = name } = row
  const declared = kind === "step" ? undefined : engine.registry.find(name)
  const id = callIdOf(row)
  return {
    definition: { ...(declared ?? nestedScope), name, kind, version, lineage },
    args: wasRecordedWithoutInputs(row) ? [] : [row.args],
    id,
    key: id + version + engine.version,
    partition: "",
    business: undefined,
    namespace,
    mode,
    partitioning: undefined,
    isInScope: true,
    isExcluded: false,
  }
}

/**
 * Makes the first `count` results that were recorded the finished steps of this run. They keep their stamps, so one that
 * has been outdated since is just as outdated in the next recording.
 */
export function takeHandedOver(frame: Frame, { recording }: Task, count: number): void {
  const rows = recording?.topLevel.filter(({ rank }) => rank < count) ?? []
  const byRank = rows.toSorted((a, b) => a.rank - b.rank)
  const steps = new Map<Recorded, ReturnType<typeof beginStep>>()
  let finished = 0
  const finishUpTo = (rank: number) => {
    for (; finished < Math.min(rank, byRank.length); finished++) {
      const row = byRank[finished] as Recorded
      const step = steps.get(row)
      if (step && Result.isSuccess(step))
        finishStep(frame, step.success, { source: "replay", outcome: row, stored: row, isDuplicate: row.isDuplicate })
    }
  }
  // Calls and results are put in the order in which they were recorded.
  for (const row of rows) {
    finishUpTo(row.before)
    steps.set(row, beginStep(frame, callBehind(frame, row)))
  }
  finishUpTo(count)
}
