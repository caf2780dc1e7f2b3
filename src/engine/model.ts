// The engine's nouns. They refer to each other, so they are declared together; the modules beside this one act on them.
// Those that are made for every call are written out field by field: `{ ...a, b }` takes microseconds on Node 20.
import type * as Deferred from "effect/Deferred"
import type * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import type * as Semaphore from "effect/Semaphore"
import type { StoreError } from "../store/database.ts"
import type { Claim, Store } from "../store/store.ts"
import type { Marks } from "../store/wire.ts"
import type { BoundedMap } from "../values/bounded.ts"
import type { TaskBusy } from "../values/errors.ts"
import type { Read } from "../values/spaces.ts"
import type { Definition, Kind } from "./definition.ts"
import type { Mode, SessionOptions } from "./options.ts"
import type { Registry } from "./registry.ts"
import type { Spend } from "./stats/usage.ts"
import type { Recordings } from "./tasks/recordings.ts"
import type { Leases } from "./writes/leases.ts"
import type { WriteLog } from "./writes/write-log.ts"

export interface Engine {
  /** The frame of a call outside any scope. */
  readonly root: Frame
  /** A digest, or empty. */
  readonly version: string
  /** Equal for two engines on one store. */
  readonly location: () => unknown
  readonly store: Store
  readonly registry: Registry
  readonly recordings: Recordings
  readonly leases: Leases
  readonly writeLog: WriteLog
  readonly flights: Map<string, Gate>
  readonly observers: Set<Observer>
  /** Commits that go on after their task's body has returned. */
  readonly closing: Set<Fiber.Fiber<unknown>>
  /** Says each thing once. */
  readonly warn: (topic: string, message: string) => void
  readonly warned: Set<string>
}

/** Called on the hot path, and must not throw. */
export interface Observer {
  /** A step's tool is about to run. */
  readonly onLive?: (step: Step) => void
  /** A step has its answer or its error, from whatever source. */
  readonly onStep?: (step: Step) => void
  /** `task.replay()` has handed out these results, with no step for any of them. */
  readonly onReplay?: (task: Task, steps: readonly Recorded[]) => void
  /** `session.check` has answered with an earlier outcome, or `session.record` was told of a call. Neither is a step. */
  readonly onByHand?: (call: Call, earlier: Outcome | undefined) => void
  readonly onRun?: (task: Task, summary: RunSummary) => void
  /** Writes what is buffered. */
  readonly flush?: Effect.Effect<void, StoreError>
}

export interface Frame {
  readonly engine: Engine
  readonly namespace: string
  readonly mode: Mode
  readonly session?: Session | undefined
  readonly task?: Task | undefined
  /** The running step that this is inside of. */
  readonly step?: Step | undefined
  /** The outermost `once` write that this is inside of. */
  readonly act?: string | undefined
}

/** Runs the user's function inside the given frame. Each API supplies its own. */
export type Body<A, E, R> = (frame: Frame) => Effect.Effect<A, E, R>

export type Source = "live" | "replay" | "cache" | "dedup" | "receipt" | "resumed" | "semantic"

/** The stored request that a semantic match served, and its cosine similarity. */
export interface Match {
  readonly text: string
  readonly score: number
}

/** A `once` write that a step holds. `act` is null if another task performed it. */
export type Act = readonly [receipt: string, tool: string, act: string | null]

/** A step's result and everything that decides whether it may be reused. Times are the database's, in milliseconds. */
export interface Outcome {
  /** The encoded result. Undefined if the tool threw or its result cannot be stored. */
  readonly text: string | undefined
  /** The same as a value, if it is plain JSON that has been kept for copying. It is never handed out. */
  parsed?: unknown
  /** When the tool started. */
  readonly at: number
  readonly ms: number
  readonly reads: readonly Read[]
  readonly writes?: readonly string[] | undefined
  /** Of the tools that it called. */
  readonly versions?: ReadonlyArray<readonly [lineage: string, version: string]> | undefined
  readonly acts?: readonly Act[] | undefined
  /** The earliest end of any `ttl` in it. */
  readonly until: number
  /** The same, counting the default of reads that have no `ttl`. */
  readonly cacheUntil: number
  /** When the oldest data in it was read. A task's `ttl` counts from here. */
  readonly oldest: number
  readonly status: "ok" | "failed" | "unfinished"
  /** Why it may not be reused. */
  readonly barred?: string | undefined
  /** What bars the steps around it too: a write that has to run again, or a failure. */
  readonly taint?: "write" | "failure" | undefined
  /** The text stays in this process. */
  readonly isPrivate?: true | undefined
  /** A digest to compare by, where there is no stored text. */
  readonly print?: string | undefined
  /** What it cost in money and model tokens, if anything. */
  readonly spend?: Spend | undefined
}

/** What a running step has taken on from `currentStep()` and from the steps inside it. */
export interface Inheritance {
  readonly reads: Map<string, number>
  readonly writes: Set<string>
  readonly versions: Map<string, string>
  readonly acts: Act[]
  until: number
  cacheUntil: number
  oldest: number
  barred?: string
  taint?: Outcome["taint"]
}

/** The steps directly inside one task or one step. */
export interface Level {
  readonly occurrences: Map<string, number>
  /** In the order in which they finished. */
  readonly finished: Step[]
  /** The latest one-off of each identity. */
  oneOffs?: Map<string, Step>
  unfinished: number
}

export interface Call {
  readonly frame: Frame
  readonly definition: Definition
  readonly args: readonly unknown[]
  /** A digest of namespace, tool, partition and arguments. */
  readonly id: string
  /** The id and the versions: what a result is kept under. */
  readonly key: string
  /** In canonical form. */
  readonly partition: string
  /** The canonical business key of a write that has one. */
  readonly business: string | undefined
}

export interface Step extends Call {
  /** Where a recording keeps it: its id and occurrence, within its parent. */
  readonly slot: string
  readonly occurrence: number
  readonly depth: number
  readonly level: Level | undefined
  /** How many of its level had finished when it was called, and when it finished. */
  readonly before: number
  rank: number
  readonly startedAt: number
  finishedAt: number
  /** A one-off without inputs. */
  readonly followsAll: boolean
  /** It ran at the same time as a one-off of the same name, so only their order tells them apart. */
  isTangled: boolean
  /** Masked, as JSON. */
  shownArgs: string | undefined
  reads: readonly string[]
  writes: readonly string[]
  stamp: number
  source: Source
  reason: string | undefined
  outcome: Outcome | undefined
  /** The row that answered it. */
  recorded: Recorded | undefined
  match?: Match
  /** A result that has no text, for the trace. */
  unstored: unknown
  isFinished: boolean
  /** It repeated an earlier call of its session. */
  isDuplicate: boolean
  /** `onDuplicate` turned it down, so it is no part of the trajectory. */
  isRefused: boolean
  inside: Level | undefined
  inherited: Inheritance | undefined
  write: Write | undefined
}

/** A write between its announcement and its marks. */
export interface Write {
  readonly holder: string
  readonly spaces: Set<string>
  /** Announcements of key spaces that were added while it ran. */
  readonly announcing: Array<Fiber.Fiber<unknown, StoreError>>
  readonly receipt?: Claim & { readonly id: string; readonly isLasting: boolean }
}

/** The equal calls that are under way in this engine, and the run that they may share. */
export interface Gate {
  users: number
  flight: Flight | undefined
}

export interface Flight {
  readonly step: Step
  /** Fails only with an error that is the tool's own. */
  readonly landed: Deferred.Deferred<Outcome | undefined, unknown>
}

export interface Memory {
  outcome: Outcome | undefined
  calls: number
  /** The write log's position at the last call. */
  cursor: number
  /** From `check`, for the `record` that follows it. */
  stamp?: number | undefined
}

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

export interface Session {
  readonly id: string
  /** It has an id from the user, so its memory is kept in the store as well. */
  readonly isShared: boolean
  readonly onDuplicate: NonNullable<SessionOptions["onDuplicate"]>
  readonly exclude: readonly string[]
  readonly maxRepeats: number | undefined
  readonly waitMs: number
  memory: BoundedMap<string, Memory>
  stats: SessionStats
  /** After a `reset()`, what the store remembers from before it is ignored. */
  resetAt: number
  /** Keeps `check` and `record` in the order in which they were called. */
  byHand?: Semaphore.Semaphore
  /** The task around a session of another mode. Its calls are not that task's steps, but its writes are that task's. */
  host?: Task | undefined
  readonly keptOpenBy: Array<Fiber.Fiber<unknown, unknown>>
  closed: boolean
}

/** One look at the marks, shared by the recorded steps that it covers. */
export interface Check {
  /** The task's count of live steps, the write log's position and this process's time, from before the look. */
  readonly epoch: number
  readonly cursor: number
  readonly at: number
  marks: Marks
  failed?: true
  pending?: Fiber.Fiber<void> | undefined
}

/** A step as a recording holds it. */
export interface Recorded extends Outcome {
  readonly slot: string
  readonly parent?: number | undefined
  readonly tool: string
  readonly kind: Kind
  readonly lineage?: string | undefined
  readonly version: string
  readonly source: Source
  readonly reason?: string | undefined
  readonly before: number
  readonly rank: number
  readonly isTangled?: true | undefined
  readonly isDuplicate?: true | undefined
  /** The key of its per-call entry. */
  readonly entry?: string | undefined
  /** When its run called it, from that run's start, and how long it waited for the answer. */
  readonly span?: readonly [startMs: number, elapsedMs: number] | undefined
  readonly args: string
  readonly position: number
}

export interface Recording {
  readonly id: number
  readonly tag: string
  isParsed: boolean
  readonly recordedAt: number
  readonly expiresAt: number
  /** Digests of the task's and the engine's version, with a comma between them. */
  readonly version: string
  /** No row is missing or damaged, and no step is barred. */
  readonly isWhole: boolean
  /** By position. A damaged row leaves a gap. */
  readonly steps: ReadonlyArray<Recorded | undefined>
  readonly bySlot: ReadonlyMap<string, Recorded>
}

/** How far a task's finished steps agree with a recording. */
export interface Agreement {
  readonly recording: Recording
  compared: number
  /** The first step that did not give its recorded result. */
  changed: Step | undefined
  /** Every recorded step of a lower rank has finished. */
  prefix: number
  readonly ahead: Set<number>
  isInOrder: boolean
}

export interface RunSummary {
  readonly outcome: "hit" | "partial" | "miss" | "failed"
  /** Whether the store holds this run's steps: it committed them, or replayed them whole. */
  readonly recorded: boolean
  readonly liveSteps: number
  readonly replayedSteps: number
  /** Why the first live step ran. */
  readonly why: string | undefined
  readonly durationMs: number
  readonly savedMs: number
}

export interface Task {
  readonly engine: Engine
  readonly namespace: string
  readonly key: string
  readonly id: string
  /** Names this run, and its lease. */
  readonly run: string
  readonly mode: Mode
  readonly ttl: number
  readonly version: string
  readonly session: Session
  /** The task around it, in any store or namespace. */
  readonly parent: Task | undefined
  readonly startedAt: number
  readonly level: Level
  /** In call order, nested ones included. */
  readonly steps: Step[]
  bytes: number
  /** It made more calls than a recording holds. */
  isOverfull: boolean
  recording: Recording | undefined
  /** By position in the recording: the last look that covered each step. */
  checks: Array<Check | undefined>
  /** The `once` writes that do not outdate the recording, as the store takes them. */
  excused?: string | undefined
  resumes: ReadonlyMap<string, Recorded> | undefined
  /** Why the whole recording cannot be replayed. */
  miss: string | undefined
  /** The write log's position when `miss` was decided. */
  cursor: number
  /** `unreachable`: the store was down, so this run neither replays nor records. */
  lease: "none" | "held" | "unreachable"
  acquiring: Fiber.Fiber<void, StoreError | TaskBusy> | undefined
  /** How many live steps have finished. */
  epoch: number
  agreement: Agreement | undefined
  /** Replayed steps that wait for those that finished before them, latest first. */
  readonly turns: Array<{ readonly rank: number; readonly resume: () => void }>
  /** `replay()` was called. */
  isKept: boolean
  /** From receipt to tool, for the `once` writes that this run asked for. */
  readonly receipts: Map<string, string>
  /** At any depth, in the order in which they finished. */
  readonly finished: Step[]
  /** One claim at a time, so that the steps before a write are stored before it runs. */
  claims: Semaphore.Semaphore | undefined
  /** Set when the recording is another task's. */
  match?: Match
  /** Runs if the task commits. */
  readonly afterCommit: Array<Effect.Effect<void>>
  readonly ended: Deferred.Deferred<RunSummary>
}
