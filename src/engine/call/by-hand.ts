// `session.check` and `session.record`, for dispatch loops that call their tools themselves.

import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import { type Duplicate, type RepriseError, ScopeClosed, TooManyRepeats } from "../../values/errors.ts"
import { toSpaces } from "../../values/spaces.ts"
import { Basis } from "../rules/basis.ts"
import { defineTool } from "../rules/definition.ts"
import * as is from "../rules/fields.ts"
import { type Call, mayReuse } from "../rules/identity.ts"
import type { RecordOptions } from "../rules/options.ts"
import type { Outcome } from "../rules/outcome.ts"
import { NEW } from "../rules/reason.ts"
import { resultOf, verdictOn } from "../rules/results.ts"
import { type Frame, isClosed, running } from "../state/frame.ts"
import type { Session } from "../state/session.ts"
import { currentTransaction } from "../state/transaction.ts"
import { markOutside } from "../write/conclude.ts"
import { freshStamp, isOutcome, publish, recall } from "./reuse.ts"
import { beginStep, callIn, partitioningIn, placeStep } from "./step.ts"

/** The frame of the scope whose handle is used. */
type ScopeFrame = Frame & { readonly session: Session }

/** An array is the list of arguments, and any other value is the only argument. An unknown name is a read of everything. */
function callOf(frame: Frame, name: string, args: unknown, operation: string): is.Checked<Call> {
  if (isClosed(frame)) return Result.fail(new ScopeClosed(operation))
  const named = is.checked(() => {
    const definition = frame.engine.registry.find(name) ?? defineTool({ name, kind: "read", version: 0 }, "")
    return { definition, partition: partitioningIn(frame, definition)?.valueFor(undefined) }
  })
  return Result.flatMap(named, ({ definition, partition }) =>
    callIn(frame, definition, Array.isArray(args) ? args : [args], partition),
  )
}

/** The caller may be in a step or a task that began inside the session. */
const callerIn = (frame: Frame, around: Frame | undefined): Frame =>
  (around?.engine === frame.engine && around.namespace === frame.namespace && !isClosed(around) && running(around)) ||
  frame

const BY_HAND = "the program makes this call itself"

/** No recording can answer such a call, but the one-offs after it and the tool around it depend on its result. */
function witness(caller: Frame, call: Call, outcome: Outcome): void {
  const step = caller.task || caller.step ? Result.getOrUndefined(beginStep(caller, call)) : undefined
  if (step)
    placeStep(caller, step, {
      source: "live",
      outcome: { ...outcome, barred: BY_HAND },
      reason: { _tag: "Barred", why: BY_HAND },
    })
}

/** The earlier result, if this call is a repeat that no write has outdated. */
export function checkByHand(
  frame: ScopeFrame,
  around: Frame | undefined,
  name: string,
  args: unknown,
): Effect.Effect<Duplicate | undefined, RepriseError> {
  const { session, engine } = frame
  const identified = callOf(frame, name, args, "check()")
  if (Result.isFailure(identified)) return Effect.fail(identified.failure)
  const call = identified.success
  if (!session.allows(call)) return Effect.fail(new TooManyRepeats(name, session.maxRepeats ?? 0))
  const caller = callerIn(frame, around)
  return session.inOrder(
    Effect.gen(function* () {
      const earlier = mayReuse(call) ? yield* recall(frame, call) : NEW
      const result = isOutcome(earlier) ? resultOf(earlier, call.definition.output) : Option.none()
      if (!isOutcome(earlier) || Option.isNone(result)) {
        // The tool runs next, and a write during it must outdate its result.
        session.stampByHand(call, yield* freshStamp(frame))
        return undefined
      }
      session.count(earlier, true)
      // If the task's own session remembered the result, the task already has a step for it.
      if (caller.step || caller.task?.session !== session) witness(caller, call, earlier)
      for (const observer of engine.observers) observer.onByHand?.(call, earlier)
      return { tool: name, args: call.args, result: result.value, at: new Date(earlier.at) }
    }),
  )
}

const spaces: is.Field<string[]> = { decode: (value, label) => is.checked(() => toSpaces(value, label)) }

/** Remembers a read for this session alone, or invalidates what a write changed. */
export function recordByHand(
  frame: ScopeFrame,
  around: Frame | undefined,
  name: string,
  args: unknown,
  result: unknown,
  options: RecordOptions,
): Effect.Effect<void, RepriseError> {
  const { session, engine } = frame
  const given = Result.gen(function* () {
    const declared = yield* is.decodeOptions({ reads: spaces, writes: spaces }, options, "record()")
    const call = yield* callOf(frame, name, args, "record()")
    const { definition } = call
    const isWrite = declared.writes !== undefined || definition.kind === "write"
    const touched = yield* is.checked(() =>
      isWrite ? (declared.writes ?? definition.writes(call.args)) : (declared.reads ?? definition.reads(call.args)),
    )
    return { call, isWrite, touched }
  })
  if (Result.isFailure(given)) return Effect.fail(given.failure)
  const { call, isWrite, touched } = given.success
  const caller = callerIn(frame, around)
  session.count(undefined, false)
  for (const observer of engine.observers) observer.onByHand?.(call, undefined)
  const basis = new Basis(call)
  if (currentTransaction()) basis.sawTransaction()
  const outcome = basis.outcome(verdictOn(call.definition, call.id, Exit.succeed(result)), engine.clock.now(), 0)

  if (isWrite) {
    witness(
      caller,
      { ...call, definition: { ...call.definition, kind: "write", once: false } },
      { ...outcome, writes: touched, taint: "write" },
    )
    return session.inOrder(markOutside(engine, frame.namespace, touched, name))
  }
  const stamped = (stamp: number): Outcome => ({ ...outcome, reads: touched.map((space) => [space, stamp]) })
  witness(caller, call, stamped(caller.step?.live?.stamp ?? session.stampByHand(call) ?? engine.store.stamp()))
  return session.inOrder(
    Effect.gen(function* () {
      const read = stamped(session.stampByHand(call) ?? (yield* freshStamp(frame)))
      session.remember(call, read)
      yield* publish(frame, call, read, false)
    }),
  )
}
