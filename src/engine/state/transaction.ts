// One of the application's own transactions, and the steps that run inside it.
//
// What a read sees there may be undone or out of date, so it runs live and is reused by nobody. What a write does there
// takes effect at the commit, so it is held until the transaction ends (enlistment.ts).
import { AsyncLocalStorage } from "node:async_hooks"
import type { Apartness } from "../rules/judge.ts"

export type TransactionEnd = "commit" | "rollback" | "unknown"

/**
 * How a transaction is known. A `declared` one is `withTransaction`. A `scoped` one is a tracked client's, with a
 * callback that says which code runs inside it. A `plain` one began with the statement `begin`, which does not say so.
 */
export type Origin = "declared" | "scoped" | "plain"

/** A write, as the transaction that it takes part in sees it. */
export interface Member {
  /** Called before the commit is sent. If it fails, the transaction must not commit. */
  prepare(): Promise<void> | undefined
  /** A part of it was undone, and a part was not. */
  tear(): void
  /** `heir` takes the transaction's place. */
  leave(transaction: Transaction, end: TransactionEnd, heir?: Transaction): Promise<void>
}

/** The steps that are running around some code. They are only compared here. */
type Around = readonly object[]

/** The code after a plain `begin` gets its scope before the statement is sent, so `transaction` is filled in later. */
export interface TransactionScope {
  transaction: Transaction | undefined
  readonly outer: Transaction | undefined
}

const slot = Symbol.for("reprise/transactions/1")
const shared = globalThis as {
  [slot]?: { scopes: AsyncLocalStorage<TransactionScope>; apart: Map<object, string> }
}
const { scopes, apart: connections } = (shared[slot] ??= { scopes: new AsyncLocalStorage(), apart: new Map() })

/** The tracked connections that would answer otherwise than the rest, each with why. Any call might use one. */
export const apart: Map<object, string> = connections

export function currentTransaction(): Transaction | undefined {
  const scope = scopes.getStore()
  return scope && (scope.transaction?.isOpen ? scope.transaction : scope.outer?.isOpen ? scope.outer : undefined)
}

/** What may keep the calling code from being given a stored result. */
export function apartness(): Apartness | undefined {
  if (currentTransaction()) return { isInTransaction: true }
  return apart.size === 0 ? undefined : { connection: apart.values().next().value as string }
}

export function inTransaction<A>(transaction: Transaction, body: () => A): A {
  apart.delete(transaction)
  return scopes.run({ transaction, outer: currentTransaction() }, body)
}

/** For the code that calls `begin`, from here on. It does not reach a caller that has awaited that code. */
export function enterTransaction(): TransactionScope {
  const scope = { transaction: undefined, outer: currentTransaction() }
  scopes.enterWith(scope)
  return scope
}

async function all(work: ReadonlyArray<Promise<void> | undefined>): Promise<void> {
  await Promise.all(work.filter((each) => each !== undefined))
}

export class Transaction {
  readonly origin: Origin
  /** The `withTransaction` around it. A declared transaction is a savepoint of that, and a tracked one stands for it. */
  readonly declaredAround: Transaction | undefined
  readonly #beganIn: Around
  /** When each write first and last did something in it, by a counter that the savepoints share. */
  readonly #members = new Map<Member, { readonly step: object; readonly first: number; last: number }>()
  readonly #savepoints: Array<{ readonly name: unknown; readonly at: number; readonly madeIn: Around }> = []
  #counter = 0
  #isOpen = true

  constructor(origin: Origin, beganIn: Around, around = currentTransaction()) {
    this.origin = origin
    this.declaredAround = around?.origin === "declared" ? around : undefined
    this.#beganIn = beganIn
    if (origin === "plain" && !this.declaredAround)
      apart.set(this, "a plain `begin` is open on a tracked connection. Call withTransaction() around it")
  }

  get isOpen(): boolean {
    return this.#isOpen
  }

  beganIn(step: object): boolean {
    return this.#beganIn.includes(step)
  }

  touch(member: Member, step: object): void {
    const known = this.#members.get(member)
    if (known) known.last = ++this.#counter
    else this.#members.set(member, { step, first: ++this.#counter, last: this.#counter })
  }

  forget(member: Member): void {
    this.#members.delete(member)
  }

  savepoint(name: unknown, madeIn: Around): void {
    this.#savepoints.push({ name, at: ++this.#counter, madeIn })
  }

  release(name: unknown): void {
    const index = this.#savepoints.findLastIndex((savepoint) => savepoint.name === name)
    if (index >= 0) this.#savepoints.length = index
  }

  /** Call it when the statement is sent, and call what it returns with the answer. */
  rollbackTo(name: unknown): ((end: TransactionEnd) => Promise<void>) | undefined {
    const index = this.#savepoints.findLastIndex((savepoint) => savepoint.name === name)
    const savepoint = this.#savepoints[index]
    if (!savepoint) return undefined
    this.#savepoints.length = index + 1
    const undone: Member[] = []
    for (const [member, { step, first, last }] of this.#members) {
      // A write knows what became of a savepoint of its own.
      if (savepoint.madeIn.includes(step) || last < savepoint.at) continue
      if (first < savepoint.at) member.tear()
      else undone.push(member)
    }
    for (const member of undone) this.forget(member)
    return (end) => all(undone.map((member) => member.leave(this, end)))
  }

  prepare(): Promise<void> | undefined {
    return this.#members.size === 0 ? undefined : all([...this.#members.keys()].map((member) => member.prepare()))
  }

  /** Only the first call counts. It resolves when its writes are marked and settled, and it never rejects. */
  end(end: TransactionEnd): Promise<void> {
    const members = [...this.#members.keys()]
    this.#members.clear()
    this.#isOpen = false
    apart.delete(this)
    const isReleased = end === "commit" && this.origin === "declared" && this.declaredAround?.isOpen
    return all(members.map((member) => member.leave(this, end, isReleased ? this.declaredAround : undefined)))
  }
}
