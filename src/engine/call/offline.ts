// Offline mode, in which nothing may run. A call outside a task gets a stored entry, however old that is. Any other call
// that has come this far is refused, and the error shows what the recording has that is most like it.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Op } from "../../store/database.ts"
import { NotRecorded } from "../../values/errors.ts"
import { callLabel } from "../../values/labels.ts"
import { FOREVER } from "../../values/limits.ts"
import { type Call, mayShare } from "../rules/identity.ts"
import type { Outcome, Recorded } from "../rules/outcome.ts"
import { describe, type Reason } from "../rules/reason.ts"
import { revive } from "../rules/results.ts"
import { decodeEntry, encodeEntry } from "../rules/rows.ts"
import type { Engine } from "../state/engine.ts"
import type { Frame } from "../state/frame.ts"
import type { Step } from "../state/step.ts"
import { answerFrom } from "./step.ts"

function notRecorded({ task }: Frame, step: Step, reason: Reason): NotRecorded {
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
    ? "is called outside a task, and has no stored result"
    : !task.recording
      ? `is called in "${task.run.key}", which has no recording`
      : reason._tag === "New"
        ? `is not in the recording of "${task.run.key}"`
        : `cannot be replayed from "${task.run.key}" (${describe(reason)})`
  const hint = nearest ? ` The nearest recorded step is ${callLabel(nearest.tool, nearest.args)}.` : ""
  return new NotRecorded({
    message: `Offline, ${callLabel(name, args)} ${problem}.${hint} Record it with mode "auto".`,
    nearest: nearest && { tool: nearest.tool, args: Option.getOrUndefined(revive(nearest.args, undefined)) },
  })
}

/** How the keys of a call's entries begin. Offline, a version counts only if the author gave it. */
const prefixOf = ({ id, definition: { version } }: Call) => id + (version.startsWith("v") ? version : "s")

/** A fixture numbers the equal calls outside a task, because a write between two of them may have changed the answer. */
function nextTurn({ timesAnswered }: Engine, call: Call): string {
  const prefix = prefixOf(call)
  const turn = timesAnswered.get(prefix) ?? 0
  timesAnswered.set(prefix, turn + 1)
  return `${prefix}#${turn}`
}

/** Keeps a finished step that no task holds, whatever its kind and its `ttl`. Only offline mode looks for it. */
export function keepForOffline(engine: Engine, { call, outcome, ending }: Step): Op<void> {
  if (outcome?.text === undefined) return Effect.void
  const kept = { ...outcome, isDuplicate: ending?.isDuplicate, cacheUntil: FOREVER }
  return engine.store.publish(encodeEntry(nextTurn(engine, call), call.namespace, kept))
}

export const answerOffline = Effect.fnUntraced(function* (frame: Frame, step: Step, reason: Reason) {
  const { engine, task } = frame
  const { call } = step
  const entry = task
    ? undefined
    : yield* engine.store.lookUpOffline(nextTurn(engine, call), mayShare(call) ? prefixOf(call) : undefined)
  const outcome: (Outcome & { isDuplicate?: boolean }) | undefined = entry && decodeEntry(entry.meta, entry.value)
  const answer = outcome && answerFrom(step, { source: "replay", outcome, isDuplicate: outcome.isDuplicate })
  return answer ?? (yield* notRecorded(frame, step, reason))
})
