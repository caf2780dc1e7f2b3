// What a step leaves behind, and how a recording holds it. These are stored formats: add fields, and never change one.
import type { Read } from "../../values/spaces.ts"
import type { Kind } from "./definition.ts"

export type Source = "live" | "replay" | "cache" | "dedup" | "receipt" | "resumed" | "semantic" | "plan"

/** The stored request that a semantic match served, and its cosine similarity. */
export interface Match {
  readonly text: string
  readonly score: number
}

/** An *act* is one `once` write, with all of its tries. `act` is its idempotency key, or null if another task performed it. */
export type Act = readonly [receipt: string, tool: string, act: string | null]

/** What a step and the steps inside it cost when they ran. */
export type Spend = readonly [cost: number, inputTokens: number, outputTokens: number]

/** A step's result and everything that decides whether it may be reused. Times are in milliseconds. */
export interface Outcome {
  /** The encoded result. Undefined if the tool threw or its result cannot be stored. */
  readonly text: string | undefined
  /** When the tool started, and how long it took. */
  readonly at: number
  readonly ms: number
  readonly status: "ok" | "failed" | "unfinished"
  readonly reads: readonly Read[]
  readonly writes?: readonly string[] | undefined
  /** The versions of the tools that it called. */
  readonly versions?: ReadonlyArray<readonly [lineage: string, version: string]> | undefined
  /** Which files defined the one-offs in it. Unlike a tool, a one-off has no definition to ask until it is called. */
  readonly origins?: readonly string[] | undefined
  readonly acts?: readonly Act[] | undefined
  /** The earliest end of any `ttl` in it. */
  readonly until: number
  /** The same, counting the per-call cache's default for reads that have no `ttl`. */
  readonly cacheUntil: number
  /** When the oldest data in it was read. A task's `ttl` counts from here. */
  readonly oldest: number
  /** The same without shared reads that have a `ttl` of their own, if that differs. A task's default `ttl` counts from here. */
  readonly oldestWithoutTtl?: number | undefined
  /** Why it may never be reused. This text is only ever shown. */
  readonly barred?: string | undefined
  /** Why the steps around it may not be reused either: it holds a write that has to run again, or a failure. */
  readonly taint?: "write" | "failure" | undefined
  /** It read something whose changes are not followed, so it and the steps around it need a `ttl`. This says what. */
  readonly needsTtl?: string | undefined
  /** It read inside a transaction that began outside it, so not even a retry is handed it. */
  readonly sawTransaction?: true | undefined
  /** It is, or holds, a read without a partition. So it may depend on who called. */
  readonly isScoped?: true | undefined
  /** It is, or holds, a tool whose partition follows its caller. The digest is empty if it holds several partitions. */
  readonly personal?: readonly [tool: string, partitionDigest: string] | undefined
  /** The text stays in this process. */
  readonly isPrivate?: true | undefined
  /** A digest of its private result or of its error. It lets two runs be compared although no text is stored. */
  readonly print?: string | undefined
  readonly spend?: Spend | undefined
}

/** A step as a recording or a failed attempt holds it. */
export interface Recorded extends Outcome {
  readonly slot: string
  readonly position: number
  /** In a recording, the position of the step that called it. */
  readonly parent?: number | undefined
  /** In an attempt, which has no positions, the slot of the step that called it. */
  readonly outer?: string | undefined
  readonly tool: string
  readonly kind: Kind
  readonly lineage?: string | undefined
  readonly version: string
  /** As JSON, with secrets masked. */
  readonly args: string
  /** How its run got the answer, and why if it ran. */
  readonly source: Source
  readonly reason?: string | undefined
  /** A plan had started its tool before its run called it. */
  readonly isAhead?: true | undefined
  /** What it threw, masked. This text is only ever shown. */
  readonly error?: string | undefined
  /** It is a write with a `key` or a business key, so other arguments need not make it another act. */
  readonly isKeyed?: true | undefined
  /** How many of the steps beside it had finished when it was called, and when it finished. */
  readonly before: number
  readonly rank: number
  /** It has no `inputs`, and its task used its name more than once. */
  readonly isRepeated?: true | undefined
  /** It repeated an earlier call of its session. */
  readonly isDuplicate?: true | undefined
  /** The key of its per-call entry, if it is shared. */
  readonly entry?: string | undefined
  /** When its run called it, from that run's start, and how long it waited for the answer. */
  readonly span?: readonly [startMs: number, elapsedMs: number] | undefined
}

export const wasRecordedWithoutInputs = ({ kind, args }: Recorded): boolean => kind === "step" && args === "[]"

/** Another step finished while this one ran. */
export const wasOvertaken = ({ rank, before }: Recorded): boolean => rank > before

/** Whether it may answer any call but its own. One that holds a write is only ever replayed by its own task. */
export const isReusable = (outcome: Outcome): outcome is Outcome & { text: string } =>
  outcome.text !== undefined && !outcome.barred && !outcome.acts
