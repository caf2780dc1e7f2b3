// Every call starts here. It is identified, and then offered to each stage in turn until one has an answer.
//
// The entry points do their first work synchronously. So they take what they need from the arguments before the caller can
// edit them. A step that can be replayed without waiting comes back as an `Exit`, for which no fiber is started.
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import { snapshot } from "../../values/codec.ts"
import {
  InvalidInput,
  isRepriseError,
  ReceiptUnavailable,
  type RepriseError,
  TooManyRepeats,
} from "../../values/errors.ts"
import { areWritesOff } from "../../values/writes-off.ts"
import { Basis } from "../rules/basis.ts"
import { type Definition, isCacheable } from "../rules/definition.ts"
import { type Checked, checked } from "../rules/fields.ts"
import { mayReuse } from "../rules/identity.ts"
import { ALWAYS_LIVE, describe, IN_TRANSACTION, type Reason, UNDECODABLE } from "../rules/reason.ts"
import type { Review } from "../state/auditor.ts"
import { type Body, definedTwice, type Frame, refusalInGuess, surrounding, taskOf } from "../state/frame.ts"
import type { Step } from "../state/step.ts"
import { withdrawOneOff } from "../write/attempts.ts"
import { decideWrite, receiptNameOf } from "../write/claim.ts"
import { rerun } from "./guess.ts"
import { runLive, type Work } from "./live.ts"
import { answerOffline } from "./offline.ts"
import { type ReadWork, runRead } from "./read.ts"
import { type Found, isAnswer, moreTelling, replay } from "./replay.ts"
import { isOutcome, recall } from "./reuse.ts"
import { noteCall } from "./second-hand.ts"
import { requestOf } from "./semantic.ts"
import { type Answer, answerFrom, beginStep, callIn, deliver, failStep, partitioningIn } from "./step.ts"
import { streaming } from "./streams.ts"

/** Runs the tool inside the given frame, with the given arguments. */
export type Invoke<A, E, R> = (frame: Frame, args: readonly unknown[]) => Effect.Effect<A, E, R>

const runWrite = <E, R>(
  frame: Frame,
  step: Step,
  reason: Reason,
  work: Work<E, R>,
): Effect.Effect<Answer, RepriseError, R> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.flatMap(
      decideWrite(frame, step, work.writes, restore),
      (decision): Effect.Effect<Answer, RepriseError, R> => {
        if (decision._tag === "Run")
          return runLive(frame, step, reason, { ...work, body: (inside) => restore(work.body(inside)) }, decision)
        const answer = answerFrom(step, { source: "receipt", outcome: decision.outcome, isDuplicate: true })
        return answer
          ? Effect.succeed(answer)
          : Effect.fail(new ReceiptUnavailable(step.tool, decision.receipt.id, decision.receipt.try))
      },
    ),
  )

/** The answer to a write while writes are turned off. It leaves no receipt and is never replayed, so a later run still makes it. */
function leftOut(frame: Frame, step: Step): Answer {
  const why = "the run had its writes turned off"
  const basis = new Basis(step.call)
  basis.taint("write", why)
  const outcome = basis.outcome({ text: undefined, status: "ok" }, frame.engine.clock.now(), 0)
  return { exit: Exit.void, ending: { source: "live", outcome, reason: { _tag: "Barred", why } } }
}

/** The stages, in order: the attempt and the recording, the session, the lease, and then the write, the read or the one-off itself. */
const answer = Effect.fnUntraced(function* <E, R>(
  frame: Frame,
  step: Step,
  replaying: Effect.Effect<Found>,
  work: ReadWork<E, R> & { readonly isTurnedOff: boolean },
): Effect.fn.Return<Answer, unknown, R> {
  const { task, mode } = frame
  const { kind } = step.definition
  const replayed = yield* replaying
  if (isAnswer(replayed)) return replayed
  if (mode === "offline") return yield* answerOffline(frame, step, replayed)

  const isInTransaction = kind === "read" && step.transaction !== undefined
  let reason = isInTransaction ? IN_TRANSACTION : replayed
  const isReusable = isCacheable(kind) && mayReuse(step.call) && !isInTransaction
  if (isReusable) {
    const earlier = yield* recall(frame, step.call)
    const repeated = isOutcome(earlier) && answerFrom(step, { source: "dedup", outcome: earlier, isDuplicate: true })
    if (repeated) return repeated
    const against = isOutcome(earlier) ? UNDECODABLE : earlier
    reason = against._tag === "Polled" ? against : moreTelling(reason, against)
  }

  if (task?.lease.state === "none") {
    const [{ recording }, { handed }] = [task, task.attempt]
    yield* task.lease.hold()
    // The run that this one waited for may have recorded this very step.
    const late = task.recording === recording && task.attempt.handed === handed ? undefined : yield* replay(frame, step)
    if (isAnswer(late)) return late
  }

  if (kind === "write") return work.isTurnedOff ? leftOut(frame, step) : yield* runWrite(frame, step, reason, work)
  if (isReusable) return yield* runRead(frame, step, reason, work)
  yield* frame.engine.store.settle()
  if (kind !== "step") reason = moreTelling(reason, mode === "off" ? { _tag: "Mode", mode } : ALWAYS_LIVE)
  return yield* runLive(frame, step, reason, work)
})

/** What is taken from a call's arguments at once. The author's functions may throw, and that reaches the caller as it is. */
function prepare(frame: Frame, step: Step): Effect.Effect<Omit<ReadWork<never, never>, "body">, RepriseError> {
  const { definition, args } = step.call
  try {
    const [reads, writes] = [definition.reads(args), definition.writes(args)]
    if (definition.kind !== "write" && writes.length > 0)
      return Effect.fail(new InvalidInput(`writes of "${step.tool}"`, `needs kind: "write".`))
    return Effect.succeed({ reads, writes, request: requestOf(frame, step, reads) })
  } catch (error) {
    return isRepriseError(error) ? Effect.fail(error) : Effect.die(error)
  }
}

/** `first` is waited for before the step is looked for. */
function perform<A, E, R>(
  frame: Frame,
  step: Step,
  invoke: Invoke<A, E, R>,
  first = Effect.void,
): Effect.Effect<A, E | RepriseError, R> {
  const replaying = first === Effect.void ? replay(frame, step) : Effect.flatMap(first, () => replay(frame, step))
  const replayed = Exit.isExit(replaying) && Exit.isSuccess(replaying) ? (replaying.value as Found) : undefined
  const review = frame.engine.auditor?.review(frame, step)
  if (isAnswer(replayed) && !review) return deliver(frame, step, replayed) as Effect.Effect<A, E>
  return throughStages(frame, step, invoke, replaying, review)
}

function throughStages<A, E, R>(
  frame: Frame,
  step: Step,
  invoke: Invoke<A, E, R>,
  replaying: Effect.Effect<Found>,
  review: Review | undefined,
): Effect.Effect<A, E | RepriseError, R> {
  const { definition, args } = step.call
  const prepared = prepare(frame, step)
  if (frame.task || definition.kind === "write") step.shownArgs()
  const isTurnedOff = definition.kind === "write" && (frame.mode === "audit" || areWritesOff())
  const argsAsCalled = snapshot(definition.kind === "step" ? [] : args)
  const run = (body: Body<unknown, unknown, R>) => {
    const answered = Effect.flatMap(prepared, ({ reads, writes, request }) => {
      const work = { body, reads, writes, request, isTurnedOff }
      const answering = answer(frame, step, replaying, work)
      return review ? review({ replaying, answering, rerun: () => rerun(frame, step.call, work) }) : answering
    })
    return Effect.onExitPrimitive(
      Effect.flatMap(answered, (answer) => deliver(frame, step, answer)),
      (exit): undefined => {
        if (Exit.isFailure(exit)) failStep(frame, step, exit.cause)
      },
    )
  }
  const { intercept } = frame.engine
  const body = (inside: Frame) =>
    intercept ? intercept(step, argsAsCalled(), (args) => invoke(inside, args)) : invoke(inside, argsAsCalled())
  return (definition.mayStream ? streaming(frame, step, body, run) : run(body)) as Effect.Effect<A, E | RepriseError, R>
}

const orFail = <A, B, E, R>(
  result: Checked<A>,
  next: (value: A) => Effect.Effect<B, E, R>,
): Effect.Effect<B, E | RepriseError, R> =>
  Result.isSuccess(result) ? next(result.success) : Effect.fail(result.failure)

/**
 * Calls a tool. `outside` gives the frame for a call outside any scope, and `instance` is what its `partition` function is
 * given. `onStep` is told of the call's step before any stage sees it.
 */
export function callTool<A, E, R>(
  around: Frame | undefined,
  outside: () => Frame,
  definition: Definition,
  args: readonly unknown[],
  instance: unknown,
  invoke: Invoke<A, E, R>,
  onStep?: (step: Step) => void,
): Effect.Effect<A, E | RepriseError, R> {
  const joined = surrounding(around, undefined, `Tool "${definition.name}"`)
  if (Result.isFailure(joined)) return Effect.fail(joined.failure)
  const frame = joined.success ?? outside()
  const { engine, session } = frame
  const scope = taskOf(frame)?.session ?? session
  if (!engine.registry.admit(definition) || scope?.admits(definition) === false)
    return Effect.fail(definedTwice(definition))
  const refusal = definition.kind === "write" && refusalInGuess(frame, `The write "${definition.name}"`)
  if (refusal) return Effect.fail(refusal)

  function start(partition?: unknown): Effect.Effect<A, E | RepriseError, R> {
    const call = callIn(frame, definition, args, partition)
    if (Result.isFailure(call)) return Effect.fail(call.failure)
    if (session && !session.allows(call.success))
      return Effect.fail(new TooManyRepeats(definition.name, session.maxRepeats ?? 0))
    const begun = beginStep(frame, call.success)
    if (Result.isFailure(begun)) return Effect.fail(begun.failure)
    const step = begun.success
    noteCall(step, around?.step ? around : frame)
    onStep?.(step)
    frame.task?.planning?.ahead?.asked(step, instance)
    // It counts as asked for from now, so that writes which start together do not hold each other up.
    if (definition.once === "task") taskOf(frame)?.asked.add(receiptNameOf(frame, step)?.receipt ?? "")
    return perform(frame, step, invoke)
  }

  const partitioning = partitioningIn(frame, definition)
  if (!partitioning) return start()
  return orFail(
    checked(() => partitioning.valueFor(instance)),
    (partition) =>
      Effect.isEffect(partition) ? Effect.flatMap(partition as Effect.Effect<unknown>, start) : start(partition),
  )
}

export interface OneOff {
  readonly definition: Checked<Definition>
  readonly inputs: unknown
  /** For a client that has seen the name repeated already, though the other call has yet to reach the engine. */
  readonly isRepeated?: boolean | undefined
}

/** `task.step`. It belongs to the task that it is called on, nested in whichever of that task's steps is running. */
export function callOneOff<A, E, R>(
  taskFrame: Frame,
  around: Frame | undefined,
  { definition, inputs, isRepeated }: OneOff,
  body: Body<A, E, R>,
  onStep?: (step: Step) => void,
): Effect.Effect<A, E | RepriseError, R> {
  return orFail(definition, (definition) => {
    const { name } = definition
    const refusal = refusalInGuess(around, `The step "${name}"`)
    if (refusal) return Effect.fail(refusal)
    if (around?.mode === "audit" && taskFrame.mode !== "audit")
      return Effect.fail(new InvalidInput(`The step "${name}"`, "cannot run in an audit that began inside its task."))
    const first = inputs === undefined ? withdrawOneOff(taskFrame, name) : Effect.void
    const joined = surrounding(
      around && around.task === taskFrame.task ? around : taskFrame,
      undefined,
      `Step "${name}"`,
    )
    if (Result.isFailure(joined)) return Effect.andThen(first, Effect.fail(joined.failure))
    const frame = joined.success ?? taskFrame
    const call = callIn(frame, definition, inputs === undefined ? [] : [inputs])
    return orFail(
      Result.flatMap(call, (call) => beginStep(frame, call)),
      (step) => {
        noteCall(step, around?.step ? around : frame)
        frame.task?.planning?.ahead?.asked(step)
        onStep?.(step)
        if (isRepeated) step.markRepeated()
        if (step.isRepeated && frame.mode !== "offline")
          frame.engine.warn(
            `repeated ${name}`,
            `The step "${name}" runs live, because ${describe({ _tag: "RepeatedName" })}.`,
          )
        return perform(frame, step, body, first)
      },
    )
  })
}
