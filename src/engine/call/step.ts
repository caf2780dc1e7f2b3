// The start and the end of every step. It is identified and added to its task, and later its outcome is passed to those around it.
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import { DuplicateToolCall, InvalidInput } from "../../values/errors.ts"
import { limits } from "../../values/limits.ts"
import { Basis } from "../rules/basis.ts"
import { type Definition, isCacheable } from "../rules/definition.ts"
import type { Checked } from "../rules/fields.ts"
import { type Call, identify } from "../rules/identity.ts"
import type { Outcome } from "../rules/outcome.ts"
import type { Partitioning } from "../rules/partition.ts"
import { errorTypeOf, resultOf, verdictOn } from "../rules/results.ts"
import { errorOf } from "../state/engine.ts"
import type { Frame } from "../state/frame.ts"
import { type Answer, type Ending, Step } from "../state/step.ts"
import { noteResult } from "./second-hand.ts"

export type { Answer }

/** A copy of a stored result, unless it no longer decodes. */
export function answerFrom({ definition }: Step, ending: Ending): Answer | undefined {
  const result = resultOf(ending.outcome, definition.output)
  return Option.isSome(result) ? { exit: Exit.succeed(result.value), ending } : undefined
}

export const partitioningIn = ({ engine }: Frame, { partitioning, kind }: Definition): Partitioning | undefined =>
  partitioning ?? (kind === "read" ? engine.partitioning : undefined)

export const callIn = (
  frame: Frame,
  definition: Definition,
  args: readonly unknown[],
  partitionValue?: unknown,
): Checked<Call> =>
  identify(definition, args, {
    namespace: frame.namespace,
    mode: frame.mode,
    engineVersion: frame.engine.version + frame.engine.registry.buildOf(definition),
    partitioning: partitioningIn(frame, definition),
    partitionValue,
    isInScope: frame.session !== undefined,
    isExcluded: frame.session?.exclude.includes(definition.name) === true,
  })

export function beginStep({ task, step: parent }: Frame, call: Call): Checked<Step> {
  if (parent && parent.depth + 1 >= limits.callDepth)
    return Result.fail(
      new InvalidInput(`Tool "${call.definition.name}"`, `is nested more than ${limits.callDepth} calls deep.`),
    )
  return Result.succeed(task ? task.trace.begin(call, parent) : new Step(call, parent, undefined, undefined, false))
}

/** The outcome of a step whose tool did not run here: it was refused, or the program made the call itself. */
export const outcomeOf = (
  frame: Frame,
  step: Step,
  exit: Exit.Exit<unknown, unknown>,
  basis = new Basis(step.call),
): Outcome => basis.outcome(verdictOn(step.definition, step.slot, exit), frame.engine.clock.now(), step.elapsedMs)

export const withError = (frame: Frame, step: Step, ending: Ending, exit: Exit.Exit<unknown, unknown>): Ending =>
  Exit.isSuccess(exit) ? ending : { ...ending, error: errorOf(frame.engine, exit, step.call) }

/** Makes a step's outcome known to the step and the task around it. */
export function placeStep({ task }: Frame, step: Step, ending: Ending, isRefused = false): void {
  const { name: tool, kind, lineage, version } = step.definition
  const { outcome, stored, source } = ending
  step.finish(ending, isRefused)
  if (!step.parent?.ending)
    step.parent?.live?.basis.takeOn({ tool, kind, lineage, version: stored?.version ?? version }, outcome)
  if (task && source === "live") task.trace.countLive()
  if (!task || !step.slot || isRefused || task.session.isClosed) return
  if (task.trace.awaitsRetry(step)) return
  step.markSeen()
  task.asked.addActs(outcome)
  task.attempt.keep(step, task.trace.hold(step))
}

export function finishStep(frame: Frame, step: Step, ending: Ending, isRefused = false): void {
  const { session, engine } = frame
  const { source, outcome, isDuplicate = false } = ending
  const { kind } = step.definition
  if (kind !== "task") session?.count(source === "live" ? undefined : outcome, isDuplicate)
  if (ending.reason?._tag === "Outdated") session?.restartCount(step.call, 1)
  // An earlier run was allowed this call. The writes between its calls are skipped now, so they restart no count.
  else if ((source === "replay" || source === "resumed") && !isDuplicate) session?.restartCount(step.call, 0)
  // A resumed result may be stale, and is meant for its own slot alone.
  if (isCacheable(kind) && source !== "resumed") session?.remember(step.call, outcome)
  placeStep(frame, step, ending, isRefused)
  noteResult(frame, step)
  frame.task?.planning?.ahead?.ended(step)
  for (const observer of engine.observers) observer.onStep?.(step)
}

/** Finishes a step with its answer. A repeat first meets `onDuplicate`, and what that throws reaches the caller as it is. */
export function deliver(frame: Frame, step: Step, { exit, ending }: Answer): Effect.Effect<unknown, unknown> {
  const policy = frame.session?.onDuplicate ?? "reuse"
  if (!ending.isDuplicate || policy === "reuse" || step.call.isExcluded || Exit.isFailure(exit)) {
    finishStep(frame, step, withError(frame, step, ending, exit))
    return exit
  }
  const duplicate = { tool: step.tool, args: step.call.args, result: exit.value, at: new Date(ending.outcome.at) }
  const asking =
    policy === "throw"
      ? Effect.fail(new DuplicateToolCall(duplicate))
      : Effect.promise(() => Promise.resolve(duplicate).then(policy))
  return Effect.as(
    Effect.onExitPrimitive(asking, (asked): undefined => {
      finishStep(frame, step, ending, Exit.isFailure(asked))
    }),
    exit.value,
  )
}

/** Finishes a step that no stage answered, because it was refused or interrupted. */
export function failStep(frame: Frame, step: Step, cause: Cause.Cause<unknown>): void {
  if (step.ending) return
  const exit = Exit.failCause(cause)
  const outcome = outcomeOf(frame, step, exit, step.live?.basis)
  finishStep(
    frame,
    step,
    withError(frame, step, { source: "live", outcome, reason: step.reason, errorType: errorTypeOf(exit) }, exit),
  )
}
