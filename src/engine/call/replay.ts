// Answering a step from the attempt that its task resumes, or from the task's recording.
// Where nothing has to be waited for, these functions return an `Exit`, so that a replay needs no fiber.
import * as Effect from "effect/Effect"
import { hasNoInputs } from "../rules/identity.ts"
import { judge } from "../rules/judge.ts"
import { type Recorded, wasOvertaken } from "../rules/outcome.ts"
import { NEW, type Reason, UNDECODABLE } from "../rules/reason.ts"
import type { Attempt } from "../state/attempt.ts"
import type { Frame } from "../state/frame.ts"
import type { Step } from "../state/step.ts"
import type { Task } from "../state/task.ts"
import { type Answer, answerFrom } from "./step.ts"

/** An answer, or why there is none. */
export type Found = Answer | Reason

export const isAnswer = (found: Found | undefined): found is Answer => found !== undefined && "ending" in found

/** The first reason, unless it only says "new" and the second says more. */
export const moreTelling = (first: Reason, second: Reason | undefined): Reason =>
  (first._tag === "New" && second) || first

function serve(task: Task, step: Step, stored: Recorded, source: "replay" | "resumed"): Effect.Effect<Found> {
  const answer = answerFrom(step, { source, outcome: stored, stored, isDuplicate: stored.isDuplicate })
  if (!answer) return Effect.succeed(UNDECODABLE)
  // A step that overlapped others waits for its turn. Otherwise it would finish earlier than it did in the recording.
  const needsTurn = wasOvertaken(stored) || (task.recording?.isParallel === true && !step.parent)
  return needsTurn ? Effect.as(task.turns.await(stored.rank), answer) : Effect.succeed(answer)
}

/** A one-off without inputs follows the steps beside it. If the step around it has no inputs either, it follows those too. */
function departureFromAttempt(attempt: Attempt, step: Step, before: number, now: number): Reason | undefined {
  const { parent, level } = step
  const agreement = attempt.agreementIn(parent?.slot)
  const own = agreement.doubt(before) ?? agreement.objection(level?.seen ?? [], before, now)
  return own ?? (parent && hasNoInputs(parent.call) ? departureFromAttempt(attempt, parent, 0, 0) : undefined)
}

function fromAttempt(frame: Frame, task: Task, step: Step): Effect.Effect<Found> {
  const stored = task.attempt.handed?.get(step.slot)
  if (!stored) return Effect.succeed(NEW)
  const reason =
    judge({ from: "attempt", stored }, task.asker(frame.session), step.definition, undefined) ??
    (hasNoInputs(step.call) ? departureFromAttempt(task.attempt, step, stored.before, step.before) : undefined)
  return reason ? Effect.succeed(reason) : serve(task, step, stored, "resumed")
}

function fromRecording(frame: Frame, task: Task, step: Step): Effect.Effect<Found> {
  const { playback, trace } = task
  if (!playback) return Effect.succeed(task.miss?._tag === "Resuming" ? NEW : (task.miss ?? NEW))
  const { recording } = playback
  const stored = recording.bySlot.get(step.slot)
  if (!stored) return Effect.succeed(NEW)
  const reason = judge(
    { from: "recording", stored, recording },
    task.asker(frame.session),
    step.definition,
    playback.marksOn(stored),
  )
  if (reason) return Effect.succeed(reason)
  if (frame.mode === "offline") return serve(task, step, stored, "replay")

  if (hasNoInputs(step.call)) {
    // Inside a tool that runs live, it may use any of that tool's variables.
    if (step.parent) return Effect.succeed({ _tag: "OuterLive", tool: step.parent.tool })
    const departure = playback.agreement.objection(trace.topLevel.seen, stored.before, step.before)
    if (departure) return Effect.succeed(departure)
  }
  const recheck = playback.recheck(stored, trace.activity)
  if (!recheck) return serve(task, step, stored, "replay")
  return Effect.flatMapEager(recheck, (outdated) =>
    outdated ? Effect.succeed(outdated) : serve(task, step, stored, "replay"),
  )
}

function fromEither(frame: Frame, task: Task, step: Step): Effect.Effect<Found> {
  if (step.isRepeated && frame.mode !== "offline") return Effect.succeed({ _tag: "RepeatedName" })
  if (!task.attempt.handed) return fromRecording(frame, task, step)
  return Effect.flatMapEager(fromAttempt(frame, task, step), (resumed) =>
    isAnswer(resumed)
      ? Effect.succeed(resumed)
      : Effect.mapEager(fromRecording(frame, task, step), (found) =>
          isAnswer(found) ? found : moreTelling(found, resumed),
        ),
  )
}

const nextMicrotask = Effect.callback<void>((resume) => queueMicrotask(() => resume(Effect.void)))

export function replay(frame: Frame, step: Step): Effect.Effect<Found> {
  const { task } = frame
  if (!task) return Effect.succeed(NEW)
  const stored =
    hasNoInputs(step.call) && (task.attempt.handed?.get(step.slot) ?? task.recording?.bySlot.get(step.slot))
  if (!stored) return fromEither(frame, task, step)
  // Calls that start together with this one may yet repeat its name, and steps that overlapped may be waiting their turn.
  const mayBeEarly = stored.before > (step.level?.seen.length ?? 0)
  return Effect.flatMap(mayBeEarly ? task.turns.await(stored.before - 0.5) : nextMicrotask, () =>
    fromEither(frame, task, step),
  )
}
