// A session, and a run of a task.
import { performance } from "node:perf_hooks"
import * as Deferred from "effect/Deferred"
import type * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import type * as Semaphore from "effect/Semaphore"
import type { StoreError } from "../../store/database.ts"
import type { Marks } from "../../store/wire.ts"
import type { BoundedMap } from "../../values/bounded.ts"
import type { TaskBusy } from "../../values/errors.ts"
import type { Mode, SessionOptions } from "../options.ts"
import type { Engine } from "./engine.ts"
import type { Match, Outcome, Recorded, Recording } from "./outcome.ts"
import type { Step } from "./step.ts"
import { Level } from "./step.ts"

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

/** The stored top-level one-offs of a task. */
export interface Twins {
  readonly recording: Recording | undefined
  /** The failed attempt ran steps at the same time. */
  readonly areParallel: boolean
  /** By id, and by id and branch. */
  readonly counts: Map<string, number>
  /** By the same keys: the occurrences that succeeded, last first. */
  readonly waiting: Map<string, number[]>
  /** Slots that were taken ahead of the task's count of occurrences. */
  readonly taken: Set<string>
  /** By id: where the search for an occurrence that no branch had goes on. */
  readonly spare: Map<string, number>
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

type Identity = Pick<
  Task,
  "engine" | "namespace" | "key" | "id" | "run" | "mode" | "ttl" | "version" | "session" | "parent" | "within"
>

export class Task {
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
  /** The running step that it is inside of. */
  readonly within: Step | undefined
  readonly startedAt = performance.now()
  readonly level = new Level()
  /** In call order, nested ones included. */
  readonly steps: Step[] = []
  bytes = 0
  /** It made more calls than a recording holds. */
  isOverfull = false
  recording: Recording | undefined
  /** By position in the recording: the last look that covered each step. */
  checks: Array<Check | undefined> = []
  /** The `once` writes that do not outdate the recording, as the store takes them. */
  excused: string | undefined
  resumes: ReadonlyMap<string, Recorded> | undefined
  /** Why the whole recording cannot be replayed. */
  miss: string | undefined
  /** The write log's position when `miss` was decided. */
  cursor = 0
  /** `unreachable`: the store was down, so this run neither replays nor records. */
  lease: "none" | "held" | "unreachable" = "none"
  acquiring: Fiber.Fiber<void, StoreError | TaskBusy> | undefined
  /** How many live steps have finished. */
  epoch = 0
  agreement: Agreement | undefined
  twins: Twins | undefined
  /** In this process's time: until when one-offs wait for steps that other branches have yet to call. */
  patience: number | undefined
  /** A step that ran again though nothing that it depends on need have changed. It may word a write anew. */
  rerun: string | undefined
  /** One-offs that were handed a failed attempt's result, which may have been for another item. */
  readonly misplaced: Step[] = []
  /** Replayed steps that wait for those that finished before them, latest first. */
  readonly turns: Array<{ readonly rank: number; readonly resume: () => void }> = []
  /** `replay()` was called. */
  isKept = false
  /** From receipt to tool, for the `once` writes that this run asked for. */
  readonly receipts = new Map<string, string>()
  /** At any depth, in the order in which they finished. */
  readonly finished: Step[] = []
  /** One claim at a time, so that the steps before a write are stored before it runs. */
  claims: Semaphore.Semaphore | undefined
  /** Set when the recording is another task's. */
  match: Match | undefined
  /** Runs if the task commits. */
  readonly afterCommit: Array<Effect.Effect<void>> = []
  readonly ended = Deferred.makeUnsafe<RunSummary>()

  constructor({ engine, namespace, key, id, run, mode, ttl, version, session, parent, within }: Identity) {
    this.engine = engine
    this.namespace = namespace
    this.key = key
    this.id = id
    this.run = run
    this.mode = mode
    this.ttl = ttl
    this.version = version
    this.session = session
    this.parent = parent
    this.within = within
  }
}
