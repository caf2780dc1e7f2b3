// Tracking for the package `postgres`. A query there is lazy: it is built by one call, and handed to its `handler`
// when it is first awaited. So each query gets a handler that goes through the connection.

import { setTimeout as sleep } from "node:timers/promises"
import {
  ambient,
  beginTransaction,
  inTransaction,
  noteSqlWrite,
  stepsAround,
  type Transaction,
  withoutAnswer,
} from "../../engine/index.ts"
import { SECOND } from "../../values/limits.ts"
import {
  type Answer,
  Connection,
  endingAfter,
  type Finish,
  type Hand,
  handed,
  handFor,
  scopeFor,
} from "../connection.ts"
import { DATABASE, type Query, type TrackedDatabase } from "../database.ts"
import { parserLoading } from "../parser.ts"
import { keepContext } from "./callbacks.ts"
import { overlay } from "./overlay.ts"

interface Built {
  readonly text: string
  readonly values: unknown[]
  readonly oids: number[]
}

/** The fields of the driver's query that are used here. */
interface Lazy {
  handler: (query: Lazy) => void
  parts?: Lazy[]
  strings: readonly string[]
  options: { prepare?: boolean }
  cursorRows?: number
  built: Built
  build(): Built
  reject(error: unknown): void
  fulfil: (result: unknown) => void
  fail: (error: unknown) => void
}

type Body = (sql: Sql) => unknown

export interface Sql {
  (...args: unknown[]): unknown
  options: { max: number; transform: { value: { to?: unknown } } }
  unsafe: (text: string, ...rest: unknown[]) => { raw(): Promise<Buffer[][]> }
  file: (...args: unknown[]) => unknown
  batch: (...args: unknown[]) => unknown
  begin(...args: unknown[]): Promise<unknown>
  savepoint(...args: unknown[]): Promise<unknown>
  rollback(): Promise<void>
  prepare(name: string): unknown
  reserve(): Promise<Sql>
  release(): void
  end(...args: unknown[]): Promise<void>
}

/** The fields in which a query keeps what was given to `forEach` and `cursor`. */
const CALLBACKS = ["forEachFn", "cursorFn"]

const isLazy = (value: unknown): value is Lazy => value instanceof Promise && "handler" in value

/** For the promises of `begin` and `reserve`, which have `cancel` and `signal`. */
function cancellable<T>(original: Promise<unknown>, promise: Promise<T>): Promise<T> {
  const { cancel, signal } = original as { cancel?: () => void; signal?: (signal: unknown) => void }
  return Object.assign(promise, { cancel, signal: (given: unknown) => (signal?.(given), promise) })
}

function finishFirst(query: Lazy, finish: Finish): void {
  const { fulfil, fail } = query
  const after = (answer: Answer, next: () => void) => void finish(answer).then(next, fail)
  query.fulfil = (result) => {
    const results = [result, ...(Array.isArray(result) ? result.filter(Array.isArray) : [])]
    after({ commands: results.map((each) => (each as { command?: unknown })?.command) }, () => fulfil(result))
  }
  query.fail = (error) => after({ error }, () => fail(error))
}

function handAnswer(query: Lazy, hand: Hand): void {
  // A cursor replaces `fulfil` and `fail` for each page.
  if (query.cursorRows) return
  const { fulfil, fail } = query
  query.fulfil = (result) => hand(() => fulfil(result))
  query.fail = (error) => hand(() => fail(error))
}

function addLabel(query: Lazy, label: string): void {
  if (query.strings.length === 0) return
  const built = query.build()
  query.built = { ...built, text: built.text + label }
  query.options = { ...query.options, prepare: false }
}

class Tracker {
  private readonly root: Sql
  private readonly database: TrackedDatabase

  constructor(root: Sql, database: TrackedDatabase) {
    this.root = root
    this.database = database
  }

  /** `raw` keeps the client's own parsers and transforms away from the answer. */
  private connectionOn(sql: Sql, isPool = false): Connection {
    return new Connection(this.database, async (text) => (await sql.unsafe(text).raw())[0]?.[0]?.toString(), isPool)
  }

  private queryOf(lazy: Lazy): Query {
    // The driver reads a file after its handler is called, so the text cannot be known here.
    if (lazy.strings.length === 0) return { text: "sql.file()", parameters: [], areParametersPlain: false }
    const { text, values, oids } = lazy.build()
    const isTyped = (value: unknown, index: number) =>
      oids[index] !== 0 && [value].flat().some((each) => typeof each === "string")
    return {
      text,
      parameters: values,
      areParametersPlain: !this.root.options.transform.value.to && !values.some(isTyped),
    }
  }

  private watch(lazy: unknown, connection: Connection): unknown {
    if (!isLazy(lazy)) return lazy
    const { handler } = lazy
    const madeIn = ambient.getStore()
    const scope =
      connection.isPool || connection.transaction || lazy.strings.length !== 1
        ? undefined
        : scopeFor(lazy.strings[0] ?? "")
    const request = () => {
      let queries: Query[]
      try {
        queries = (lazy.parts ?? [lazy]).map((part) => this.queryOf(part))
      } catch {
        // The driver fails to build it in the same way, and reports that.
        return handler(lazy)
      }
      const send = (finish: Finish | undefined, label: string | undefined, hand: Hand) => {
        if (label) for (const part of lazy.parts ?? [lazy]) addLabel(part, label)
        handAnswer(lazy, hand)
        if (finish) finishFirst(lazy, finish)
        handler(lazy)
      }
      keepContext(lazy, CALLBACKS)
      const frame = ambient.getStore() ?? madeIn
      connection.request({ queries, frame, scope, send, refuse: (error) => lazy.reject(error) })
    }
    lazy.handler = Object.assign(request, handler)
    return lazy
  }

  private wrap(sql: Sql, connection: Connection, fields: Record<PropertyKey, unknown>): Sql {
    const watched =
      (make: (...args: never[]) => unknown) =>
      (...args: unknown[]) =>
        this.watch(make(...(args as never[])), connection)
    return overlay(
      sql,
      {
        unsafe: watched(sql.unsafe),
        file: watched(sql.file),
        batch: watched(sql.batch),
        [DATABASE]: this.database,
        ...fields,
      },
      { apply: (_sql, _this, args) => this.watch(sql(...args), connection) },
    )
  }

  pool(): Sql {
    const { root } = this
    const connection = this.connectionOn(root, root.options.max !== 1)
    const end = async (options?: { timeout?: number | null }) => {
      // The driver waits for the queries that it has been handed. One that was started in this tick comes a moment later.
      await Promise.resolve()
      const patience = typeof options?.timeout === "number" ? [sleep(options.timeout * SECOND, 0, { ref: false })] : []
      await Promise.race([connection.sent(), ...patience])
      return root.end(options).finally(() => connection.closed())
    }
    const reserve = () => {
      const reserving = withoutAnswer(() => root.reserve())
      return cancellable(
        reserving,
        reserving.then(async (sql) => (await parserLoading(), this.reserved(sql, connection))),
      )
    }
    const begin = (...args: unknown[]) => this.begin(args, connection)
    return this.wrap(root, connection, { begin, reserve, end, [Symbol.asyncDispose]: end })
  }

  private reserved(sql: Sql, pool: Connection): Sql {
    const connection = this.connectionOn(sql).borrowedFrom(pool)
    const giveBack = () => {
      void connection.returnTo(pool)
      withoutAnswer(() => sql.release())
    }
    const release = () => void (connection.sent()?.then(giveBack) ?? giveBack())
    return this.wrap(sql, connection, {
      release,
      [Symbol.dispose]: release,
      [Symbol.asyncDispose]: async () => release(),
    })
  }

  private begin(args: unknown[], pool: Connection): Promise<unknown> {
    const frame = ambient.getStore()
    const transaction = beginTransaction("scoped", frame)
    let connection: Connection | undefined
    let isCommitting = false
    let isPrepared = false
    const body = async (sql: Sql) => {
      connection = this.connectionOn(sql).borrowedFrom(pool)
      connection.transaction = transaction
      const result = await this.scope(sql, connection, transaction, args.at(-1) as Body, {
        rollback: () => sql.rollback().then(() => transaction.end("rollback")),
        prepare: (name: string) => ((isPrepared = true), sql.prepare(name)),
      })
      await transaction.prepare()
      isCommitting = true
      return result
    }
    const inStep = (sql: Sql) => ambient.run(frame, body, sql)
    const running = withoutAnswer(() => this.root.begin(...args.slice(0, -1), inStep))
    const ended = running.then(
      (result) => transaction.end(isPrepared ? "unknown" : "commit").then(() => result),
      (error: unknown) =>
        transaction.end(isCommitting ? endingAfter(error) : "rollback").then(() => Promise.reject(error)),
    )
    const returned = ended.finally(() => {
      if (isCommitting) noteSqlWrite(frame)
      return connection?.returnTo(pool)
    })
    // The driver sends the commit itself, so its answer does not come through the connection.
    return cancellable(running, handed(returned, handFor(frame, false)))
  }

  /** Runs the body of a transaction or a savepoint. The driver awaits each query of an array that the body returns. */
  private async scope(
    sql: Sql,
    connection: Connection,
    transaction: Transaction,
    body: Body,
    fields: Record<string, unknown>,
  ) {
    const nested =
      (method: "begin" | "savepoint") =>
      (...args: unknown[]) => {
        const isTemplate = Array.isArray(args[0])
        const inner: Body = isTemplate ? (scoped) => scoped(...args) : (args.at(-1) as Body)
        return this.savepoint(
          (run) => sql[method](...(isTemplate ? [] : args.slice(0, -1)), run),
          connection,
          transaction,
          inner,
        )
      }
    const scoped = this.wrap(sql, connection, { begin: nested("begin"), savepoint: nested("savepoint"), ...fields })
    try {
      return await inTransaction(transaction, async () => {
        const result = body(scoped)
        return Array.isArray(result) ? Promise.all(result) : result
      })
    } finally {
      await connection.sent()
    }
  }

  private async savepoint(
    open: (body: Body) => Promise<unknown>,
    connection: Connection,
    transaction: Transaction,
    body: Body,
  ) {
    await connection.sent()
    const name = Symbol("savepoint")
    transaction.savepoint(name, stepsAround(ambient.getStore()))
    const undo = () => transaction.rollbackTo(name)?.("rollback")
    try {
      return await open((sql) =>
        this.scope(sql, connection, transaction, body, { rollback: () => sql.rollback().then(undo) }),
      )
    } catch (error) {
      await undo()
      throw error
    } finally {
      transaction.release(name)
    }
  }
}

export const trackPostgres = (sql: Sql, database: TrackedDatabase): Sql => new Tracker(sql, database).pool()
