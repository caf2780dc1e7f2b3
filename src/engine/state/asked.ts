// The `once: "task"` writes that a run has asked for, and what it has learned of those that earlier runs made.
import type { EarlierWrites } from "../rules/earlier-writes.ts"
import type { Outcome } from "../rules/outcome.ts"

export class Asked {
  readonly #receipts = new Set<string>()
  #earlier: Map<string, EarlierWrites> | undefined
  #complete: Set<string> | undefined

  get receipts(): ReadonlySet<string> {
    return this.#receipts
  }

  add(receipt: string): void {
    this.#receipts.add(receipt)
  }

  /** A replayed step has asked for the writes inside it too. */
  addActs({ acts = [] }: Outcome): void {
    for (const [receipt] of acts) this.#receipts.add(receipt)
  }

  earlier(tool: string): EarlierWrites | undefined {
    return this.#earlier?.get(tool)
  }

  learn(tool: string, earlier: EarlierWrites): void {
    ;(this.#earlier ??= new Map()).set(tool, earlier)
  }

  /** The store has let a new act of this tool through, so there are no earlier ones left to learn of. */
  markComplete(tool: string): void {
    ;(this.#complete ??= new Set()).add(tool)
  }

  isComplete(tool: string): boolean {
    return this.#complete?.has(tool) === true
  }
}
