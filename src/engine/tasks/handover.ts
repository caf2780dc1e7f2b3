// Handing a valid recording to a caller in another process, which replays it there for as long as one look at the
// marks stands, and afterwards says how far it got.

import { defaults } from "../../values/limits.ts"
import type { Definition } from "../definition.ts"
import { nestedScope } from "../definition.ts"
import type { Frame, Task } from "../model.ts"
import { beginStep, finishStep } from "../steps/step.ts"
import { callIdOf, slotFor } from "./occurrences.ts"
import { topLevel } from "./verdict.ts"

/** For a cached task: how long its results may be used without asking, counted from before it was opened. */
export function handoverMs(task: Task): number {
  const { recording, session, engine } = task
  if (!recording || session.onDuplicate !== "reuse" || session.maxRepeats !== undefined) return 0
  const ttl = Math.min(task.ttl, recording.expiresAt - recording.recordedAt)
  let end = recording.recordedAt + ttl
  const earlier = new Map<string, { rank: number; count: number }>()
  for (const row of topLevel(recording)) {
    const id = callIdOf(row)
    const { rank = 0, count = 0 } = earlier.get(id) ?? {}
    // A nested task's body always runs, and equal calls that overtook each other take the engine to tell apart.
    if (row.kind === "task" || row.isTangled || row.rank < rank || row.slot !== slotFor(id, count)) return 0
    earlier.set(id, { rank: row.rank, count: count + 1 })
    const own = engine.registry.find(row.tool)?.ttl ?? Number.POSITIVE_INFINITY
    end = Math.min(end, row.until, row.oldest + ttl, row.at + own)
  }
  return task.mode === "offline" ? defaults.recheck : Math.max(0, Math.min(defaults.recheck, end - engine.store.now()))
}

/**
 * Makes the first `count` results to have finished steps of this run. They keep their stamps, so one that has been
 * outdated since is just as outdated in the next recording.
 */
export function takeHandedOver(frame: Frame, task: Task, count: number): void {
  const { engine } = task
  const rows = task.recording ? topLevel(task.recording).filter((row) => row.rank < count) : []
  const steps = rows.map((row) => {
    const { tool: name, kind, version, lineage = name } = row
    const declared = kind === "step" ? undefined : engine.registry.find(name)
    const definition: Definition = { ...(declared ?? nestedScope), name, kind, version, lineage }
    const id = callIdOf(row)
    const key = id + version + engine.version
    return Object.assign(beginStep({ frame, definition, args: [], id, key, partition: "", business: undefined }), {
      before: row.before,
      source: "replay" as const,
      outcome: row,
      recorded: row,
      shownArgs: row.args,
      isDuplicate: row.isDuplicate === true,
    })
  })
  for (const step of steps.sort((a, b) => a.recorded.rank - b.recorded.rank)) finishStep(step)
}
