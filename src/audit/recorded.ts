// What an audit gives its body in place of a write or a one-off step, neither of which may run. The same goes for a
// read that tries to write.
import * as Effect from "effect/Effect"
import { answerFrom, type Frame, isAnswer, type Review, type Step } from "../engine/index.ts"
import { NotRecorded } from "../values/errors.ts"

/** The recorded result, even an outdated one, lets the body go on to the reads after it. Nothing around it is stored. */
function recordedAnswer({ task }: Frame, step: Step) {
  const row = task?.recording?.bySlot.get(step.slot)
  const outcome = row && ({ ...row, taint: "write", barred: "an audit left it out" } as const)
  return outcome && answerFrom(step, { source: "replay", outcome })
}

export const fromRecording =
  (frame: Frame, step: Step): Review =>
  ({ replaying, answering }) =>
    Effect.flatMap(replaying, (found) => {
      const answer = isAnswer(found) ? found : recordedAnswer(frame, step)
      if (answer) return Effect.succeed(answer)
      // The engine leaves a write out in this mode, and its caller gets undefined.
      if (step.definition.kind === "write") return answering
      const message = `An audit runs no step, and "${frame.task?.run.key}" has no recorded result of "${step.tool}" for these inputs. Run the task first, and audit it afterwards.`
      return Effect.fail(new NotRecorded({ message }))
    })

/** `check` is the review of the read's hit, if that may be checked. */
export const recordedIfRefused =
  (frame: Frame, step: Step, check: Review | undefined): Review =>
  (stages) =>
    Effect.map(check ? check(stages) : stages.answering, (answer) => {
      const isRefused = answer.ending.outcome.taint === "write" && !step.definition.mayStream
      return (isRefused && recordedAnswer(frame, step)) || answer
    })
