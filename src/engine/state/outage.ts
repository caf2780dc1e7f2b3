// Going on without the store. Only an outage is survived: a wrong URL or schema is the caller's to fix.
import * as Effect from "effect/Effect"
import type { StoreError } from "../../store/database.ts"
import type { Warnings } from "../../values/warnings.ts"

/** The topic of the warning, which is given once for each outage. */
const OUTAGE = "outage"

export const orElseInOutage = <A, B>(
  engine: Warnings,
  work: Effect.Effect<A, StoreError>,
  fallback: B,
): Effect.Effect<A | B, StoreError> =>
  Effect.matchEffect(work, {
    onSuccess: (value): Effect.Effect<A | B, StoreError> => {
      engine.warned.delete(OUTAGE)
      return Effect.succeed(value)
    },
    onFailure: (error): Effect.Effect<A | B, StoreError> => {
      if (error._tag !== "StoreUnavailable") return Effect.fail(error)
      engine.warn(OUTAGE, `The store is unavailable (${error.reason}). Reads and tasks run live until it is back.`)
      return Effect.succeed(fallback)
    },
  })
