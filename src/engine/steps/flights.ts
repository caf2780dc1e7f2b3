// Equal calls that overlap in one engine share one run, unless a write has overtaken it.
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type { StoreError } from "../../store/database.ts"
import { isRepriseError } from "../../values/errors.ts"
import type { Read } from "../../values/spaces.ts"
import { isClosed } from "../frame.ts"
import type { Flight, Gate, Outcome, Step } from "../model.ts"
import { checkReads } from "../tasks/freshness.ts"
import { type Answer, adopt } from "./step.ts"
import { isShareable, unusableFor } from "./validity.ts"

/**
 * A gate lasts while any equal call is under way, so a run that starts and lands during our look-up is not missed.
 * One that had landed before we came is not ours to share: its task may never commit.
 */
export const atGate = <A, E, R>(
  { frame: { engine }, key }: Step,
  use: (gate: Gate, landedBefore: Flight | undefined) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> =>
  Effect.suspend(() => {
    const gate = engine.flights.get(key) ?? { users: 0, flight: undefined }
    if (gate.users++ === 0) engine.flights.set(key, gate)
    const landedBefore = gate.flight && Deferred.isDoneUnsafe(gate.flight.landed) ? gate.flight : undefined
    return Effect.onExitPrimitive(use(gate, landedBefore), (): undefined => {
      if (--gate.users === 0) engine.flights.delete(key)
    })
  })

/** Whether an error would have met any caller, or may be the leader's own abort. With a `key`, signals are arguments. */
function isCommonFailure(step: Step, cause: Cause.Cause<unknown>): boolean {
  const error = Cause.squash(cause)
  const isAbort = error instanceof Error && (error.name === "AbortError" || error.name === "TimeoutError")
  return (
    !Cause.hasInterrupts(cause) && !isAbort && !isRepriseError(error) && !step.definition.key && !isClosed(step.frame)
  )
}

export function lead<A, E, R>(gate: Gate, step: Step, run: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
  const landed = Deferred.makeUnsafe<Outcome | undefined, unknown>()
  // Those who join check against this stamp until the tool starts and takes its own.
  step.stamp = step.frame.engine.store.stamp()
  gate.flight = { step, landed }
  return Effect.onExitPrimitive(run, (exit): undefined => {
    const isCommon = Exit.isFailure(exit) && isCommonFailure(step, exit.cause)
    Deferred.doneUnsafe(landed, isCommon ? Exit.failCause(exit.cause) : Exit.succeed(step.outcome))
  })
}

/** Lets those who wait for this step go their own way, because its result is a stream that only its caller reads. */
export function abandonFlight(step: Step): void {
  const flight = step.frame.engine.flights.get(step.key)?.flight
  if (flight?.step === step) Deferred.doneUnsafe(flight.landed, Exit.succeed(undefined))
}

const readsSoFar = ({ reads, stamp, inherited }: Step): Read[] => [
  ...reads.map((space): Read => [space, stamp]),
  ...(inherited?.reads ?? []),
]

/** None if a write overtook the flight, and "run alone" if its result is not one to share. */
export const join = Effect.fnUntraced(function* <E>(
  step: Step,
  flight: Flight,
): Effect.fn.Return<Answer | "run alone", E | StoreError> {
  for (let outer = step.frame.step; outer; outer = outer.frame.step) if (outer === flight.step) return "run alone"

  const checked = readsSoFar(flight.step)
  if (yield* checkReads(step.frame, checked)) return Option.none()
  const outcome = yield* Deferred.await(flight.landed as Deferred.Deferred<Outcome | undefined, E>)
  if (!outcome || !isShareable(outcome) || unusableFor(step, outcome, false)) return "run alone"

  const stamps = new Map(checked)
  const later = outcome.reads.filter(([space, stamp]) => stamp < (stamps.get(space) ?? Number.POSITIVE_INFINITY))
  if (yield* checkReads(step.frame, later)) return Option.none()
  const isSameSession = step.frame.session !== undefined && step.frame.session === flight.step.frame.session
  return adopt(step, outcome, isSameSession ? "dedup" : "cache")
})
