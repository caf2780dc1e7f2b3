// A session: the reads that it remembers, how often each call was made, and what keeps it open.
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Semaphore from "effect/Semaphore"
import { defaults } from "../../values/limits.ts"
import type { Definition } from "../rules/definition.ts"
import { type Call, sessionKey } from "../rules/identity.ts"
import type { SessionOptions } from "../rules/options.ts"
import { isReusable, type Outcome } from "../rules/outcome.ts"
import type { Engine } from "./engine.ts"
import { Flights } from "./flights.ts"
import { Memories } from "./memories.ts"

export interface SessionStats {
  calls: number
  /** Calls that ran their tool. */
  live: number
  /** Calls that repeated an earlier one of this session, or were skipped for a receipt. */
  duplicates: number
  /** Calls that did not run their tool, for any reason. */
  avoided: number
  /** What the avoided calls took when they did run. */
  savedMs: number
}

export interface SessionSettings extends Pick<SessionOptions, "id" | "onDuplicate" | "exclude" | "maxRepeats"> {
  readonly wait?: number | undefined
  readonly isGuess?: true
}

const noStats = (): SessionStats => ({ calls: 0, live: 0, duplicates: 0, avoided: 0, savedMs: 0 })

export class Session {
  readonly id: string
  /** It has an id from the user, so its memory is kept in the store as well. */
  readonly isNamed: boolean
  readonly onDuplicate: NonNullable<SessionOptions["onDuplicate"]>
  readonly exclude: readonly string[]
  readonly maxRepeats: number | undefined
  readonly waitMs: number
  /** It is the scope of a read that a plan or an audit has started. */
  readonly isGuess: boolean
  /** It belongs to `Inbox`. A WeakMap there would keep this alive until a full collection. */
  inbox: object | undefined
  readonly #engine: Engine
  #memories = new Memories()
  #stats = noStats()
  #resetAt = 0
  #flights: Flights | undefined
  #byHand: Semaphore.Semaphore | undefined
  readonly #keptOpenBy: Array<Fiber.Fiber<unknown, unknown>> = []
  #isClosed = false
  #builds: Map<string, Definition> | undefined

  constructor(engine: Engine, settings: SessionSettings, fallbackId: string) {
    this.#engine = engine
    this.id = settings.id ?? fallbackId
    this.isNamed = settings.id !== undefined
    this.onDuplicate = settings.onDuplicate ?? "reuse"
    this.exclude = settings.exclude ?? []
    this.maxRepeats = settings.maxRepeats
    this.isGuess = settings.isGuess === true
    this.waitMs = settings.wait ?? defaults.wait
  }

  /** False for a second build of a layer's tool, whose calls this scope could not tell from those of the first. */
  admits(definition: Definition): boolean {
    if (!definition.isRebuilt || definition.partitioning) return true
    const builds = (this.#builds ??= new Map())
    if (!builds.has(definition.name)) builds.set(definition.name, definition)
    return builds.get(definition.name) === definition
  }

  get isClosed(): boolean {
    return this.#isClosed
  }

  get stats(): SessionStats {
    return { ...this.#stats }
  }

  /** What the store remembers of this session from before this time is ignored. */
  get resetAt(): number {
    return this.#resetAt
  }

  /** The reads under way that may not be shared with other scopes. */
  get flights(): Flights {
    return (this.#flights ??= new Flights())
  }

  /** The fibers of `waitUntil`. */
  get keptOpenBy(): ReadonlyArray<Fiber.Fiber<unknown, unknown>> {
    return this.#keptOpenBy
  }

  remembered({ key }: Call): Outcome | undefined {
    return this.#memories.find(key)?.outcome
  }

  remember({ key }: Call, outcome: Outcome): void {
    if (isReusable(outcome)) this.#memories.use(key, outcome).stamp = undefined
  }

  /** How often this call has been answered from memory. */
  timesAnswered(call: Call): number {
    if (this.isNamed) return this.#engine.timesAnswered.get(sessionKey(this.id, call)) ?? 0
    return this.#memories.find(call.key)?.timesAnswered ?? 0
  }

  countAnswer(call: Call): void {
    if (this.isNamed) this.#engine.timesAnswered.set(sessionKey(this.id, call), this.timesAnswered(call) + 1)
    else this.#memories.use(call.key).timesAnswered++
  }

  /** Counts a call towards `maxRepeats`, and is false past that. Reading again after a write to what was read is no repeat. */
  allows(call: Call): boolean {
    if (this.maxRepeats === undefined || call.isExcluded) return true
    const { writeLog } = this.#engine
    const memory = this.#memories.use(call.key)
    if (writeLog.touched(memory.cursor, call.namespace, memory.outcome?.reads ?? [])) memory.calls = 0
    memory.cursor = writeLog.cursor
    return memory.calls++ <= this.maxRepeats
  }

  /** The call has turned out to be no repeat, so its count starts again from `calls`. */
  restartCount({ key }: Call, calls: 0 | 1): void {
    if (this.maxRepeats !== undefined) this.#memories.use(key).calls = calls
  }

  /** `avoided` is the earlier outcome that answered the call, if one did. */
  count(avoided: Outcome | undefined, isDuplicate: boolean): void {
    const stats = this.#stats
    stats.calls++
    if (isDuplicate) stats.duplicates++
    if (avoided) stats.avoided++
    else stats.live++
    stats.savedMs += avoided?.ms ?? 0
  }

  /** The stamp that a call which the program makes itself was given by `check`. The first one stands until `record`. */
  stampByHand(call: Call, stamp?: number): number | undefined {
    return (this.#memories.use(call.key).stamp ??= stamp)
  }

  /** Keeps `check` and `record` in the order in which they were called. */
  inOrder<A, E>(work: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return Semaphore.withPermit((this.#byHand ??= Semaphore.makeUnsafe(1)), work)
  }

  /** Receipts stay, since forgetting one would repeat a side effect. */
  reset(): void {
    this.#memories = new Memories()
    this.#stats = noStats()
    this.#resetAt = this.#engine.clock.now()
  }

  keepOpen(fiber: Fiber.Fiber<unknown, unknown>): void {
    this.#keptOpenBy.push(fiber)
  }

  /** Ends when every fiber that keeps it open has, including those that are added meanwhile. It fails if one does. */
  drain(from = 0): Effect.Effect<void, unknown> {
    const fibers = this.#keptOpenBy.slice(from)
    if (fibers.length === 0) return Effect.void
    return Effect.flatMap(Fiber.joinAll(fibers), () => this.drain(from + fibers.length))
  }

  close(): void {
    this.#isClosed = true
  }
}
