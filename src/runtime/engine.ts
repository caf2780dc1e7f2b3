// Making an engine, and putting it to rest. It opens its store on first use, and again if it is used after `close`.
import { channel } from "node:diagnostics_channel"
import { setImmediate } from "node:timers"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import {
  checkMode,
  type Engine,
  type EngineOptions,
  Recordings,
  Registry,
  versionOf,
  WriteLog,
} from "../engine/index.ts"
import { runLog } from "../observe/journal.ts"
import { tracing } from "../observe/spans.ts"
import { counters } from "../savings/counters.ts"
import { tokenEstimate } from "../savings/options.ts"
import { attempt, Database, type StoreError } from "../store/database.ts"
import type { Driver } from "../store/driver.ts"
import { locate, openDriver } from "../store/location.ts"
import { makeStore } from "../store/store.ts"
import { toMillisOr } from "../values/duration.ts"
import { InvalidInput } from "../values/errors.ts"
import { defaults, HOUR } from "../values/limits.ts"
import { checkName, checkOptions } from "../values/text.ts"
import { warnings } from "../values/warnings.ts"
import { upkeep } from "./retention.ts"

const known = new Set([
  "databaseUrl",
  "dataDir",
  "namespace",
  "version",
  "mode",
  "migrate",
  "timeout",
  "lease",
  "connections",
  "onWarning",
  "retention",
  "stats",
])

/** Engines whose store is open. A program that ends by running out of work closes them on its way out. */
const open = new Set<Engine>()
const closeAll = () => open.forEach((engine) => Effect.runFork(closeEngine(engine)))

function period(input: unknown, field: string, fallback: number): number {
  const ms = toMillisOr(input, field, fallback)
  if (ms < 10 || ms > 24 * HOUR) throw new InvalidInput(field, "must be between 10 milliseconds and a day.")
  return ms
}

/** `driver` stands in for the store that the options name. */
export function makeEngine(options: EngineOptions, driver?: () => Promise<Driver>): Engine {
  checkOptions(options, "createEngine", known)
  const { namespace = "default", mode = "auto", migrate = true, connections = 10 } = options
  if (!Number.isInteger(connections) || connections < 1)
    throw new InvalidInput("connections", "must be a whole number, 1 or more.")
  const timeoutMs = period(options.timeout, "timeout", defaults.timeout)

  const database = new Database({
    open: driver ?? (async () => openDriver(locate(options), { timeoutMs, connections })),
    migrate,
    onOpen: () => {
      if (open.size === 0) process.on("beforeExit", closeAll)
      open.add(engine)
    },
  })
  const store = makeStore(database, period(options.lease, "lease", defaults.lease))
  const root = { namespace: checkName(namespace, "namespace"), mode: checkMode(mode) }
  const engine: Engine = {
    root: root as Engine["root"],
    version: versionOf(options.version, "version of the engine") ?? "",
    location: () => driver ?? JSON.stringify(locate(options)),
    store,
    registry: new Registry(),
    recordings: new Recordings(),
    writeLog: new WriteLog(),
    flights: new Map(),
    observers: new Set([runLog(store), tracing]),
    closing: new Set(),
    ...warnings(options.onWarning),
  }
  Object.assign(root, { engine })
  engine.observers.add(counters(engine, tokenEstimate(options.stats)))
  engine.observers.add(upkeep(engine, options))
  // `reprise run` watches the engines that a job makes.
  channel("reprise:engine").publish(engine)
  return engine
}

/** Lets a scope whose last `waitUntil` has only just settled begin its commit. */
const nextTurn = Effect.callback<void>((resume) => void setImmediate(() => resume(Effect.void)))

/** Stores everything that is buffered, owed or being committed. */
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
