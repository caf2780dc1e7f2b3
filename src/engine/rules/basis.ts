// What a running step's result depends on: its key spaces, versions and expiry. A step inherits all of these from the steps
// inside it, whether those ran or were reused.

import { digest } from "../../values/keys.ts"
import { FOREVER } from "../../values/limits.ts"
import { isCacheable, type Kind } from "./definition.ts"
import { cacheTtl } from "./expiry.ts"
import type { Call } from "./identity.ts"
import type { Act, Outcome } from "./outcome.ts"
import { describe, IN_TRANSACTION } from "./reason.ts"

/** A step that has finished inside another. */
export interface Inner {
  readonly tool: string
  readonly kind: Kind
  readonly lineage?: string | undefined
  readonly version: string
}

export interface Usage {
  readonly inputTokens?: number | undefined
  readonly outputTokens?: number | undefined
  /** Money. It takes the place of the tool's `cost` for this call. */
  readonly cost?: number | undefined
}

/** What the tool itself gave. */
export type Verdict = Pick<Outcome, "text" | "status" | "barred" | "taint" | "print">

type Tally = [cost?: number, inputTokens?: number, outputTokens?: number]

const added = (tally: Tally | undefined, more: ReadonlyArray<number | undefined>): Tally =>
  more.map((value, index) => (value === undefined ? tally?.[index] : value + (tally?.[index] ?? 0))) as Tally

export class Basis {
  readonly #call: Call
  readonly #reads = new Map<string, number>()
  #writes: Set<string> | undefined
  #versions: Map<string, string> | undefined
  #origins: Set<string> | undefined
  #acts: Act[] | undefined
  #until = FOREVER
  #cacheUntil = FOREVER
  #oldest = FOREVER
  #oldestWithoutTtl = FOREVER
  #bar: Pick<Outcome, "barred" | "taint"> | undefined
  #needsTtl: string | undefined
  #unfollowed: string | undefined
  #hasSeenTransaction = false
  #isScoped = false
  #personal: Outcome["personal"]
  #reported: Tally | undefined
  #spentInside: Tally | undefined

  constructor(call: Call) {
    this.#call = call
    if (call.definition.origin) this.#origins = new Set([call.definition.origin])
  }

  /** By key space, the oldest stamp under which it was read. */
  get reads(): ReadonlyMap<string, number> {
    return this.#reads
  }

  /** The tool inside it whose partition follows the caller, if this step's own partition does not cover that. */
  get personalTool(): string | undefined {
    const { kind, ttl } = this.#call.definition
    return isCacheable(kind) && ttl !== 0 ? this.#personal?.[0] : undefined
  }

  read(space: string, stamp: number): void {
    this.#reads.set(space, Math.min(stamp, this.#reads.get(space) ?? stamp))
  }

  wrote(spaces: Iterable<string>): void {
    for (const space of spaces) (this.#writes ??= new Set()).add(space)
  }

  expireAt(time: number): void {
    this.#until = Math.min(this.#until, time)
  }

  /** Keeps this step, and every step around it, from being reused. A write outweighs a failure. */
  taint(taint: "write" | "failure", barred: string): void {
    if (taint === "write" || this.#bar?.taint !== "write") this.#bar = { taint, barred }
  }

  /** `isOwn` if the cause is a query of this very step. */
  limitToTtl(why: string, isOwn = false): void {
    this.#needsTtl ??= why
    if (isOwn) this.#unfollowed ??= why
  }

  /** Why one of its own queries cannot be followed, if so. */
  get unfollowed(): string | undefined {
    return this.#unfollowed
  }

  get hasSeenTransaction(): boolean {
    return this.#hasSeenTransaction
  }

  /** Bars this step alone. A step around the whole transaction may still be reused. */
  sawTransaction(): void {
    this.#hasSeenTransaction = true
  }

  report({ cost, inputTokens, outputTokens }: Usage): void {
    this.#reported = added(this.#reported, [cost, inputTokens, outputTokens])
  }

  takeOn(inner: Inner, outcome: Outcome): void {
    for (const [space, stamp] of outcome.reads) this.read(space, stamp)
    this.wrote(outcome.writes ?? [])
    for (const origin of outcome.origins ?? []) (this.#origins ??= new Set()).add(origin)
    for (const act of outcome.acts ?? []) (this.#acts ??= []).push(act)
    for (const [lineage, version] of outcome.versions ?? []) (this.#versions ??= new Map()).set(lineage, version)
    if (isCacheable(inner.kind)) (this.#versions ??= new Map()).set(inner.lineage ?? inner.tool, inner.version)
    this.expireAt(outcome.until)
    this.#cacheUntil = Math.min(this.#cacheUntil, outcome.cacheUntil)
    this.#oldest = Math.min(this.#oldest, outcome.oldest)
    this.#oldestWithoutTtl = Math.min(this.#oldestWithoutTtl, outcome.oldestWithoutTtl ?? outcome.oldest)
    this.#needsTtl ??= outcome.needsTtl
    this.#isScoped ||= outcome.isScoped === true
    if (outcome.personal) this.#takeOnPersonal(outcome.personal)
    if (outcome.spend) this.#spentInside = added(this.#spentInside, outcome.spend)
    if (outcome.taint === "write") this.taint("write", `it holds the write ${inner.tool}`)
    else if (outcome.taint) this.taint("failure", `${inner.tool} failed inside it`)
  }

  /** A step does not inherit the partition of a call inside it. Its own must cover the caller, which a fixed one may not do. */
  #takeOnPersonal([tool, partitionDigest]: NonNullable<Outcome["personal"]>): void {
    const { partitioning, partition } = this.#call
    if (partitioning && (partitioning.by !== "fixed" || digest(partition) === partitionDigest)) return
    const isAnother = this.#personal !== undefined && this.#personal[1] !== partitionDigest
    this.#personal = [tool, isAnother ? "" : partitionDigest]
  }

  outcome(verdict: Verdict, at: number, ms: number): Outcome {
    const { definition, partitioning, partition, isExcluded } = this.#call
    const { name, kind, ttl, store, cost } = definition
    const until = Math.min(this.#until, at + (isExcluded ? 0 : (ttl ?? FOREVER)))
    const readAt = kind === "read" || kind === "step" ? at : FOREVER
    const oldest = Math.min(this.#oldest, readAt)
    const oldestWithoutTtl = Math.min(this.#oldestWithoutTtl, partitioning && ttl !== undefined ? FOREVER : readAt)
    const sawTransaction = this.#hasSeenTransaction || undefined
    const needsTtl = ttl === undefined || sawTransaction ? this.#needsTtl : undefined
    // A figure of the step's own covers the steps inside it, so that nothing counts twice.
    const [own, inside] = [this.#reported, this.#spentInside]
    const spend = [
      own?.[0] ?? cost ?? inside?.[0] ?? 0,
      own?.[1] ?? inside?.[1] ?? 0,
      own?.[2] ?? inside?.[2] ?? 0,
    ] as const
    return {
      text: verdict.text,
      at,
      ms: Math.round(ms * 1000) / 1000,
      status: verdict.status,
      reads: [...this.#reads],
      writes: this.#writes && [...this.#writes],
      versions: this.#versions && [...this.#versions],
      origins: this.#origins && [...this.#origins],
      // A task is not outdated by its own `once` writes. That holds only for those of a step that succeeded.
      acts: verdict.status === "ok" ? this.#acts : undefined,
      until,
      cacheUntil: Math.min(until, at + cacheTtl(definition), this.#cacheUntil),
      oldest,
      oldestWithoutTtl: oldestWithoutTtl === oldest ? undefined : oldestWithoutTtl,
      barred:
        verdict.barred ??
        this.#bar?.barred ??
        (this.personalTool && personalReason(this.personalTool)) ??
        (sawTransaction && describe(IN_TRANSACTION)) ??
        needsTtl,
      taint: this.#bar?.taint === "write" ? "write" : (verdict.taint ?? this.#bar?.taint),
      needsTtl,
      sawTransaction,
      isScoped: (!partitioning && (kind === "read" || this.#isScoped)) || undefined,
      personal: partitioning?.by === "caller" ? [name, digest(partition)] : this.#personal,
      isPrivate: store ? undefined : true,
      print: verdict.print,
      spend: spend[0] || spend[1] || spend[2] ? spend : undefined,
    }
  }
}

export const personalReason = (inner: string): string =>
  `it calls ${inner}, whose partition depends on who is calling. Give it a \`partition\` function too, or "shared" if its arguments already say who that is`
