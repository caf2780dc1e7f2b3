// One tracked connection, or a pool that hides which connection it uses. Each driver's wrapper tells it of a query
// before sending it, and of the answer. From that it knows which transaction is open and what has been set.

import { ambient as remoteAmbient } from "../client/frame.ts"
import {
  actIn,
  beginTransaction,
  enterTransaction,
  type Frame,
  handOver,
  mayOnlyRead,
  noteAnswer,
  noteQuery,
  noteSqlWrite,
  type Reader,
  readerIn,
  refusalOfQuery,
  sendersIn,
  stepsAround,
  type Transaction,
  type TransactionEnd,
  type TransactionScope,
  withoutAnswer,
} from "../engine/index.ts"
import { codeOf } from "../store/driver.ts"
import { InvalidInput } from "../values/errors.ts"
import { type Ask, cannotFollow, type Found, type Query, type TrackedDatabase } from "./database.ts"
import { parserLoading } from "./parser.ts"
import { SessionMemo } from "./session.ts"
import { Settings } from "./settings.ts"
import { type Action, statementsOf } from "./statements.ts"

/** The server's tag for each statement, such as "COMMIT", or the error. */
export type Answer = { readonly commands: readonly unknown[] } | { readonly error: unknown }

/** To be awaited before the caller is given the answer. */
export type Finish = (answer: Answer) => Promise<void>

/** Runs the code that gives the caller the answer. */
export type Hand = <A>(give: () => A) => A

/** Call it when a query is sent. */
export function handFor(frame: Frame | undefined, mayBeBatch: boolean): Hand {
  const senders = sendersIn(frame)
  return (give) => handOver(noteAnswer(frame, senders, mayBeBatch), give)
}

export const handed = (running: Promise<unknown>, hand: Hand): Promise<unknown> =>
  new Promise((resolve, reject) => {
    running.then(
      (result) => hand(() => resolve(result)),
      (error: unknown) => hand(() => reject(error)),
    )
  })

export interface Request {
  readonly queries: readonly Query[]
  readonly frame: Frame | undefined
  /** From `scopeFor`, to be given the transaction that the query begins. */
  readonly scope: TransactionScope | undefined
  /**
   * Hands the query to the driver. `finish` is given only if the answer matters. `label` goes at the end of the text,
   * which is then unique and so not worth preparing.
   */
  readonly send: (finish: Finish | undefined, label: string | undefined, hand: Hand) => void
  /** Fails the query without sending it. */
  readonly refuse: (error: unknown) => void
}

/** Postgres's codes for a statement that it refused. Those for a lost connection or a failing server are left out. */
const refused = /^(?!40003)([234][\dA-Z]|0A|P0|55)[\dA-Z]{3}$/

/** How a transaction has ended whose commit failed with this error. */
export const endingAfter = (error: unknown): TransactionEnd =>
  refused.test(codeOf(error) ?? "") ? "rollback" : "unknown"

/** Call it directly from the call that makes a query. If that is a `begin`, the calling code is inside it from now on. */
export const scopeFor = (text: string): TransactionScope | undefined =>
  !parserLoading() && statementsOf(text).actions[0]?.kind === "begin" ? enterTransaction() : undefined

/** A watch's trigger reads it with `reprise._act`, so that a `once` write does not outdate its own task's earlier reads. */
const labelOf = (act: string | undefined): string | undefined =>
  act && /^[\da-f-]{36}$/.test(act) ? `\n/* reprise act ${act} */` : undefined

export class Connection {
  transaction: Transaction | undefined
  private readonly database: TrackedDatabase
  private readonly ask: Ask
  readonly isPool: boolean
  private readonly settings = new Settings()
  private readonly session = new SessionMemo()
  private waiting: Promise<void> | undefined

  constructor(database: TrackedDatabase, ask: Ask, isPool = false) {
    this.database = database
    this.ask = ask
    this.isPool = isPool
  }

  /** Resolves once every query so far has been handed to the driver. */
  sent(): Promise<void> | undefined {
    return this.waiting
  }

  /** A query that needs no preparation is sent at once. On a single connection, none overtakes another. */
  request(request: Request): void {
    withoutAnswer(() => this.enqueue(request))
  }

  private enqueue(request: Request): void {
    const remote = request.frame ? undefined : remoteAmbient.getStore()?.step?.definition
    if (remote && remote.kind !== "write" && remote.ttl === undefined)
      return request.refuse(
        new InvalidInput(
          `Tool "${remote.name}"`,
          "of reprise/client used a tracked client, whose reads a server cannot follow. Give it a `ttl`, or use an untracked client and declare its `reads`.",
        ),
      )
    const turn = (this.isPool ? undefined : this.waiting) ?? parserLoading()
    const before = mayOnlyRead(request.frame) ? this.refuseWrites(request, turn) : turn
    const work = before ? before.then(() => this.start(request)) : this.start(request)
    if (!work) return
    const handed = work.catch(request.refuse)
    const waiting = Promise.all([this.waiting, handed]).then(() => {
      if (this.waiting === waiting) this.waiting = undefined
    })
    this.waiting = waiting
  }

  private async refuseWrites({ queries, frame }: Request, turn: Promise<unknown> | undefined): Promise<void> {
    await turn
    for (const query of queries.filter(({ text }) => statementsOf(text).touchesData)) {
      const reader = readerIn(frame)
      const reading = reader && (await this.read(query, reader))
      if (!reading || reading.mayWrite) throw refusalOfQuery(frame)
    }
  }

  private start(request: Request): Promise<void> | undefined {
    const { queries, frame, send } = request
    const preparations: Array<Promise<unknown> | undefined> = []
    const finishes: Finish[] = []
    let label: string | undefined
    let mayBeBatch = false
    for (const query of queries) {
      const { actions, touchesData, writes, callsFunction, hasChoice, namesSchemas } = statementsOf(query.text)
      if (actions[0]?.kind === "begin") this.begin(request)
      if (frame && touchesData) preparations.push(noteQuery(frame, this.transaction, writes))
      const reader = touchesData ? readerIn(frame) : undefined
      const found = reader && this.read(query, reader)
      if (found instanceof Promise) preparations.push(found)
      mayBeBatch ||= !writes && (hasChoice || namesSchemas || query.parameters.some(Array.isArray))
      // A function can set the role or the search path. The analysis of a step's own query finds out if it may.
      if (callsFunction && (!reader || writes)) this.session.forget()
      if (writes || callsFunction) label ??= labelOf(actIn(frame))
      for (const action of actions) {
        if (action.kind === "commit" || action.kind === "prepare") preparations.push(this.prepare())
        const finish = this.apply(action, query, request)
        if (finish) finishes.push(finish)
      }
      // A read that runs is followed by a new look at the marks anyway.
      const mayChangeData = writes || (callsFunction && !reader) || actions.some(({ kind }) => kind === "commit")
      if (frame && mayChangeData) {
        // Also now, because the end of a cursor or a stream is not reported.
        noteSqlWrite(frame)
        finishes.push(async () => noteSqlWrite(frame))
      }
    }
    const finish: Finish = async (answer) => {
      for (const each of finishes) await each(answer)
    }
    const go = () => send(finishes.length > 0 ? finish : undefined, label, handFor(frame, mayBeBatch))
    const pending = preparations.filter((each) => each !== undefined)
    if (pending.length > 0) return Promise.all(pending).then(go)
    go()
    return undefined
  }

  private read(query: Query, reader: Reader): Found | Promise<Found> {
    const setting = this.settings.first
    const { writes, actions } = statementsOf(query.text)
    if (setting !== undefined)
      cannotFollow(query, reader, `on a connection where ${setting} was set. Set it in the client's options`)
    // The analysis would send a query first, and `set transaction` and `lock` must come before any.
    else if (this.transaction && (writes || actions.some(({ kind }) => kind === "set" || kind === "reset")))
      cannotFollow(query, reader, "with a statement other than a select. Make it a write")
    else
      return this.database.read(query, reader, {
        ask: this.ask,
        session: this.session,
        isInTransaction: this.transaction !== undefined,
      })
    return undefined
  }

  /** A transaction whose writes cannot be made safe to commit is rolled back. */
  private prepare(): Promise<void> | undefined {
    const { transaction } = this
    return transaction?.prepare()?.catch(async (error: unknown) => {
      await this.ask("rollback").catch(() => {})
      await transaction.end("rollback")
      throw error
    })
  }

  private begin({ frame, scope }: Request): void {
    if (this.transaction) return
    this.transaction = beginTransaction("plain", frame, scope?.outer)
    if (scope) scope.transaction = this.transaction
  }

  /** The state changes as the statement is sent, because the next one may be sent before the answer comes. */
  private apply(action: Action, { text, parameters }: Query, request: Request): Finish | undefined {
    const { transaction } = this
    const given = (value: string | number | boolean) => (typeof value === "number" ? parameters[value - 1] : value)
    switch (action.kind) {
      case "begin":
        this.begin(request)
        break
      case "savepoint":
        transaction?.savepoint(action.name, stepsAround(request.frame))
        break
      case "release":
        transaction?.release(action.name)
        break
      case "rollback to": {
        this.session.rollBack()
        const undo = transaction?.rollbackTo(action.name)
        return undo && ((answer) => undo("error" in answer ? "unknown" : "rollback"))
      }
      case "set": {
        const isLocal = given(action.isLocal) === true
        if (transaction || !isLocal) this.settings.set(String(given(action.setting)).toLowerCase(), isLocal)
        break
      }
      case "reset":
        // In a pool it may reach another connection than the `set` did, and in a transaction it may be undone.
        if (!this.isPool && !transaction) this.settings.reset(action.setting)
        break
      default:
        this.leaveTransaction()
        return transaction && ((answer) => transaction.end(endingOf(action.kind, text, answer)))
    }
    return undefined
  }

  private leaveTransaction(): void {
    this.transaction = undefined
    this.settings.endTransaction()
    this.session.rollBack()
  }

  borrowedFrom(pool: Connection): this {
    this.settings.takeOn(pool.settings)
    this.session.borrowFrom(pool.session)
    return this
  }

  returnTo(pool: Connection): Promise<void> {
    pool.settings.takeOn(this.settings)
    this.session.returnTo(pool.session)
    return this.closed()
  }

  /** The server rolls back what a closed connection leaves open. */
  async closed(): Promise<void> {
    const { transaction } = this
    this.leaveTransaction()
    this.settings.clear()
    await transaction?.end("rollback")
  }
}

function endingOf(kind: Action["kind"], text: string, answer: Answer): TransactionEnd {
  if (kind === "rollback") return "rollback"
  // In a text with other statements, the error may have come after the commit.
  if ("error" in answer) return statementsOf(text).touchesData ? "unknown" : endingAfter(answer.error)
  return kind === "prepare" ? "unknown" : answer.commands.includes("COMMIT") ? "commit" : "rollback"
}
