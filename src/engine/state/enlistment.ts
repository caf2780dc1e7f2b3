// A write's part in the application's transactions: which ones it is in, and what their ends mean for it.
//
// A claim whose process dies is in doubt. But a transaction whose process dies before the commit is rolled back. So the
// claim of a `transactional` write is made *tentative*, free to be claimed again once its lease lapses, for as long as
// all that it did lies in tracked transactions. It is made firm again before any of them commits.
import type { Member, Transaction, TransactionEnd } from "./transaction.ts"

/** `undone`: nothing of it is left. `unknown`: something may be. */
export type Fate = "kept" | "undone" | "unknown"

export class Enlistment implements Member {
  readonly #step: object
  /** Changes the claim. Undefined unless the write is `transactional` and has one. */
  readonly #setTentative: ((isTentative: boolean) => Promise<void>) | undefined
  /** Each with whether the write has sent a query in it. */
  readonly #open = new Map<Transaction, boolean>()
  #mayHaveLasted = false
  #wasRolledBack = false
  /** A transaction that is not the write's own affair ended without a commit. */
  #wasLetDown = false
  #claim: "claimed" | "tentative" | "firm" = "claimed"
  #changing: Promise<void> | undefined
  #isFinished = false
  #conclude: (() => Promise<void>) | undefined

  constructor(step: object, setTentative: ((isTentative: boolean) => Promise<void>) | undefined) {
    this.#step = step
    this.#setTentative = setTentative
  }

  get isHeld(): boolean {
    return this.#open.size > 0
  }

  /** Whether no transaction around it has undone it so far. */
  get isIntact(): boolean {
    return !this.#wasLetDown
  }

  /** Whether it is held by a plain `begin`, of which it cannot be told which code runs inside. */
  get isHeldBlindly(): boolean {
    return [...this.#open.keys()].some(({ origin, declaredAround }) => origin === "plain" && !declaredAround)
  }

  /** For a write that succeeded, a rollback that began and ended inside it is its own affair. */
  fate(hasSucceeded: boolean): Fate {
    if (!this.#wasLetDown && (hasSucceeded || !this.#wasRolledBack)) return "kept"
    return this.#mayHaveLasted ? "unknown" : "undone"
  }

  isIn(transaction: Transaction | undefined): boolean {
    const isWithin = (open: Transaction) => open === transaction || open.declaredAround === transaction
    return transaction !== undefined && ([...this.#open.keys()].some(isWithin) || this.isIn(transaction.declaredAround))
  }

  join(transaction: Transaction): void {
    if (!this.#open.has(transaction)) this.#open.set(transaction, false)
    transaction.touch(this, this.#step)
    const { origin, declaredAround } = transaction
    if (
      origin !== "declared" &&
      declaredAround &&
      !transaction.beganIn(this.#step) &&
      this.#open.delete(declaredAround)
    )
      declaredAround.forget(this)
  }

  /** To be awaited before the query is sent. */
  query(transaction: Transaction | undefined, writes: boolean): Promise<void> | undefined {
    if (!transaction?.isOpen) {
      this.#mayHaveLasted ||= writes
      return writes ? this.prepare() : undefined
    }
    this.join(transaction)
    this.#open.set(transaction, true)
    const isAllTracked = [...this.#open.keys()].every(({ origin }) => origin !== "declared")
    if (this.#claim !== "claimed" || !isAllTracked || !this.#setTentative) return undefined
    this.#claim = "tentative"
    return (this.#changing = this.#setTentative(true).catch(() => {}))
  }

  prepare(): Promise<void> | undefined {
    if (this.#claim === "tentative") this.#changing = this.#changing?.then(() => this.#setTentative?.(false))
    this.#claim = "firm"
    return this.#changing
  }

  tear(): void {
    this.#wasLetDown = this.#mayHaveLasted = true
  }

  async leave(transaction: Transaction, end: TransactionEnd, heir?: Transaction): Promise<void> {
    const hasQueried = this.#open.get(transaction)
    this.#open.delete(transaction)
    if (heir) return this.join(heir)
    const isOwn = transaction.beganIn(this.#step) && !this.#isFinished
    // A write that goes on running may go on writing, and the scope of a plain `begin` can hold other code too.
    const isCertain = hasQueried || isOwn || (this.#isFinished && transaction.origin !== "plain")
    this.#mayHaveLasted ||= end !== "rollback" || !isCertain
    this.#wasRolledBack ||= end === "rollback"
    this.#wasLetDown ||= end !== "commit" && !isOwn
    if (this.isHeld) return
    const conclude = this.#conclude
    this.#conclude = undefined
    await conclude?.()
  }

  /** The write's tool has ended while a transaction is open. `conclude` is called when the last one ends. */
  hold(conclude: () => Promise<void>): void {
    this.#isFinished = true
    this.#conclude = conclude
  }

  /** The write did nothing, so it need not wait. */
  withdraw(): void {
    for (const transaction of this.#open.keys()) transaction.forget(this)
    this.#open.clear()
  }
}
