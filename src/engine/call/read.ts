// A read or a pure call that neither a recording nor its session answers: it comes from the per-call cache, from an equal
// call that is under way, or from its tool.
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { StoreError } from "../../store/database.ts"
import { isRepriseError } from "../../values/errors.ts"
import { defaults } from "../../values/limits.ts"
import type { Read } from "../../values/spaces.ts"
import { mayShare } from "../rules/identity.ts"
import { judge } from "../rules/judge.ts"
import { isReusable, type Outcome } from "../rules/outcome.ts"
import { type Reason, UNDECODABLE } from "../rules/reason.ts"
import type { Flight, Flights, Waiting } from "../state/flights.ts"
import { askerIn, type Frame, isClosed } from "../state/frame.ts"
import type { Step } from "../state/step.ts"
import { runLive, type Work } from "./live.ts"
import { moreTelling } from "./replay.ts"
import { checkReads, freshStamp, isOutcome, lookUp, publish } from "./reuse.ts"
import { type Request, search } from "./semantic.ts"
import { type Answer, answerFrom } from "./step.ts"

export interface ReadWork<E, R> extends Work<E, R> {
  /** For a tool that matches reworded requests. */
  readonly request: Request | undefined
}

export const flightsFor = ({ engine, session }: Frame, { call }: Step): Flights =>
  mayShare(call) || !session ? engine.flights : session.flights

/** Whether equal calls that are waiting may be given this error. An abort is the caller's own, and a `key` may hide a signal. */
function isCommonFailure(frame: Frame, step: Step, cause: Cause.Cause<unknown>): boolean {
  if (step.live?.basis.hasSeenTransaction) return false
  const error = Cause.squash(cause)
  const isAbort = error instanceof Error && (error.name === "AbortError" || error.name === "TimeoutError")
  if (frame.session?.isGuess) return false
  return !Cause.hasInterrupts(cause) && !isAbort && !isRepriseError(error) && !step.definition.key && !isClosed(frame)
}

/** Waits for an equal call. Answers "overtaken" if a write has outdated its result, and "alone" if that may not be shared. */
const join = Effect.fnUntraced(function* (
  frame: Frame,
  step: Step,
  flight: Flight,
): Effect.fn.Return<Answer | "overtaken" | "alone", unknown> {
  for (let outer = step.parent; outer; outer = outer.parent) if (outer === flight.step) return "alone"
  const checked = new Map([...flight.reads, ...(flight.step.live?.basis.reads ?? [])])
  if (yield* checkReads(frame, [...checked])) return "overtaken"

  const stored = yield* Deferred.await(flight.landed)
  const isOwn = frame.session !== undefined && frame.session === flight.session
  const isLeaving = !isOwn && stored?.isScoped && flight.step.call.isInScope
  if (!stored || !isReusable(stored) || isLeaving) return "alone"
  if (judge({ from: isOwn ? "session" : "cache", stored }, askerIn(frame), step.definition, undefined)) return "alone"
  const unchecked = stored.reads.filter(([space, stamp]) => stamp < (checked.get(space) ?? Number.POSITIVE_INFINITY))
  if (yield* checkReads(frame, unchecked)) return "overtaken"
  return answerFrom(step, { source: isOwn ? "dedup" : "cache", outcome: stored, isDuplicate: isOwn }) ?? "alone"
})

/** Runs `work` as the call that equal ones wait for. */
function lead<E, R>(
  frame: Frame,
  step: Step,
  spaces: readonly string[],
  waiting: Waiting,
  work: Effect.Effect<Answer, E, R>,
) {
  const stamp = frame.engine.store.stamp()
  const landed = Deferred.makeUnsafe<Outcome | undefined, unknown>()
  waiting.flight = { step, reads: spaces.map((space): Read => [space, stamp]), session: frame.session, landed }
  return Effect.onExitPrimitive(work, (ended): undefined => {
    const { exit, ending } = Exit.isSuccess(ended) ? ended.value : {}
    // An inner read without a partition may fail for this caller alone, so such an error is not passed to the others.
    const isPersonal = mayShare(step.call) && step.call.isInScope && ending?.outcome.isScoped
    const isCommon = exit && Exit.isFailure(exit) && !isPersonal && isCommonFailure(frame, step, exit.cause)
    Deferred.doneUnsafe(landed, isCommon ? Exit.failCause(exit.cause) : Exit.succeed(ending?.outcome))
  })
}

/** Runs the tool and stores its result. With a `request`, it first looks for the same one in other words, if it `mayMatch`. */
const produce = Effect.fnUntraced(function* <E, R>(
  frame: Frame,
  step: Step,
  reason: Reason,
  work: ReadWork<E, R>,
  mayMatch: boolean,
): Effect.fn.Return<Answer, StoreError, R> {
  const serve = (key: string) =>
    mayMatch
      ? Effect.map(lookUp(frame, step.call, key), (found) => (isOutcome(found) ? found : undefined))
      : Effect.undefined
  const { found, keep } = work.request ? yield* search(frame.engine, work.request, serve) : {}
  const similar = found && answerFrom(step, { source: "semantic", outcome: found.value, match: found.match })
  const answer = similar ?? (yield* runLive(frame, step, reason, work))
  yield* publish(frame, step.call, answer.ending.outcome, !similar)
  if (keep && !similar) yield* keep
  return answer
})

const read = Effect.fnUntraced(function* <E, R>(
  frame: Frame,
  step: Step,
  why: Reason,
  work: ReadWork<E, R>,
  waiting: Waiting,
  old: Flight | undefined,
): Effect.fn.Return<Answer, unknown, R> {
  const { call } = step
  const mustRun = why._tag === "Polled" || (frame.mode === "refresh" && call.definition.kind === "read")
  let reason = moreTelling(
    why,
    mustRun ? { _tag: "Mode", mode: frame.mode } : { _tag: "New", isScoped: !mayShare(call) },
  )
  // Its tool is running already, under a stamp that the client was given, so there is nothing to wait for.
  if (step.earlyStart && !mayShare(call) && !waiting.flight)
    return yield* lead(frame, step, work.reads, waiting, produce(frame, step, reason, work, false))
  const ahead = frame.task?.planning?.ahead
  const guess = ahead && !mustRun ? yield* ahead.take(step) : undefined
  const guessed = guess && (yield* join(frame, step, guess))
  if (typeof guessed === "object") {
    const { exit, ending } = guessed
    yield* publish(frame, call, ending.outcome, false)
    return { exit, ending: { source: "live", outcome: ending.outcome, reason, isAhead: true } } as const
  }
  if (mayShare(call) && !mustRun) {
    const found = yield* lookUp(frame, call, call.key)
    const cached = isOutcome(found) && answerFrom(step, { source: "cache", outcome: found })
    if (cached) yield* publish(frame, call, found, false)
    if (cached) return cached
    reason = moreTelling(reason, isOutcome(found) ? UNDECODABLE : found)
  } else if (!frame.task || frame.engine.store.stampAgeMs() > defaults.recheck) {
    // A look-up brings a recent stamp, and so does opening a task. This call has had neither lately.
    yield* freshStamp(frame)
  }
  yield* frame.engine.store.settle()

  for (let tried = old; !mustRun && waiting.flight && waiting.flight !== tried; ) {
    tried = waiting.flight
    const joined = yield* join(frame, step, tried)
    if (joined === "alone") break
    if (joined !== "overtaken") return yield* Effect.as(publish(frame, call, joined.ending.outcome, false), joined)
  }
  return yield* lead(frame, step, work.reads, waiting, produce(frame, step, reason, work, !mustRun))
})

/** `why` is the reason that the earlier stages had no answer. */
export const runRead = <E, R>(
  frame: Frame,
  step: Step,
  why: Reason,
  work: ReadWork<E, R>,
): Effect.Effect<Answer, unknown, R> =>
  flightsFor(frame, step).among(step.call.key, (waiting, old) => read(frame, step, why, work, waiting, old))
