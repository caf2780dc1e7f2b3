// `reprise/testing`: an engine in memory that stands in for the default one, with a clock that a test can move.

import { existsSync } from "node:fs"
import { fileURLToPath } from "node:url"
import type { Engine as Core } from "../engine/index.ts"
import { type Engine, promiseApi, replaceDefault } from "../promise/engine.ts"
import { openEngine } from "../runtime/engine.ts"
import type { EngineOptions } from "../runtime/options.ts"
import { workersOf } from "../schedule/workers.ts"
import { type DurationInput, toMillis } from "../values/duration.ts"
import { InvalidInput } from "../values/errors.ts"
import { FOREVER } from "../values/limits.ts"
import { Clock } from "./clock.ts"
import type { MemoryDatabase } from "./memory.ts"
import { Pseudonyms, type Scrub } from "./pseudonyms.ts"
import { record } from "./recorder.ts"
import { openStore } from "./store.ts"

export interface TestEngineOptions extends Omit<EngineOptions, "databaseUrl" | "dataDir" | "migrate"> {
  /** A file made by `record` or by `reprise export`, which the engine starts with. */
  readonly fixture?: string | URL | undefined
  /** If the fixture is missing, the tools run live and `close` writes it. If it is there, the mode is "offline". */
  readonly record?: boolean | undefined
  /** What `record` replaces by stand-ins, besides e-mail addresses and secrets. `false` replaces nothing. */
  readonly scrub?: Scrub | false | undefined
  /** Where the engine's clock starts. Default: the real time. */
  readonly now?: Date | string | undefined
}

export interface TestEngine extends Engine {
  /** Moves the engine's clock, and runs the slots of its schedules on the way. `Date` is left as it is. */
  readonly advance: (duration: DurationInput) => Promise<void>
  readonly now: () => Date
  /** Runs SQL on the engine's database: the views, or a job's own tables. Without `params`, several statements may be given. */
  readonly sql: <Row = Record<string, unknown>>(text: string, params?: readonly unknown[]) => Promise<Row[]>
  /** Stops its schedules, writes a fixture that it was recording, drops its data and puts the earlier default engine back. */
  readonly close: () => Promise<void>
}

/** The test engines that are open, oldest first, and the default engine from before them. They may close in any order. */
const standIns: Core[] = []
let original: Core | undefined

function standIn(core: Core): () => void {
  const previous = replaceDefault(core)
  if (standIns.push(core) === 1) original = previous
  return () => {
    standIns.splice(standIns.indexOf(core), 1)
    replaceDefault(standIns.at(-1) ?? original)
  }
}

function checkFixture(fixture: string | URL | undefined, mayBeMissing: boolean): string {
  const path = fixture instanceof URL ? fileURLToPath(fixture) : fixture
  if (typeof path === "string" && (mayBeMissing || existsSync(path))) return path
  throw new InvalidInput(
    "fixture",
    `is ${JSON.stringify(path)}, which is not a file. Make one with \`record: true\` or \`reprise export\`.`,
  )
}

function checkStart(now: Date | string): number {
  const start = new Date(now).getTime()
  if (start >= 0 && start < FOREVER) return start
  throw new InvalidInput("now", `must be a Date or a time such as "2027-01-04T07:00:00Z".`)
}

/** Usable at once. Awaiting it also waits until the database has started and the fixture is loaded. */
export function testEngine(options: TestEngineOptions = {}): TestEngine & PromiseLike<TestEngine> {
  const { fixture, now, record: mayRecord, scrub = [], ...engineOptions } = options
  for (const name of ["databaseUrl", "dataDir", "migrate"])
    if (name in options) throw new InvalidInput(name, "is not an option of testEngine, whose store is in memory.")
  const file = fixture === undefined && !mayRecord ? undefined : checkFixture(fixture, mayRecord === true)
  const missing = file !== undefined && !existsSync(file) ? file : undefined
  const pseudonyms = scrub === false ? undefined : new Pseudonyms(scrub)
  // In CI, `record: !process.env.CI` is false. The tools must not run live there, so that means offline too.
  const mode = missing ? "auto" : (options.mode ?? (mayRecord === undefined ? undefined : "offline"))
  const clock = new Clock(now === undefined ? undefined : checkStart(now))

  let isClosed = false
  const store = (): Promise<MemoryDatabase> =>
    isClosed ? Promise.reject(new InvalidInput("This test engine", "is closed. Make another.")) : opening
  // Nothing is pruned, because a fixture would sooner or later be older than any retention.
  const core = openEngine({ retention: "forever", ...engineOptions, mode }, async () => (await store()).driver)
  core.store.now = clock.now
  const opening = openStore(clock, missing ? undefined : file)
  const save = missing === undefined ? undefined : record(core, missing, pseudonyms)
  opening.catch(() => {})
  const api = promiseApi(() => core)
  const stepDown = standIn(core)

  let closing: Promise<void> | undefined
  async function shutDown(): Promise<void> {
    // A job that is still running must not fall through to the real store.
    const workers = [...workersOf(core)]
    if (workers.length > 0) await Promise.all(workers.map((worker) => worker.stop()))
    stepDown()
    try {
      if (save) await api.flush().then(save)
    } finally {
      await api.close()
      isClosed = true
      await (await opening.catch(() => undefined))?.release()
    }
  }
  const close = () => (closing ??= shutDown())

  const engine: TestEngine = {
    ...api,
    advance: async (duration) => {
      const ms = toMillis(duration, "advance(duration)")
      if (clock.now() + ms >= FOREVER) throw new InvalidInput("advance(duration)", "would pass the year 9999.")
      await clock.advance(core, ms)
    },
    now: () => new Date(clock.now()),
    sql: async <Row>(text: string, params?: readonly unknown[]) => (await (await store()).query(text, params)) as Row[],
    close,
    [Symbol.asyncDispose]: close,
  }
  const started = async () => {
    await opening.catch((error: unknown) => close().then(() => Promise.reject(error)))
    return engine
  }
  // oxlint-disable-next-line unicorn/no-thenable
  return { ...engine, then: (resolve, reject) => started().then(resolve, reject) }
}
