// The calls that are under way, so that equal ones can share one run. Such a run is a *flight*, and it *lands* when it ends.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Read } from "../../values/spaces.ts"
import type { Outcome } from "../rules/outcome.ts"
import type { Step } from "./step.ts"

/** A call that runs its tool, and that equal calls may wait for. */
export interface Flight {
  readonly step: Step
  /** Its declared key spaces, stamped when it started. */
  readonly reads: readonly Read[]
  /** Its session, to be compared only. */
  readonly session: object | undefined
  /** Undefined if there is nothing to share. It fails only with an error that any caller would have got. */
  readonly landed: Deferred.Deferred<Outcome | undefined, unknown>
}

/** What the equal calls that are under way have in common. */
export interface Waiting {
  callers: number
  flight: Flight | undefined
}

export class Flights {
  readonly #byKey = new Map<string, Waiting>()

  /**
   * A flight is remembered while any equal call is under way, so one that starts and lands during our look-up is not
   * missed. One that had landed before we came is passed as `old`, since its error must not be handed on.
   */
  among<A, E, R>(
    key: string,
    use: (waiting: Waiting, old: Flight | undefined) => Effect.Effect<A, E, R>,
  ): Effect.Effect<A, E, R> {
    return Effect.suspend(() => {
      const waiting = this.#byKey.get(key) ?? { callers: 0, flight: undefined }
      if (waiting.callers++ === 0) this.#byKey.set(key, waiting)
      const old = waiting.flight && Deferred.isDoneUnsafe(waiting.flight.landed) ? waiting.flight : undefined
      return Effect.onExitPrimitive(use(waiting, old), (): undefined => {
        if (--waiting.callers === 0) this.#byKey.delete(key)
      })
    })
  }

  /** Lets those who wait for this step go their own way, because its result is a stream that only its caller reads. */
  abandon(step: Step): void {
    const flight = this.#byKey.get(step.call.key)?.flight
    if (flight?.step === step) Deferred.doneUnsafe(flight.landed, Exit.succeed(undefined))
  }
}
