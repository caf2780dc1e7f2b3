// The `semantic` option of a task: on a miss, it replays the recording of the same request in other words.
import * as Effect from "effect/Effect"
import type { Op } from "../../store/database.ts"
import { partsOf } from "../../values/keys.ts"
import type { Matcher } from "../../values/matcher.ts"
import { readableJson } from "../../values/readable.ts"
import { search, withoutText } from "../call/semantic.ts"
import { Recording } from "../rules/recording.ts"
import { orElseInOutage } from "../state/outage.ts"
import { beginLook, Playback } from "../state/playback.ts"
import type { Task } from "../state/task.ts"

const holdsWrite = (recording: Recording | undefined) =>
  recording?.steps.some((step) => step?.kind === "write" || step?.writes || step?.acts)

/** Another task's recording, if all of it is valid for this one and it holds no write. */
function playbackOf(task: Task, other: string): Op<Playback | undefined> {
  const { engine, run } = task
  const look = beginLook(engine, 0)
  return Effect.map(orElseInOutage(engine, engine.store.open({ task: other, intent: "read" }), undefined), (stored) => {
    const recording = stored && Recording.decode(stored)
    if (!recording || holdsWrite(recording)) return undefined
    const playback = new Playback(engine, run.namespace, recording, { ...look, marks: stored.marks }, undefined)
    return task.against(playback) ? undefined : playback
  })
}

/** Answers with what makes this task's own key findable, which is to be run after its commit. */
export function borrowRecording(task: Task, matcher: Matcher): Op<Effect.Effect<void>> {
  const { run, settings, attempt } = task
  const parts = partsOf(run.key)
  const free = matcher.split(parts)
  if (!free || !task.miss || task.lease.state !== "held") return Effect.succeed(Effect.void)
  const exact = [run.namespace, settings.version, withoutText(free.rest, free.text)]
  const request = { matcher, text: free.text, exact, target: run.taskId, shown: readableJson(parts, { redact: [] }) }
  // The steps that led to this task's own write must stay, or that write would be worded anew.
  const mayBorrow = run.mode === "auto" && !attempt.handed && !holdsWrite(task.recording)
  const serve = (other: string) => (mayBorrow ? playbackOf(task, other) : Effect.undefined)
  return Effect.map(search(task.engine, request, serve), ({ found, keep }) => {
    if (found) task.borrow(found.value, found.match)
    return keep
  })
}
