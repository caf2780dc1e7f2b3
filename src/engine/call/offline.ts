// The error of offline mode: nothing may run, so show what the recording has that is most like the call.
import * as Option from "effect/Option"
import { NotRecorded } from "../../values/errors.ts"
import type { Recorded } from "../rules/outcome.ts"
import { describe, type Reason } from "../rules/reason.ts"
import { revive } from "../rules/results.ts"
import type { Frame } from "../state/frame.ts"
import type { Step } from "../state/step.ts"

const brief = (tool: string, args: string) =>
  `${tool}(${args.length > 300 ? `${args.slice(1, 300)}…` : args.slice(1, -1)})`

export function notRecorded({ task }: Frame, step: Step, reason: Reason): NotRecorded {
  const { name } = step.definition
  const args = step.shownArgs()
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
      ? `is called in "${task.run.key}", which has no recording`
      : reason._tag === "New"
        ? `is not in the recording of "${task.run.key}"`
        : `cannot be replayed from "${task.run.key}" (${describe(reason)})`
  const hint = nearest ? ` The nearest recorded step is ${brief(nearest.tool, nearest.args)}.` : ""
  return new NotRecorded({
    message: `Offline, ${brief(name, args)} ${problem}.${hint} Record it with mode "auto".`,
    nearest: nearest && { tool: nearest.tool, args: Option.getOrUndefined(revive(nearest.args, undefined)) },
  })
}
