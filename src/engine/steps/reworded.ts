// The `semantic` option of a tool and of a task.
import * as Effect from "effect/Effect"
import type { StoreError } from "../../store/database.ts"
import { canonical, partsOf } from "../../values/keys.ts"
import type { Matcher } from "../../values/matcher.ts"
import { readableJson } from "../../values/readable.ts"
import type { Outcome, Recording, Step, Task } from "../model.ts"
import { orElseInOutage } from "../outage.ts"
import { adoptRecording, beginCheck } from "../tasks/freshness.ts"
import { refusal } from "../tasks/replay.ts"
import { topLevel, wouldRun } from "../tasks/verdict.ts"
import { parseRecording } from "./rows.ts"
import { escaped, type Request, type Search, search } from "./semantic.ts"
import { shownArgs } from "./step.ts"

/** Taken when the call is made, before its caller can edit the arguments. */
export function requestOf(step: Step): Request | undefined {
  const { frame, definition, args, partition, key: target } = step
  const { semantic: matcher, name, version, key, store } = definition
  const free = store ? matcher?.split(args) : undefined
  if (!matcher || !free) return undefined
  // What a `key` leaves out, such as a call id, need not be equal here either.
  const rest = key ? withoutText(key(...args), free.text) : canonical(free.rest, "args")
  // A match is checked against its own key spaces, so it would miss a write to any that only this call declares.
  const exact = [frame.namespace, name, partition, version, frame.engine.version, rest, step.reads]
  return { matcher, text: free.text, exact, target, shown: shownArgs(step) }
}

const withoutText = (value: unknown, text: string): string[] => canonical(value, "key").split(escaped(text))

export const searchEntries = (
  { frame }: Step,
  request: Request,
  lookUp: (key: string) => Effect.Effect<Outcome | string | undefined, StoreError>,
): Effect.Effect<Search<Outcome>, StoreError> =>
  search(frame.engine, request, (key) =>
    Effect.map(lookUp(key), (found) => (typeof found === "object" ? found : undefined)),
  )

const holdsWrite = (recording: Recording | undefined) =>
  recording?.steps.some((step) => step?.kind === "write" || step?.writes || step?.acts)

/** Another task's recording, if all of it is valid for this one and it holds no write. */
function wholeRecording(task: Task, id: string) {
  const check = beginCheck(task)
  return Effect.map(orElseInOutage(task.engine, task.engine.store.open(id, task.run, "read"), undefined), (stored) => {
    const recording = stored && parseRecording(stored)
    if (!recording?.isWhole || refusal(task, recording)) return undefined
    check.marks = stored?.marks
    const isValid = topLevel(recording).every((step) => !wouldRun(task, recording, step, check.marks))
    return isValid && !holdsWrite(recording) ? { recording, check } : undefined
  })
}

/** On a miss, lets the task replay the recording of the same request in other words. */
export function borrowRecording(task: Task, matcher: Matcher): Effect.Effect<void, StoreError> {
  const parts = partsOf(task.key)
  const free = matcher.split(parts)
  if (!free || !task.miss || task.lease !== "held") return Effect.void
  const exact = [task.namespace, task.version, withoutText(free.rest, free.text)]
  const request = { matcher, text: free.text, exact, target: task.id, shown: readableJson(parts, { redact: [] }) }
  // The steps that led to this task's own write must stay, or other words in their place would make it a new act.
  const mayBorrow = task.mode === "auto" && !task.resumes && !holdsWrite(task.recording)
  const serve = (id: string) => (mayBorrow ? wholeRecording(task, id) : Effect.undefined)
  return Effect.map(search(task.engine, request, serve), ({ found, keep }) => {
    task.afterCommit.push(keep)
    if (!found) return
    adoptRecording(task, found.value.recording, found.value.check)
    task.match = found.match
    task.miss = undefined
  })
}
