// The options that users write, shared by the Promise API and the Effect API.
import type * as Schema from "effect/Schema"
import type { DurationInput } from "../../values/duration.ts"
import type { Duplicate } from "../../values/errors.ts"
import type { Matcher } from "../../values/matcher.ts"

export type Mode = "auto" | "refresh" | "off" | "offline" | "audit"

export type KeySpaces<Args extends readonly unknown[]> = readonly string[] | ((...args: Args) => readonly string[])

/** Data, `"shared"`, or a function that is called on every call, for a method with its instance. */
export type Partition<This> =
  string | number | bigint | readonly unknown[] | Record<string, unknown> | ((instance: This) => unknown)

export type Output = Schema.Codec<unknown, unknown>

interface CommonOptions<Args extends readonly unknown[], Result, This> {
  readonly name: string
  /** Part of a stored result's identity. Default: a digest of the files that define it, and of the files that they import. */
  readonly version?: string | number | undefined
  /** What changes the answer besides the arguments. Without it, a read in a task or a session is not shared with others. */
  readonly partition?: Partition<This> | undefined
  /** What identifies a call. Default: all of its arguments. */
  readonly key?: ((...args: Args) => unknown) | undefined
  /** Whether a result may be reused: false for a failure that is returned and not thrown. A stream's chunks are asked one by one. */
  readonly cacheIf?: ((result: Result extends AsyncIterable<infer Chunk> ? Chunk : Result) => boolean) | undefined
  /** Records a stream that is read to its end, and replays it chunk by chunk. Without it, a stream is always live. */
  readonly stream?: boolean | undefined
  /** Stores and revives results that are not plain data, such as class instances. */
  readonly output?: Output | undefined
  /** Money per live call, for the savings. */
  readonly cost?: number | undefined
  /** More argument fields to mask before they are stored: names at any depth, or positions. */
  readonly redact?: ReadonlyArray<string | number> | undefined
  /** False keeps the result out of the database. */
  readonly store?: boolean | undefined
  /** The key spaces that it reads. Left out: everything for a read, none for a pure tool. */
  readonly reads?: KeySpaces<Args> | undefined
  /** The key spaces that a write changes. Left out: everything. */
  readonly writes?: KeySpaces<Args> | undefined
}

export interface ReadOptions<Args extends readonly unknown[], Result, This = unknown>
  extends CommonOptions<Args, Result, This> {
  readonly kind: "pure" | "read"
  /** How long a result may be reused. `0` is always live. */
  readonly ttl?: DurationInput | undefined
  /** From `reprise/semantic`: serves the result of the same request in other words. */
  readonly semantic?: Matcher | undefined
  /** The share of its hits, from 0 to 1, that is run again in the background and compared. Default: the engine's. */
  readonly audit?: number | undefined
}

export interface WriteOptions<Args extends readonly unknown[], Result, This = unknown>
  extends CommonOptions<Args, Result, This> {
  readonly kind: "write"
  /** When an identical write is a repeat and is skipped: never, in one session, in one task, or under a business key. */
  readonly once: false | "session" | "task" | ((...args: Args) => unknown)
  /** The service honours `currentStep().idempotencyKey`, so a try with an unknown outcome may be made again. */
  readonly idempotent?: boolean | undefined
  /** All of its effect lies in the transaction around it, so it may run again if that is rolled back. */
  readonly transactional?: boolean | undefined
  /** True for an error (or a result that `cacheIf` refused) which proves that nothing happened. */
  readonly retryIf?: ((error: unknown) => boolean) | undefined
  /** How long a receipt is kept. Default: 30 days. */
  readonly receiptTtl?: DurationInput | undefined
}

export type ToolOptions<Args extends readonly unknown[], Result, This = unknown> =
  ReadOptions<Args, Result, This> | WriteOptions<Args, Result, This>

export interface StepOptions<Result = unknown>
  extends Pick<
    CommonOptions<[], Result, never>,
    "version" | "cacheIf" | "stream" | "output" | "cost" | "redact" | "store"
  > {
  /** What the step depends on. Left out: every step that finished before it, and its name may be used only once. */
  readonly inputs?: unknown
  readonly ttl?: DurationInput | undefined
}

interface ScopeOptions {
  readonly namespace?: string | undefined
  /** What a repeated call gets. A callback is told of it, and refuses it by throwing. */
  readonly onDuplicate?: "reuse" | "throw" | ((duplicate: Duplicate) => unknown) | undefined
  /** Names of tools that are meant to be repeated. Reads among them always run live. */
  readonly exclude?: readonly string[] | undefined
  /** How often one call may be repeated before it fails with `TooManyRepeats`. */
  readonly maxRepeats?: number | undefined
  readonly mode?: Mode | undefined
  /** How long to wait for another run of the same task or `once` write. Default: 10 minutes. */
  readonly wait?: DurationInput | undefined
}

export interface SessionOptions extends ScopeOptions {
  /** Continues the session of this id, from any process. */
  readonly id?: string | undefined
}

export interface TaskOptions extends ScopeOptions {
  /** How long the recording may be replayed, and how old a result in it may be. Default: 12 hours. */
  readonly ttl?: DurationInput | undefined
  /** A recording that was made under another version is not replayed. */
  readonly version?: string | number | undefined
  /** From `reprise/semantic`: on a miss, replays the recording of the same request in other words. */
  readonly semantic?: Matcher | undefined
  /** Starts the reads that the job's earlier runs lead it to expect, 8 at once by default. */
  readonly plan?: boolean | { readonly concurrency?: number | undefined } | undefined
}

export interface NamespaceOptions {
  readonly namespace?: string
}

export interface InvalidateOptions extends NamespaceOptions {
  /** Reaches every tenant. */
  readonly allNamespaces?: boolean | undefined
}

/** How a call that the program made by hand is treated, if no tool of its name is defined. */
export interface RecordOptions {
  readonly reads?: readonly string[] | undefined
  /** Makes the call a write to these key spaces. */
  readonly writes?: readonly string[] | undefined
}
