// Answering a step from its task's recording, or from the attempt that the task resumes.
//
// These functions are eager: where nothing has to be waited for they return an `Exit`, so a replay needs no fiber.

import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Recorded, Recording, Source, Step, Task } from "../model.ts"
import { type Answer, adopt } from "../steps/step.ts"
import { ALWAYS_LIVE, isExcluded, unusable } from "../steps/validity.ts"
import { checkRecorded } from "./freshness.ts"
import { hasTwins, mayBeRetried } from "./occurrences.ts"
import { awaitMissing, awaitTurn, departure, MISSING, needsTurn, REORDERED, STREAMING } from "./order.ts"
import { rowFor } from "./tries.ts"

const NO_ANSWER: Effect.Effect<Answer> = Effect.succeed(Option.none())

/** Why nothing of the recording may be replayed, if so. */
export function refusal(task: Task, recording: Recording): string | undefined {
  // A deploy id is a default version, so offline only the task's own counts.
  if (task.mode === "offline")
    return recording.version.split(",")[0] === task.version.split(",")[0] ? undefined : "new version of the task"
  if (recording.version !== task.version) return "new version of the task or the engine"
  const end = Math.min(recording.expiresAt, recording.recordedAt + task.ttl)
  return task.engine.store.now() >= end ? "expired" : undefined
}

/** What speaks against a recorded step, its reads aside. `ttl` is its tool's, as of today. */
export const staleness = (
  task: Pick<Task, "engine" | "ttl">,
  recording: Recording,
  recorded: Recorded,
  ttl: number | undefined,
): string | undefined =>
  unusable(task.engine, recorded, ttl, Math.min(task.ttl, recording.expiresAt - recording.recordedAt))

function objection(task: Task, recording: Recording, step: Step, recorded: Recorded): string | undefined {
  const { name, kind, version, ttl } = step.definition
  const isOffline = task.mode === "offline"
  const isGiven = version[0] === "v" || recorded.version[0] === "v"
  if (kind !== "write" && version !== recorded.version && (isGiven || !isOffline)) return `new version of ${name}`
  if (isOffline) return recorded.text === undefined ? recorded.barred : undefined
  // A tool that has become a write, or one that runs every time, must not be skipped on the strength of its past.
  if ((kind === "write") !== (recorded.kind === "write")) return `new kind of ${name}`
  if (kind === "write" && (step.definition.once === false || step.definition.once === "session"))
    return "it is a write that runs every time"
  if (kind !== "write" && isExcluded(step)) return ALWAYS_LIVE
  return staleness(task, recording, recorded, ttl)
}

function serve(task: Task, step: Step, recorded: Recorded, source: Source): Effect.Effect<Answer> {
  const answer = adopt(step, recorded, source)
  if (Option.isNone(answer)) return NO_ANSWER
  step.recorded = recorded
  step.shownArgs ??= recorded.args
  return needsTurn(task, recorded) ? Effect.as(awaitTurn(task, recorded.rank), answer) : Effect.succeed(answer)
}

function miss(step: Step, reason: string | undefined): Effect.Effect<Answer> {
  step.reason = reason
  return NO_ANSWER
}

function fromRecording(task: Task, step: Step, hasWaited: boolean): Effect.Effect<Answer> {
  const { recording } = task
  if (!recording) return miss(step, task.miss)
  const recorded = rowFor(task, recording.bySlot, step.slot)
  if (!recorded) return miss(step, "new")
  const refused = refusal(task, recording)
  if (!refused && mayBeRetried(task, step, recorded) && !departure(task, recording, step, recorded))
    task.rerun ??= step.definition.name
  const reason = refused ?? objection(task, recording, step, recorded)
  if (reason) return miss(step, reason)
  if (task.mode === "offline") return serve(task, step, recorded, "replay")

  const departed = step.followsAll ? departure(task, recording, step, recorded) : undefined
  if (departed === MISSING && !hasWaited)
    return Effect.flatMap(awaitMissing(task, recording, step, recorded), () => fromRecording(task, step, true))
  // These do not show that anything has changed.
  if (departed === STREAMING || ((departed === MISSING || departed === REORDERED) && hasTwins(task, step)))
    task.rerun ??= step.definition.name
  if (departed) return miss(step, departed)

  return Effect.flatMapEager(checkRecorded(task, recording, recorded), (outdated) =>
    outdated ? miss(step, outdated) : serve(task, step, recorded, "replay"),
  )
}

/** Without an answer, `step.reason` says why. */
export function replay(step: Step): Effect.Effect<Answer> {
  const { task } = step.frame
  if (!task) return NO_ANSWER
  const resumed = step.definition.kind === "write" ? undefined : rowFor(task, task.resumes, step.slot)
  if (resumed && mayBeRetried(task, step, resumed)) task.rerun ??= step.definition.name
  if (resumed?.status !== "ok") return fromRecording(task, step, false)
  return Effect.flatMapEager(serve(task, step, resumed, "resumed"), (answer) =>
    Option.isSome(answer) ? Effect.succeed(answer) : fromRecording(task, step, false),
  )
}
