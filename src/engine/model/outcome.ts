// What a step leaves behind, and how a recording holds it.

import { headOf } from "../../store/openings.ts"
import type { Branch } from "../../values/branch.ts"
import type { Read } from "../../values/spaces.ts"
import type { Kind } from "../definition.ts"
import type { Spend } from "../usage.ts"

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

/** A step as a recording holds it. */
export interface Recorded extends Outcome {
  readonly slot: string
  readonly parent?: number | undefined
  /** Among resumable steps, which have no positions: the slot of the step that called it. */
  readonly outer?: string | undefined
  readonly tool: string
  readonly kind: Kind
  readonly lineage?: string | undefined
  readonly version: string
  readonly source: Source
  readonly reason?: string | undefined
  readonly before: number
  readonly rank: number
  /** Of a one-off without inputs. */
  readonly branch?: Branch | undefined
  /** Of a failure: the slot of a later try that succeeded. */
  readonly retriedAs?: string | undefined
  readonly isTangled?: true | undefined
  readonly isDuplicate?: true | undefined
  /** The key of its per-call entry. */
  readonly entry?: string | undefined
  /** When its run called it, from that run's start, and how long it waited for the answer. */
  readonly span?: readonly [startMs: number, elapsedMs: number] | undefined
  readonly args: string
  readonly position: number
}

/** Another step finished while this one ran. */
export const wasOvertaken = ({ rank, before }: Recorded): boolean => rank > before

export function bySlot(steps: ReadonlyArray<Recorded | undefined>): Map<string, Recorded> {
  const map = new Map<string, Recorded>()
  for (const step of steps) if (step) map.set(step.slot, step)
  return map
}

// A class, because the first ones are all kept. V8 would conclude that a literal belongs in the old generation, where
// every later one would hold on to its results until a full collection.
export class Recording {
  readonly id: number
  readonly tag: string
  isParsed = false
  readonly recordedAt: number
  readonly expiresAt: number
  /** Digests of the task's and the engine's version, with a comma between them. */
  readonly version: string
  /** No row is missing or damaged, and no step is barred. */
  readonly isWhole: boolean
  /** Some of its steps ran at the same time. */
  readonly isParallel: boolean
  /** It holds a `once` write. */
  readonly holdsActs: boolean
  /** By position. A damaged row leaves a gap. */
  readonly steps: ReadonlyArray<Recorded | undefined>
  readonly bySlot: ReadonlyMap<string, Recorded>

  constructor(tag: string, steps: Recording["steps"]) {
    const head = headOf(tag)
    this.id = head.id
    this.tag = tag
    this.recordedAt = head.recordedAt
    this.expiresAt = head.expiresAt
    this.version = head.version
    this.steps = steps
    this.bySlot = bySlot(steps)
    this.isParallel = steps.some((step) => step && step.parent === undefined && wasOvertaken(step))
    this.holdsActs = steps.some((step) => step?.acts)
    this.isWhole = head.replayable && this.bySlot.size === head.stepCount
  }
}
