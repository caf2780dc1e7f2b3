// A step: one call, from when it is made until its caller has the answer.

import { performance } from "node:perf_hooks"
import type * as Exit from "effect/Exit"
import { limits } from "../../values/limits.ts"
import { readableJson } from "../../values/readable.ts"
import type { Basis } from "../rules/basis.ts"
import type { Definition } from "../rules/definition.ts"
import { type Call, mayShare, slotFor } from "../rules/identity.ts"
import type { Mode } from "../rules/options.ts"
import type { Match, Outcome, Recorded, Source } from "../rules/outcome.ts"
import { describe, type Reason } from "../rules/reason.ts"
import type { Receipt } from "../rules/receipts.ts"
import type { Announcement } from "./announcement.ts"
import type { Enlistment } from "./enlistment.ts"
import { currentTransaction, type Transaction } from "./transaction.ts"

/** One run of a task. */
export interface Run {
  /** Also names the holder of the task's lease. */
  readonly id: string
  readonly taskId: string
  readonly key: string
  /** What the key was made of, as masked JSON. */
  readonly keyParts: string | undefined
  readonly namespace: string
  readonly mode: Mode
  readonly startedAt: number
  /** The run around it, in any store or namespace. */
  readonly parent: Run | undefined
}

/** What a step has from the moment when its tool starts. */
export interface Live {
  readonly reason: Reason
  /** The store's clock from before the tool started. */
  readonly stamp: number
  readonly basis: Basis
  /** Made when it is first needed, since any tool may say that it writes. */
  readonly announcement: () => Announcement
  readonly receipt: Receipt | undefined
  /** Only for a write. */
  readonly enlistment: Enlistment | undefined
}

/** A stamp, and the engine's time, from before a tool started on a client. */
export interface EarlyStart {
  readonly stamp: number
  readonly at: number
}

/** How a step ended. Every stage that can answer a call returns one. */
export interface Ending {
  readonly source: Source
  readonly outcome: Outcome
  /** Why it ran. */
  readonly reason?: Reason | undefined
  /** What it threw, masked. */
  readonly error?: string | undefined
  /** The row that answered it. */
  readonly stored?: Recorded | undefined
  readonly match?: Match | undefined
  /** It repeated an earlier call of its session. */
  readonly isDuplicate?: boolean | undefined
  /** The name of the error that it failed with. */
  readonly errorType?: string | undefined
  /** A plan had started its tool before it was called. */
  readonly isAhead?: true | undefined
  /** A result that has no text, for the trace. */
  readonly unstored?: unknown
}

/** What a stage has for a call: what the caller gets, and how the step ends. */
export interface Answer {
  readonly exit: Exit.Exit<unknown, unknown>
  readonly ending: Ending
}

/** The steps directly inside one task or one step. */
export class Level {
  readonly #occurrences = new Map<string, number>()
  readonly #seen: Step[] = []
  #unfinished = 0

  /** In the order in which their callers got their results. A stream counts from when it was handed out. */
  get seen(): readonly Step[] {
    return this.#seen
  }

  get hasUnfinished(): boolean {
    return this.#unfinished > 0
  }

  /** Counts a call in, and answers with the number of equal ones before it. A call that no recording will hold has no `id`. */
  enter(id: string | undefined): number {
    this.#unfinished++
    if (id === undefined) return 0
    const occurrence = this.#occurrences.get(id) ?? 0
    this.#occurrences.set(id, occurrence + 1)
    return occurrence
  }

  /** Answers with the step's rank. */
  see(step: Step): number {
    return this.#seen.push(step) - 1
  }

  leave(): void {
    this.#unfinished--
  }
}

const UNFINISHED: Outcome = {
  text: undefined,
  at: 0,
  ms: 0,
  reads: [],
  until: 0,
  cacheUntil: 0,
  oldest: 0,
  status: "unfinished",
  barred: "it had not finished",
}

const hundredths = (ms: number) => Math.round(ms * 100) / 100

export class Step {
  readonly call: Call
  /** The running step that called it. */
  readonly parent: Step | undefined
  readonly run: Run | undefined
  readonly level: Level | undefined
  readonly depth: number
  readonly occurrence: number
  /** Where a recording keeps it. Empty if none does. */
  readonly slot: string
  startedAt = performance.now()
  /** The transaction that it was called in. */
  readonly transaction: Transaction | undefined = currentTransaction()
  /** How many of the steps beside it had finished when it was called. */
  readonly before: number
  /** It belongs to `Inbox`. A WeakMap there would keep this alive until a full collection. */
  inbox: object | undefined
  #rank = -1
  #shownArgs: string | undefined
  #inside: Level | undefined
  #live: Live | undefined
  #ending: Ending | undefined
  #finishedAt = 0
  #isRefused = false
  #isRepeated = false
  #plannedMs: number | undefined
  #earlyStart: EarlyStart | undefined
  #clientMs: number | undefined

  /** `topLevel` is its task's, if it has a task. A step that retries `failedTry` takes that step's place in the recording. */
  constructor(
    call: Call,
    parent: Step | undefined,
    run: Run | undefined,
    topLevel: Level | undefined,
    hasSlot: boolean,
    failedTry?: Step,
  ) {
    this.call = call
    this.parent = parent
    this.run = run
    this.level = parent ? (parent.#inside ??= new Level()) : topLevel
    this.depth = parent ? parent.depth + 1 : 0
    const occurrence = this.level?.enter(hasSlot && !failedTry ? call.id : undefined) ?? 0
    this.occurrence = failedTry?.occurrence ?? occurrence
    if (failedTry) failedTry.#isRefused = true
    this.slot = hasSlot ? slotFor(call.id, this.occurrence, parent?.slot) : ""
    this.before = this.level?.seen.length ?? 0
  }

  get definition(): Definition {
    return this.call.definition
  }

  get tool(): string {
    return this.call.definition.name
  }

  /** Set once its tool has started. */
  get live(): Live | undefined {
    return this.#live
  }

  /** Set once it has finished. */
  get ending(): Ending | undefined {
    return this.#ending
  }

  get outcome(): Outcome | undefined {
    return this.#ending?.outcome
  }

  get source(): Source {
    return this.#ending?.source ?? "live"
  }

  get reason(): Reason | undefined {
    return this.#ending ? this.#ending.reason : this.#live?.reason
  }

  /** How long its caller has waited. */
  get elapsedMs(): number {
    return this.#clientMs ?? (this.#finishedAt || performance.now()) - this.startedAt
  }

  /** `onDuplicate` turned it down, or a second try took its place, so it is no part of the trajectory. */
  get isRefused(): boolean {
    return this.#isRefused
  }

  /** Its caller has its result, or a stream of it. */
  get isSeen(): boolean {
    return this.#rank >= 0
  }

  /** It has no inputs, and its task has used its name more than once. */
  get isRepeated(): boolean {
    return this.#isRepeated
  }

  /** Set if a plan has answered in the model's place: what the model usually takes. */
  get plannedMs(): number | undefined {
    return this.#plannedMs
  }

  /** Set if a client started its tool before the engine heard of the call. */
  get earlyStart(): EarlyStart | undefined {
    return this.#earlyStart
  }

  /** How long its tool took on a client. It is set if the engine was told too late to measure that itself. */
  get clientMs(): number | undefined {
    return this.#clientMs
  }

  get hasStepsInside(): boolean {
    return this.#inside !== undefined
  }

  get hasUnfinishedInside(): boolean {
    return this.#inside?.hasUnfinished === true
  }

  /** The arguments as they may be stored. The first call decides, so it must come before the caller can edit them. */
  shownArgs(): string {
    const { args, definition } = this.call
    return (this.#shownArgs ??=
      this.#ending?.stored?.args ??
      readableJson(args, { redact: definition.redact, maxBytes: limits.shownArgumentBytes }))
  }

  start(live: Live): void {
    this.#live = live
  }

  markPlanned(usualMs: number): void {
    this.#plannedMs = usualMs
  }

  markStartedEarly(start: EarlyStart, agoMs: number): void {
    this.#earlyStart = start
    this.startedAt = Math.max(this.startedAt - agoMs, this.run?.startedAt ?? 0)
  }

  markClientTime(ms: number): void {
    this.#clientMs = ms
  }

  markRepeated(): void {
    this.#isRepeated = true
  }

  /** Gives it its place in the order in which its caller saw results. */
  markSeen(): void {
    if (this.slot && this.#rank < 0) this.#rank = this.level?.see(this) ?? -1
  }

  finish(ending: Ending, isRefused = false): void {
    this.#ending = ending
    this.#isRefused = isRefused
    this.#finishedAt = performance.now()
    this.level?.leave()
  }

  /** Lets go of its result and its arguments, because its recording has no room for them. */
  shed(barred: string): void {
    if (this.#ending) this.#ending = { ...this.#ending, outcome: { ...this.#ending.outcome, text: undefined, barred } }
    this.#shownArgs = "[]"
  }

  /** As a row of a recording, which knows the step around it by position, or of an attempt, which knows it by slot. */
  toRecorded(position: number, parent: number | undefined, outer: string | undefined): Recorded {
    const { call, reason } = this
    const { name, kind, lineage, version } = call.definition
    const { stored, isDuplicate, error } = this.#ending ?? {}
    const outcome = (this.isSeen && this.outcome) || UNFINISHED
    // Field by field, since a spread takes microseconds on Node 20, and a stored row has fields that must not come along.
    return {
      text: outcome.text,
      at: outcome.at,
      ms: outcome.ms,
      status: outcome.status,
      reads: outcome.reads,
      writes: outcome.writes,
      versions: outcome.versions,
      origins: outcome.origins,
      acts: outcome.acts,
      until: outcome.until,
      cacheUntil: outcome.cacheUntil,
      oldest: outcome.oldest,
      oldestWithoutTtl: outcome.oldestWithoutTtl,
      barred: outcome.barred ?? (this.#isRepeated ? describe({ _tag: "RepeatedName" }) : undefined),
      taint: outcome.taint,
      needsTtl: outcome.needsTtl,
      sawTransaction: outcome.sawTransaction,
      isScoped: outcome.isScoped,
      personal: outcome.personal,
      isPrivate: outcome.isPrivate,
      print: outcome.print,
      spend: outcome.spend,
      slot: this.slot,
      position,
      parent,
      outer,
      tool: name,
      kind,
      lineage: lineage === name ? undefined : lineage,
      version: stored?.version ?? version,
      args: this.shownArgs(),
      source: this.source,
      reason: reason && describe(reason) + (this.#ending?.isAhead ? "; a plan read it ahead" : ""),
      isAhead: this.#ending?.isAhead,
      error,
      isKeyed: (kind === "write" && (call.definition.isKeyed || call.business !== undefined)) || undefined,
      before: this.before,
      rank: this.#rank,
      isRepeated: this.#isRepeated || undefined,
      isDuplicate: (this.occurrence > 0 && isDuplicate) || undefined,
      entry: stored?.entry ?? (mayShare(call) ? call.key : undefined),
      span: [hundredths(this.startedAt - (this.run?.startedAt ?? this.startedAt)), hundredths(this.elapsedMs)],
    }
  }
}
