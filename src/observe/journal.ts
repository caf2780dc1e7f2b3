// Writes the run log. Runs are buffered so that a replay does not wait for the log, and a crash may lose the last few
// seconds of them. A run that failed is stored at once.
import { clearTimeout, setTimeout } from "node:timers"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import { type Engine, errorOf, type Observer } from "../engine/index.ts"
import { SECOND } from "../values/limits.ts"
import { printable } from "../values/text.ts"
import { failureOf } from "./failure.ts"

const FLUSH_AFTER_MS = 2 * SECOND
const ROWS_PER_STATEMENT = 500
/** While the store is down, the oldest runs beyond this many are dropped. */
const MAX_ROWS = 50_000
/** While this many steps of failed runs wait to be stored, further runs are logged without theirs. */
const MAX_STEPS = 20_000

interface Row {
  readonly id: string
  readonly outcome: string
  readonly steps?: readonly object[] | undefined
  readonly [column: string]: unknown
}

export function runLog(engine: Engine): Observer {
  const { store } = engine
  let rows: Row[] = []
  let waitingSteps = 0
  let timer: NodeJS.Timeout | undefined
  const oneAtATime = Semaphore.makeUnsafe(1)

  const flush = Semaphore.withPermit(
    oneAtATime,
    Effect.gen(function* () {
      for (let left = rows.length; left > 0 && rows.length > 0; left -= ROWS_PER_STATEMENT) {
        const batch = rows.splice(0, ROWS_PER_STATEMENT)
        const putBack = Effect.sync(() => (rows = [...batch, ...rows].slice(-MAX_ROWS)))
        yield* Effect.onError(store.logRuns(batch), () => putBack)
        waitingSteps = rows.reduce((sum, { steps }) => sum + (steps?.length ?? 0), 0)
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
    afterFailure: Effect.ignore(flush),
    onRun: (run, { outcome, liveSteps, replayedSteps, why, durationMs, savedMs }, steps, exit) => {
      if (run.mode === "offline" || run.mode === "audit") return
      const error = errorOf(engine, exit)
      const failure = error === undefined ? undefined : failureOf(error, steps)
      const kept = waitingSteps < MAX_STEPS ? failure?.steps : undefined
      waitingSteps += kept?.length ?? 0
      rows.push({
        id: run.id,
        task: run.taskId,
        namespace: run.namespace,
        task_key: printable(run.key),
        key_parts: run.keyParts,
        outcome,
        live_steps: liveSteps,
        replayed_steps: replayedSteps,
        why: failure?.why ?? (why && printable(why)),
        error,
        failed_step: failure?.failed_step,
        failed_position: failure?.failed_position,
        steps: kept,
        duration_ms: Math.round(durationMs * 1000) / 1000,
        saved_ms: Math.round(savedMs * 1000) / 1000,
        started_at: Math.round(store.now() - durationMs),
      })
      if (rows.length === ROWS_PER_STATEMENT) flushInBackground()
      else timer ??= setTimeout(flushInBackground, FLUSH_AFTER_MS).unref()
    },
  }
}
