// What a tool can say about itself while it runs.
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Op } from "../../store/database.ts"
import { InvalidInput, ScopeClosed } from "../../values/errors.ts"
import { digest } from "../../values/keys.ts"
import { toSpaces } from "../../values/spaces.ts"
import type { Usage } from "../rules/basis.ts"
import * as is from "../rules/fields.ts"
import { type Frame, refusalInGuess } from "../state/frame.ts"

export interface RunningStep {
  /** It stays the same when a `once` write is tried again, and is new for every other call. */
  readonly idempotencyKey: string
  /** Adds key spaces under the stamp from before the tool started, or under an earlier one if they were read before that. */
  readonly reads: (spaces: readonly unknown[], earlierStamp?: number) => is.Checked<void>
  /** Starts the announcement at once. The effect ends when it is stored. */
  readonly writes: (spaces: readonly unknown[]) => is.Checked<Op<void>>
  /** The step has read something whose changes are not followed, so it is reused only under a `ttl`. `why` names the fix. */
  readonly limitToTtl: (why: string) => void
}

export function runningStep(frame: Frame | undefined): is.Checked<RunningStep> {
  const step = frame?.step
  if (!step?.live)
    return Result.fail(new InvalidInput("currentStep()", "is only available inside a tool or a task.step."))
  const { basis, stamp, receipt, announcement } = step.live
  const spacesFor = (method: string, spaces: readonly unknown[]): is.Checked<string[]> =>
    step.ending
      ? Result.fail(new ScopeClosed(`currentStep().${method}`))
      : is.checked(() => toSpaces(spaces.flat(), method))
  return Result.succeed({
    idempotencyKey:
      receipt?.act ?? digest(`${step.call.id} ${step.startedAt} ${performance.timeOrigin} ${process.pid}`),
    reads: (spaces, earlierStamp = stamp) =>
      Result.map(spacesFor("reads()", spaces), (added) =>
        added.forEach((space) => basis.read(space, Math.min(stamp, earlierStamp))),
      ),
    writes: (spaces) =>
      Result.flatMap(spacesFor("writes()", spaces), (added) => {
        const refusal = added.length > 0 && refusalInGuess(frame, "currentStep().writes()")
        if (refusal) return Result.fail(refusal)
        if (added.length > 0 && frame?.mode === "audit")
          return Result.fail(new InvalidInput("currentStep().writes()", "cannot be called in an audit."))
        return Result.succeed(added.length > 0 ? announcement().add(added) : Effect.void)
      }),
    limitToTtl: (why) => basis.limitToTtl(why),
  })
}

/** The limit is far above what any call spends, and low enough that sums stay whole numbers in the store. */
const amount = is.between(0, 1e9, "a number from 0 to a billion")
const usageFields = { inputTokens: amount, outputTokens: amount, cost: amount }

/** Adds to what the running tool has spent, so that a hit in any process knows what it saved. Outside a tool it does nothing. */
export const reportUsage = (usage: Usage, frame: Frame | undefined): is.Checked<void> =>
  Result.map(is.decodeOptions(usageFields, usage, "reportUsage()"), (spent) => frame?.step?.live?.basis.report(spent))
