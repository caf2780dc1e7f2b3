// `session.check` and `session.record`, for dispatch loops that call their tools themselves.

import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Semaphore from "effect/Semaphore"
import { type Duplicate, type RepriseError, ScopeClosed } from "../../values/errors.ts"
import { toSpaces } from "../../values/spaces.ts"
import { checkOptions } from "../../values/text.ts"
import { defineTool } from "../definition.ts"
import { isClosed, running } from "../frame.ts"
import type { Call, Frame, Outcome, Session } from "../model.ts"
import type { RecordOptions } from "../options.ts"
import { orElseInOutage } from "../outage.ts"
import { countCall, guardRepeats, memoryOf, remember } from "../tasks/session.ts"
import { markOutside } from "../writes/marking.ts"
import { barUnpartitioned } from "./inheritance.ts"
import { outcomeOf } from "./outcome.ts"
import { publish } from "./publishing.ts"
import { recall } from "./reads.ts"
import { revive } from "./results.ts"
import { beginStep, identify, placeStep, shownArgs } from "./step.ts"
import { mayReuse } from "./validity.ts"

/** An array is the list of arguments; anything else is the only one. A name that no tool has reads everything. */
function callOf(frame: Frame, name: string, args: unknown, operation: string): Call {
  if (isClosed(frame)) throw new ScopeClosed(operation)
  const definition = frame.engine.registry.find(name) ?? defineTool({ name, kind: "read", version: 0 }, callOf)
  return identify({ ...frame, task: undefined, step: undefined }, definition, Array.isArray(args) ? args : [args])
}

/** The caller may be in a step or a task that began inside the session. */
const callerIn = (frame: Frame, around: Frame | undefined): Frame =>
  (around?.engine === frame.engine && around.namespace === frame.namespace && !isClosed(around) && running(around)) ||
  frame

/** No recording can answer such a call, but the one-offs after it and the tool around it depend on its result. */
function witness(frame: Frame, call: Call, outcome: Outcome): void {
  if (!frame.task && !frame.step) return
  const step = beginStep({ ...call, frame })
  if (call.definition.followsCaller) barUnpartitioned(step)
  const earlier = frame.task?.resumes?.get(step.slot)
  if (frame.task && earlier && earlier.text !== outcome.text) frame.task.rerun ??= call.definition.name
  shownArgs(step)
  step.reason = "the program makes this call itself"
  step.outcome = { ...outcome, barred: step.reason }
  placeStep(step)
}

const inOrder = <A, E>(session: Session, work: Effect.Effect<A, E>) =>
  Semaphore.withPermit((session.byHand ??= Semaphore.makeUnsafe(1)), work)

const freshStamp = ({ engine, namespace }: Frame) =>
  orElseInOutage(engine, engine.store.check(namespace, undefined), undefined).pipe(
    Effect.flatMap(engine.store.settle),
    Effect.map(engine.store.stamp),
  )

/** Eager. The earlier result if this call is a repeat that no write has outdated. */
export function checkByHand(
  frame: Frame,
  around: Frame | undefined,
  session: Session,
  name: string,
  args: unknown,
): Effect.Effect<Duplicate | undefined, RepriseError> {
  const call = callOf(frame, name, args, "check()")
  const caller = callerIn(frame, around)
  guardRepeats(call)
  return inOrder(
    session,
    Effect.gen(function* () {
      const earlier = mayReuse(call) ? yield* recall(call) : undefined
      if (typeof earlier === "object" && earlier.text !== undefined) {
        const result = revive(earlier.text, call.definition.output)
        if (Option.isSome(result)) {
          countCall(session, earlier, true)
          // A task has seen what its own session remembers.
          if (caller.step || caller.task?.session !== session) witness(caller, call, earlier)
          for (const observer of frame.engine.observers) observer.onByHand?.(call, earlier)
          return { tool: name, args: call.args, result: result.value, at: new Date(earlier.at) }
        }
      }
      // The tool runs next, and a write during it must outdate its result.
      const stamp = yield* freshStamp(frame)
      memoryOf(session, call.key).stamp ??= stamp
      return undefined
    }),
  )
}

const recordOptions = new Set(["reads", "writes"])

/** Eager. Remembers a read for this session alone, or invalidates what a write changed. */
export function recordByHand(
  frame: Frame,
  around: Frame | undefined,
  session: Session,
  name: string,
  args: unknown,
  result: unknown,
  options: RecordOptions,
): Effect.Effect<void, RepriseError> {
  checkOptions(options, "record()", recordOptions)
  const call = callOf(frame, name, args, "record()")
  const caller = callerIn(frame, around)
  const { definition } = call
  countCall(session, undefined, false)
  for (const observer of frame.engine.observers) observer.onByHand?.(call, undefined)
  const { store } = frame.engine
  const outcomeFor = (call: Call) => outcomeOf(beginStep(call), Exit.succeed(result), store.now(), 0)
  if (options.writes || definition.kind === "write") {
    const writes = options.writes ? toSpaces(options.writes, "writes") : definition.writes(call.args)
    const write: Call = { ...call, definition: { ...definition, kind: "write", once: false } }
    witness(caller, write, { ...outcomeFor(write), writes, taint: "write" })
    return inOrder(session, markOutside(frame.engine, frame.namespace, writes, name))
  }

  const reads = options.reads ? toSpaces(options.reads, "reads") : definition.reads(call.args)
  const unstamped = outcomeFor(call)
  const stamped = (stamp: number) => ({ ...unstamped, reads: reads.map((space) => [space, stamp] as const) })
  witness(caller, call, stamped(caller.step?.stamp ?? memoryOf(session, call.key).stamp ?? store.stamp()))
  return inOrder(
    session,
    Effect.gen(function* () {
      const memory = memoryOf(session, call.key)
      const outcome = stamped(memory.stamp ?? (yield* freshStamp(frame)))
      memory.stamp = undefined
      remember(session, call.key, outcome)
      yield* publish(call, outcome, false)
    }),
  )
}
