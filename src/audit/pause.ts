// Waiting in real time, since under a test clock `Effect.sleep` would never end.
import { setTimeout } from "node:timers/promises"
import * as Effect from "effect/Effect"

/** With `ref` false, it does not keep the process alive. */
export const pause = (ms: number, ref = true): Effect.Effect<void> =>
  Effect.promise((signal) => setTimeout(ms, undefined, { signal, ref }))
