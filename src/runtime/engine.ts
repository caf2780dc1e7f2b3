// Puts an engine together with its store and its observers, and closes it.
// It opens its store on first use, and again if it is used after it was closed.
import { channel } from "node:diagnostics_channel"
import { setImmediate } from "node:timers"
import * as DateTime from "effect/DateTime"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { Audits } from "../audit/audits.ts"
import { ClockService, type Engine, fields, makeEngine, partitioningOf, type TaskFrame } from "../engine/index.ts"
import { runLog } from "../observe/journal.ts"
import { tracing } from "../observe/spans.ts"
import { counters } from "../savings/counters.ts"
import { tokenEstimate } from "../savings/options.ts"
import { attempt, Database, type StoreError } from "../store/database.ts"
import type { Driver } from "../store/driver.ts"
import { locate, openDriver } from "../store/location.ts"
import { StoreService } from "../store/store.ts"
import { provideDateTime } from "../values/effect-values.ts"
import type { InvalidInput } from "../values/errors.ts"
import { defaults } from "../values/limits.ts"
import { warnings } from "../values/warnings.ts"
import { writesOff } from "../values/writes-off.ts"
import { decodeEngineOptions, type EngineOptions } from "./options.ts"
import { upkeep } from "./retention.ts"

provideDateTime(DateTime)

/** Engines whose store is open. A program that ends by running out of work closes them on its way out. */
const open = new Set<Engine>()
const closeAll = () => open.forEach((engine) => Effect.runFork(closeEngine(engine)))

const assemble = Effect.fnUntraced(function* (given: EngineOptions, driver: (() => Promise<Driver>) | undefined) {
  const options = yield* Effect.fromResult(decodeEngineOptions(given))
  const estimate = yield* Effect.fromResult(fields.checked(() => tokenEstimate(given.stats)))
  const { timeout: timeoutMs = defaults.timeout, lease = defaults.lease, connections = 10, migrate = true } = options
  const database = new Database({
    open: driver ?? (async () => openDriver(locate(options), { timeoutMs, connections })),
    migrate,
    onOpen: () => {
      if (open.size === 0) process.on("beforeExit", closeAll)
      open.add(engine)
    },
  })
  const services = Layer.provideMerge(ClockService.layer, StoreService.layer(database, lease))
  const engine: Engine = yield* makeEngine({
    namespace: options.namespace ?? "default",
    mode: writesOff.isAudit ? "audit" : (options.mode ?? "auto"),
    partitioning: partitioningOf(options.partition),
    version: options.version ?? "",
    retention: options.retention,
    location: () => driver ?? JSON.stringify(locate(options)),
    // Loaded on first use, so that a program without plans starts no slower.
    readAhead: (frame: TaskFrame, concurrency) =>
      Effect.flatMap(
        Effect.promise(() => import("../planner/reader.ts")),
        ({ readAhead }) => readAhead(frame, concurrency),
      ),
    ...warnings(options.onWarning),
  }).pipe(Effect.provide(services, { local: true }))
  const audits = (engine.auditor = new Audits(options.audit ?? 0))
  // It is flushed first, since the checks that it waits for add to the counts.
  engine.observers.add({ flush: audits.flush })
  for (const observer of [runLog(engine), tracing, counters(engine, estimate), upkeep(engine)])
    engine.observers.add(observer)
  // `reprise run` watches the engines that a job makes.
  channel("reprise:engine").publish(engine)
  return engine
})

/** An engine that is flushed and closed with its scope. Only its options can keep it from being made. */
export const scopedEngine = (options: EngineOptions): Effect.Effect<Engine, InvalidInput, Scope.Scope> =>
  Effect.acquireRelease(assemble(options, undefined) as Effect.Effect<Engine, InvalidInput>, closeEngine)

/** For an edge that closes the engine itself. It throws on bad options. `driver` stands in for the store that they name. */
export const openEngine = (options: EngineOptions, driver?: () => Promise<Driver>): Engine =>
  Effect.runSync(assemble(options, driver))

/** Lets a scope whose last `waitUntil` has only just settled begin its commit. */
const nextTurn = Effect.callback<void>((resume) => void setImmediate(() => resume(Effect.void)))

/** Stores everything that is buffered, waiting to be sent again, or being committed. */
export const flushEngine = Effect.fnUntraced(function* (engine: Engine): Effect.fn.Return<void, StoreError> {
  yield* nextTurn
  yield* Fiber.awaitAll([...engine.closing])
  yield* engine.store.repay
  for (const observer of engine.observers) if (observer.flush) yield* observer.flush
})

export const closeEngine = Effect.fnUntraced(function* (engine: Engine): Effect.fn.Return<void> {
  const { database } = engine.store
  yield* Effect.ignore(flushEngine(engine))
  if (database.owes)
    engine.warn(
      "owed",
      "Closing while the store is unavailable: some invalidations or receipts could not be stored yet.",
    )
  open.delete(engine)
  if (open.size === 0) process.off("beforeExit", closeAll)
  yield* Effect.ignore(attempt(() => database.close()))
})
