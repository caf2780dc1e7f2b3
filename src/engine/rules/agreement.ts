// A one-off without inputs may use anything that came before it. So it is reused only if every step that has finished
// so far gave its stored result, and if the same steps precede it as in the stored run.
import { nestedScope } from "./definition.ts"
import type { Outcome, Recorded } from "./outcome.ts"
import type { Reason } from "./reason.ts"

/** A step of this run whose caller has its result. A stream has no outcome until it ends. */
export interface Seen {
  readonly slot: string
  readonly tool: string
  readonly outcome: Outcome | undefined
}

const isSameResult = (outcome: Outcome, stored: Recorded): boolean =>
  stored.print === undefined
    ? stored.text !== undefined && stored.text === outcome.text
    : stored.print === outcome.print

function firstOfSeveral(inOrder: readonly Recorded[]): Recorded | undefined {
  const earliestCall = new Map<string, number>()
  let first: Recorded | undefined
  for (const row of inOrder.toReversed()) {
    const called = earliestCall.get(row.tool) ?? Number.POSITIVE_INFINITY
    if (called <= row.rank) first = row
    earliestCall.set(row.tool, Math.min(called, row.before))
  }
  return first
}

/** Compares the steps of one level with the stored ones as they finish, so that each is looked at once. */
export class Agreement {
  /** The stored steps that this run has yet to match, in the order in which they finished. */
  readonly #unmatched: Map<string, Recorded>
  readonly #inOrder: readonly Recorded[]
  readonly #ranks: ReadonlySet<number>
  #firstUnmatched = 0
  /** For each step that has been compared, the highest stored rank up to it. */
  readonly #highestRanks: number[] = []
  #changed: Reason | undefined
  /** The first step whose tool was being called for another item at the same time. */
  readonly #firstOfSeveral: Recorded | undefined

  constructor(stored: readonly Recorded[]) {
    this.#inOrder = stored.filter(({ rank }) => rank >= 0).sort((a, b) => a.rank - b.rank)
    this.#unmatched = new Map(this.#inOrder.map((row) => [row.slot, row]))
    this.#ranks = new Set(this.#inOrder.map(({ rank }) => rank))
    this.#firstOfSeveral = firstOfSeveral(this.#inOrder)
  }

  /**
   * This applies only to a failed attempt. It may have ended before a second item reached the one-off, so a repeated name
   * would not show. If several items were being worked on at once, nothing says which of them the stored result was for.
   */
  doubt(before: number): Reason | undefined {
    const first = this.#firstOfSeveral
    return first && first.rank < before ? { _tag: "SeveralItems", tool: first.tool } : undefined
  }

  /** `before` is how many steps had finished when the stored one-off was called, and `now` is the same for this run's. */
  objection(seen: readonly Seen[], before: number, now: number): Reason | undefined {
    const highest = this.#highestRanks
    while (highest.length < seen.length && !this.#changed) {
      const { slot, tool, outcome } = seen[highest.length] as Seen
      if (!outcome) return { _tag: "EarlierStreaming" }
      const stored = this.#unmatched.get(slot)
      // An attempt that schema 1 stored has a gap where an inner task was.
      const isGap = tool === nestedScope.name && highest.length < before && !this.#ranks.has(highest.length)
      if (stored && isSameResult(outcome, stored)) this.#unmatched.delete(slot)
      else if (!isGap) this.#changed = { _tag: "EarlierChanged", tool }
      highest.push(Math.max(highest.at(-1) ?? 0, stored?.rank ?? 0))
    }
    if (this.#changed) return this.#changed
    // A loop that skips the stored item reaches the one-off after the steps of a later item.
    if ((highest[now - 1] ?? -1) >= before) return { _tag: "CalledLater" }
    let first = this.#inOrder[this.#firstUnmatched]
    while (first && !this.#unmatched.has(first.slot)) first = this.#inOrder[++this.#firstUnmatched]
    return first && first.rank < before ? { _tag: "EarlierMissing" } : undefined
  }
}
