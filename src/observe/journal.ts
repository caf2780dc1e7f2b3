// The run log, buffered so that a replay pays nothing for it. A crash may lose its last few seconds.
import { clearTimeout, setTimeout } from "node:timers"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import type { Observer } from "../engine/index.ts"
import type { Store } from "../store/store.ts"
import { SECOND } from "../values/limits.ts"
import { printable } from "../values/text.ts"

const FLUSH_AFTER_MS = 2 * SECOND
const ROWS_PER_STATEMENT = 500
/** While the store is down, the oldest runs beyond this many are dropped. */
const MAX_ROWS = 50_000

export function runLog(store: Store): Observer {
  let rows: object[] = []
  let timer: NodeJS.Timeout | undefined
  const oneAtATime = Semaphore.makeUnsafe(1)

  const flush = Semaphore.withPermit(
    oneAtATime,
    Effect.gen(function* () {
      for (let left = rows.length; left > 0 && rows.length > 0; left -= ROWS_PER_STATEMENT) {
        const batch = rows.splice(0, ROWS_PER_STATEMENT)
        const putBack = Effect.sync(() => (rows = [...batch, ...rows].slice(-MAX_ROWS)))
        yield* Effect.onError(store.logRuns(batch), () => putBack)
      }
    }),
  )

  const flushInBackground = () => {
    clearTimeout(timer)
    timer = undefined
    Effect.runFork(Effect.ignore(flush))
  }

  return {
    flush,
    onRun: (run, { outcome, liveSteps, replayedSteps, why, durationMs, savedMs }) => {
      if (run.mode === "offline") return
      rows.push({
        id: run.id,
        task: run.taskId,
        namespace: run.namespace,
        task_key: printable(run.key),
        outcome,
        live_steps: liveSteps,
        replayed_steps: replayedSteps,
        why: why && printable(why),
        duration_ms: Math.round(durationMs * 1000) / 1000,
        saved_ms: Math.round(savedMs * 1000) / 1000,
        started_at: Math.round(store.now() - durationMs),
      })
      if (rows.length === ROWS_PER_STATEMENT) flushInBackground()
      else timer ??= setTimeout(flushInBackground, FLUSH_AFTER_MS).unref()
    },
  }
}
