// Waiting for what someone else holds. Nothing rests on a notification, so waiters ask again.
import { clearTimeout, setTimeout } from "node:timers"
import * as Effect from "effect/Effect"

const FIRST_POLL_MS = 5
const LAST_POLL_MS = 200

/** A tenth of the wait so far, within bounds. */
export const pollDelay = (waitedMs: number): Effect.Effect<void> =>
  Effect.callback((resume) => {
    const ms = Math.min(LAST_POLL_MS, Math.max(FIRST_POLL_MS, waitedMs / 10)) * (0.75 + Math.random() / 2)
    // Not Effect.sleep: under a test clock the wait would never end.
    const timer = setTimeout(() => resume(Effect.void), ms)
    return Effect.sync(() => clearTimeout(timer))
  })
