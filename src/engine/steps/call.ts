// The step pipeline: recording, session, lease, then the way of the tool's kind.
//
// The entry points are eager. They throw on bad input, take what they need from the arguments before the caller can
// edit them, and return an `Exit` for a step that is replayed at once.

import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import { snapshot } from "../../values/codec.ts"
import { InvalidInput, type RepriseError } from "../../values/errors.ts"
import { type Definition, defineStep, isCacheable } from "../definition.ts"
import { joinable } from "../frame.ts"
import type { Body, Frame, Step } from "../model.ts"
import type { StepOptions } from "../options.ts"
import { hold } from "../tasks/opening.ts"
import { replay } from "../tasks/replay.ts"
import { guardRepeats, onDuplicate } from "../tasks/session.ts"
import { runWrite } from "../writes/writes.ts"
import { barUnpartitioned } from "./inheritance.ts"
import { runLive } from "./live.ts"
import { notRecorded } from "./offline.ts"
import { outcomeOf } from "./outcome.ts"
import { explain, mayRecall, recall, runRead } from "./reads.ts"
import { requestOf } from "./reworded.ts"
import type { Request } from "./semantic.ts"
import { type Answer, adopt, beginStep, finishStep, identify, shownArgs } from "./step.ts"
import { streaming } from "./streams.ts"
import { ALWAYS_LIVE, mayReuse } from "./validity.ts"

/** Runs the tool inside the given frame, with the given arguments. */
export type Invoke<A, E, R> = (frame: Frame, args: readonly unknown[]) => Effect.Effect<A, E, R>

const replayed = (step: Step, value: unknown) =>
  step.recorded?.isDuplicate ? onDuplicate(step, value) : Effect.succeed(value)

const answer = Effect.fnUntraced(function* <A, E, R>(
  step: Step,
  replaying: Effect.Effect<Answer>,
  body: Body<A, E, R>,
  request: Request | undefined,
): Effect.fn.Return<unknown, E | RepriseError, R> {
  const { frame, definition } = step
  const { task, mode } = frame
  const recorded = yield* replaying
  if (Option.isSome(recorded)) return yield* replayed(step, recorded.value)
  if (mode === "offline") return yield* notRecorded(step)

  const isReusable = isCacheable(definition.kind) && mayReuse(step)
  if (isReusable && mayRecall(step)) {
    const earlier = yield* recall(step)
    const repeated = typeof earlier === "object" ? adopt(step, earlier, "dedup") : Option.none()
    if (Option.isSome(repeated)) return yield* onDuplicate(step, repeated.value)
    if (typeof earlier === "string") explain(step, earlier)
  }

  if (task?.lease === "none") {
    const { recording, resumes } = task
    yield* hold(task)
    // The run that we waited for may have recorded this very step.
    const late = task.recording === recording && task.resumes === resumes ? Option.none() : yield* replay(step)
    if (Option.isSome(late)) return yield* replayed(step, late.value)
  }

  if (definition.kind === "write") return yield* runWrite(step, body)
  if (isReusable) return yield* runRead(step, body, request)
  if (definition.kind === "step") yield* frame.engine.store.settle()
  else explain(step, mode === "off" ? `mode is "off"` : ALWAYS_LIVE)
  return yield* runLive(step, body)
})

/** Finishes a step, giving one that failed before its tool ran an outcome that says so. */
function settle(step: Step, exit: Exit.Exit<unknown, unknown>): undefined {
  if (Exit.isFailure(exit) && !step.isRefused && step.outcome?.status !== "failed") {
    step.source = "live"
    step.outcome = outcomeOf(step, exit, step.frame.engine.store.now(), performance.now() - step.startedAt)
  }
  finishStep(step)
}

function perform<A, E, R>(step: Step, invoke: Invoke<A, E, R>): Effect.Effect<A, E | RepriseError, R> {
  const replaying = replay(step)
  if (Exit.isExit(replaying) && Exit.isSuccess(replaying) && !step.recorded?.isDuplicate) {
    const recorded = replaying.value as Answer
    if (Option.isSome(recorded)) {
      finishStep(step)
      return Exit.succeed(recorded.value as A)
    }
  }

  const { definition, args, frame } = step
  const prepared = Result.try(() => {
    step.reads = definition.reads(args)
    step.writes = definition.writes(args)
    if (definition.kind !== "write" && step.writes.length > 0)
      throw new InvalidInput(`writes of "${definition.name}"`, `needs kind: "write".`)
    return requestOf(step)
  })
  if (frame.task || definition.kind === "write") shownArgs(step)
  const argsAsCalled = snapshot(definition.kind === "step" ? [] : args)
  const run = (body: Body<unknown, E | RepriseError, R>) =>
    Effect.onExitPrimitive(
      Result.isFailure(prepared) ? Effect.die(prepared.failure) : answer(step, replaying, body, prepared.success),
      (exit) => settle(step, exit),
    )
  const body = (inside: Frame) => invoke(inside, argsAsCalled())
  return (definition.mayStream ? streaming(step, body, run) : run(body)) as Effect.Effect<A, E | RepriseError, R>
}

/** `outside` is the frame to use when `around` is none. */
export function callTool<A, E, R>(
  around: Frame | undefined,
  outside: () => Frame,
  definition: Definition,
  args: readonly unknown[],
  instance: unknown,
  invoke: Invoke<A, E, R>,
): Effect.Effect<A, E | RepriseError, R> {
  const frame = joinable(around, `Tool "${definition.name}"`) ?? outside()
  frame.engine.registry.admit(definition)
  const call = identify(frame, definition, args, instance)
  guardRepeats(call)
  if (definition.followsCaller) barUnpartitioned(call)
  return perform(beginStep(call), invoke)
}

/** `task.step`. It belongs to the task that it is called on, nested in whichever of that task's steps is running. */
export function callOneOff<A, E, R>(
  taskFrame: Frame,
  around: Frame | undefined,
  name: string,
  source: string,
  options: StepOptions<A>,
  body: Body<A, E, R>,
): Effect.Effect<A, E | RepriseError, R> {
  const definition = defineStep(name, source, options)
  const frame = joinable(around && around.task === taskFrame.task ? around : taskFrame, `Step "${name}"`) ?? taskFrame
  const hasInputs = options.inputs !== undefined
  return perform(beginStep(identify(frame, definition, hasInputs ? [options.inputs] : []), !hasInputs), body)
}
