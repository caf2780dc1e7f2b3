// The error of offline mode: nothing may run, so show what the recording has that is most like the call.
import * as Option from "effect/Option"
import { NotRecorded } from "../../values/errors.ts"
import type { Recorded, Step } from "../model.ts"
import { revive } from "./results.ts"
import { shownArgs } from "./step.ts"

const brief = (tool: string, args: string) =>
  `${tool}(${args.length > 300 ? `${args.slice(1, 300)}…` : args.slice(1, -1)})`

export function notRecorded(step: Step): NotRecorded {
  const { task } = step.frame
  const { name } = step.definition
  const args = shownArgs(step)
  const words = new Set(args.split(/\W+/))
  const likeness = (row: Recorded) =>
    (row.slot === step.slot ? 4 : 0) +
    (row.tool === name ? 2 : 0) +
    new Set(row.args.split(/\W+/).filter((word) => words.has(word))).size / words.size

  let nearest: Recorded | undefined
  let best = -1
  for (const row of task?.recording?.bySlot.values() ?? []) {
    const score = likeness(row)
    if (score > best) [nearest, best] = [row, score]
  }

  const problem = !task
    ? "is called outside a task"
    : !task.recording
      ? `is called in "${task.key}", which has no recording`
      : step.reason === "new"
        ? `is not in the recording of "${task.key}"`
        : `cannot be replayed from "${task.key}" (${step.reason})`
  const hint = nearest ? ` The nearest recorded step is ${brief(nearest.tool, nearest.args)}.` : ""
  return new NotRecorded({
    message: `Offline, ${brief(name, args)} ${problem}.${hint} Record it with mode "auto".`,
    nearest: nearest && { tool: nearest.tool, args: Option.getOrUndefined(revive(nearest.args, undefined)) },
  })
}
