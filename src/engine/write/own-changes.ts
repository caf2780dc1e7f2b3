// A `once` write does not outdate its own task's earlier reads, because its marks name its act. The mark of a watch
// cannot name it if the statement came from an untracked client. Those reads then run again, as they must if someone
// else made the change. But what they now give may be the write's own effect, so no new write may follow from them.
// The same goes for a read that the write reached, and that runs again only because a definition has changed.
import * as Effect from "effect/Effect"
import type { Op, StoreError } from "../../store/database.ts"
import { IdempotencyConflict } from "../../values/errors.ts"
import { probesFor } from "../../values/spaces.ts"
import type { ReceiptName } from "../rules/identity.ts"
import { judge, outdated } from "../rules/judge.ts"
import type { Frame } from "../state/frame.ts"
import type { Playback } from "../state/playback.ts"
import type { Step } from "../state/step.ts"
import type { Task } from "../state/task.ts"
import { tasksAround } from "./attempts.ts"

function askStore(task: Task, playback: Playback): Op<boolean> {
  const { recording } = playback
  const { topLevel } = recording
  const receipts = topLevel.flatMap(({ acts = [] }) => acts.flatMap(([receipt, , act]) => (act ? receipt : [])))
  // A step that has expired, or whose tool has changed, would have run again whoever made the change.
  const asker = task.asker()
  const probes = topLevel
    .filter((stored) => outdated(stored.reads, playback.marksOn(stored)))
    .filter((stored) => !judge({ from: "recording", stored, recording }, asker, undefined, undefined))
    .map(({ reads }) => probesFor(reads)?.json)
  if (probes.length === 0 || receipts.length === 0) return Effect.succeed(false)
  return task.engine.store.isReachedByOwn({
    namespace: task.run.namespace,
    probes,
    acts: playback.excused,
    writes: receipts,
  })
}

/** Refuses a write that the recording does not hold, while it holds one of that tool which has not been asked for again. */
export const refuseEcho = Effect.fnUntraced(function* (
  frame: Frame,
  step: Step,
  { receipt }: ReceiptName,
): Effect.fn.Return<void, StoreError | IdempotencyConflict> {
  const tasks = tasksAround(frame)
  for (const task of tasks) {
    const { playback } = task
    if (!playback?.excused) continue
    // The first write asks, since its own marks may take the place of those in question.
    playback.mayHaveOutdatedItself ??= yield* askStore(task, playback)
    if (!playback.mayHaveOutdatedItself) continue
    const earlier = playback.writesOf(step.tool)
    task.asked.add(receipt)
    if (earlier.has(receipt)) continue
    for (const [id, { args }] of earlier) {
      if (tasks.some(({ asked }) => asked.receipts.has(id))) continue
      for (const each of tasks) if (each.playback) each.playback.mustStay = true
      return yield* new IdempotencyConflict(step.tool, id, { why: "own change", earlier: args, now: step.shownArgs() })
    }
  }
})
