// Retention. Every engine that does work also sweeps: in the background while it lives, and on its way out if it is
// too short-lived for that. The store remembers the last sweep, so a whole fleet does about one an hour.
import { performance } from "node:perf_hooks"
import { clearTimeout, setTimeout } from "node:timers"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import { type Engine, type Mode, type Observer, pollDelay } from "../engine/index.ts"
import type { StoreError } from "../store/database.ts"
import { type BatchRequest, type Pruned, pruneBatch, vacuum } from "../store/pruning.ts"
import { type DurationInput, toMillisOr } from "../values/duration.ts"
import { defaults, HOUR, MINUTE, SECOND } from "../values/limits.ts"
import { checkOptions } from "../values/options.ts"

export type { Pruned }

export interface PruneOptions {
  /** In place of the store's retention, for this call alone. Live results and receipts are kept whatever it is. */
  readonly olderThan?: DurationInput | undefined
}

const SWEEP_EVERY_MS = HOUR
const ASK_EVERY_MS = 10 * MINUTE
/** Before the first sweep, and between the parts of a long one. */
const PAUSE_MS = 2 * SECOND
const BATCH = { first: 250, most: 4000, ms: 50 }

/** How long a sweep may delay an exit: 200 ms, plus about 4 s for each day since a sweep last finished. */
const allowance = (sinceMs: number): number => Math.min(200 + sinceMs / 20_000, 30 * SECOND)

/** Runs batches, each sized to take about `BATCH.ms`, for as long as there is work and `mayGoOn`. */
const sweep = Effect.fnUntraced(function* (
  engine: Engine,
  request: Pick<BatchRequest, "olderThan" | "every">,
  mayGoOn: (spentMs: number, sinceMs: number) => boolean,
) {
  const { database } = engine.store
  const settings = { ...request, retention: engine.retention, fallback: defaults.retention }
  const total: Partial<Pruned> = {}
  const began = performance.now()
  for (let size = BATCH.first; ; ) {
    const sent = performance.now()
    const batch = yield* pruneBatch(database, { ...settings, size })
    const now = performance.now()
    if (batch === "busy" && request.every === undefined) {
      yield* pollDelay(now - began)
      continue
    }
    if (typeof batch === "string") return { total, isDone: true }
    for (const [kind, rows] of Object.entries(batch.pruned) as Array<[keyof Pruned, number]>)
      total[kind] = (total[kind] ?? 0) + rows
    if (!batch.more) yield* vacuum(database)
    if (!batch.more || !mayGoOn(now - began, batch.since ?? 0)) return { total, isDone: !batch.more }
    size = now - sent < BATCH.ms ? Math.min(2 * size, BATCH.most) : Math.max(size >> 1, BATCH.first)
  }
})

const known = new Set(["olderThan"])

/** Removes everything that is past retention now, in every namespace. It is eager: it throws on bad input. */
export function prune(engine: Engine, options: PruneOptions = {}): Effect.Effect<Pruned, StoreError> {
  checkOptions(options, "prune()", known)
  const olderThan = toMillisOr(options.olderThan, "olderThan", undefined)
  return Effect.map(
    sweep(engine, { olderThan }, () => true),
    ({ total }) => total as Pruned,
  )
}

export function upkeep(engine: Engine): Observer {
  const oneAtATime = Semaphore.makeUnsafe(1)
  /** Set while a sweep is planned. An engine that is idle, or only inspects or replays offline, prunes nothing. */
  let timer: NodeJS.Timeout | undefined
  let nextAt = 0

  const plan = (): void => {
    const inBackground = () => Effect.runFork(sweepIfDue((spentMs) => spentMs < allowance(0), true))
    timer ??= setTimeout(inBackground, Math.max(PAUSE_MS, nextAt - performance.now())).unref()
  }

  const notice = ({ mode }: { mode: Mode }): void => {
    if (!timer && mode !== "offline") plan()
  }

  const sweepIfDue = (mayGoOn: Parameters<typeof sweep>[2], isTimer: boolean) =>
    Effect.gen(function* () {
      if (!timer) return
      clearTimeout(timer)
      timer = undefined
      if (!isTimer && performance.now() < nextAt) return
      // A failure is not the caller's concern: the work stays, and the next sweep finds it.
      const swept = yield* Effect.orElseSucceed(sweep(engine, { every: SWEEP_EVERY_MS }, mayGoOn), () => undefined)
      nextAt = performance.now() + (swept?.isDone === false ? PAUSE_MS : ASK_EVERY_MS)
      if (isTimer && swept?.isDone === false) {
        nextAt = 0
        plan()
      }
    }).pipe(Semaphore.withPermit(oneAtATime))

  return {
    onStep: ({ call }) => notice(call),
    onRun: notice,
    flush: sweepIfDue((spentMs, sinceMs) => spentMs < allowance(sinceMs), false),
  }
}
