// A call, and what it carries while it is under way.

import { performance } from "node:perf_hooks"
import type * as Deferred from "effect/Deferred"
import type * as Fiber from "effect/Fiber"
import type { StoreError } from "../../store/database.ts"
import type { Claim } from "../../store/store.ts"
import type { Branch } from "../../values/branch.ts"
import type { Definition } from "../definition.ts"
import type { Frame } from "./engine.ts"
import type { Act, Match, Outcome, Recorded, Source } from "./outcome.ts"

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

/** The steps directly inside one task or one step. */
export class Level {
  readonly occurrences = new Map<string, number>()
  /** In the order in which they finished. A stream counts from when its caller got it. */
  readonly finished: Step[] = []
  /** The latest one-off of each identity. */
  oneOffs: Map<string, Step> | undefined
  /** By id: the calls that have failed since the last that did not, each with the write log's position. */
  failures: Map<string, Array<{ readonly step: Step; readonly cursor: number }>> | undefined
  unfinished = 0
}

const NONE: readonly string[] = []

export class Step implements Call {
  readonly frame: Frame
  readonly definition: Definition
  readonly args: readonly unknown[]
  readonly id: string
  readonly key: string
  readonly partition: string
  readonly business: string | undefined
  readonly level: Level | undefined
  readonly depth: number
  /** A one-off without inputs. */
  readonly followsAll: boolean
  /** Of such a one-off, as in its frame. */
  readonly branch: Branch | undefined
  /** Where a recording keeps it: its id and occurrence, within its parent. Empty if none does. */
  slot = ""
  occurrence = 0
  /** How many of its level had finished when it was called, and when it finished. */
  readonly before: number
  rank = -1
  readonly startedAt = performance.now()
  finishedAt = 0
  /** It ran at the same time as a one-off of the same name, so only their order tells them apart. */
  isTangled = false
  /** If it failed: the slot of a later try that succeeded. */
  retriedAs: string | undefined
  /** Masked, as JSON. */
  shownArgs: string | undefined
  reads = NONE
  writes = NONE
  stamp = 0
  source: Source = "live"
  reason: string | undefined
  outcome: Outcome | undefined
  /** The row that answered it. */
  recorded: Recorded | undefined
  match: Match | undefined
  /** A result that has no text, for the trace. */
  unstored: unknown
  /** If it is published as a step, it must have a blank entry in the per-call cache too. */
  needsEntry = false
  /** Its caller has been given a stream, and has seen chunks that its outcome may not hold. */
  isStreamed = false
  isFinished = false
  /** It repeated an earlier call of its session. */
  isDuplicate = false
  /** `onDuplicate` turned it down, so it is no part of the trajectory. */
  isRefused = false
  inside: Level | undefined
  inherited: Inheritance | undefined
  write: Write | undefined

  constructor({ frame, definition, args, id, key, partition, business }: Call, followsAll: boolean) {
    this.frame = frame
    this.definition = definition
    this.args = args
    this.id = id
    this.key = key
    this.partition = partition
    this.business = business
    this.level = frame.step ? (frame.step.inside ??= new Level()) : frame.task?.level
    this.depth = frame.step ? frame.step.depth + 1 : 0
    this.followsAll = followsAll
    this.branch = followsAll ? frame.branch : undefined
    this.before = this.level?.finished.length ?? 0
  }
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
