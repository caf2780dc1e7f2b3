// One engine's way to its database: opens and migrates on first use, repeats a statement whose connection dropped,
// stops waiting on a server that has gone silent, and keeps what must still be stored once it is back.
//
// A statement may be sent again after an answer was lost, so every statement that changes state is safe to repeat.
import { clearTimeout, setTimeout } from "node:timers"
import { setTimeout as sleep } from "node:timers/promises"
import * as Effect from "effect/Effect"
import { type InvalidInput, isRepriseError, type SchemaMismatch, StoreUnavailable } from "../values/errors.ts"
import { messageOf } from "../values/thrown.ts"
import {
  type Address,
  type Cell,
  codeOf,
  type Driver,
  failure,
  type Statement,
  type Table,
  TIMED_OUT,
} from "./driver.ts"
import { ensureSchema } from "./migrate.ts"

export type StoreError = StoreUnavailable | SchemaMismatch | InvalidInput
export type Op<A> = Effect.Effect<A, StoreError>

/** A dropped connection, a server or pooler that shut it down, a serialization failure, a deadlock. */
const transient = /^(CONNECTION_(CLOSED|ENDED|DESTROYED)|ECONNRESET|EPIPE|08...|57P0[125]|40001|40P01)$/
const silent = new Set([TIMED_OUT, "CONNECT_TIMEOUT"])
const TRIES = 4
const PROBE_WAIT_MS = 100
const REPAY_EVERY_MS = 250

export const toStoreError = (error: unknown): StoreError =>
  isRepriseError(error)
    ? (error as StoreError)
    : new StoreUnavailable(messageOf(error) || (codeOf(error) ?? "no reason given"), codeOf(error))

export const attempt = <A>(work: () => Promise<A>): Op<A> => Effect.tryPromise({ try: work, catch: toStoreError })

export interface DatabaseOptions {
  readonly open: () => Promise<Driver>
  readonly migrate: boolean
  /** Called whenever the database is opened, which happens again after `close`. */
  readonly onOpen: () => void
}

export class Database {
  private readonly options: DatabaseOptions
  private opened: Promise<Driver> | undefined
  private migrated: Promise<void> | undefined
  private ready: Driver | undefined
  private isSilent = false
  /** How often it was closed during an outage. Trying again after that would open it again, and hold up an exit. */
  private timesAbandoned = 0
  private probe: Promise<unknown> | undefined
  private readonly owed = new Map<string, Statement>()
  private repaying: Promise<void> | undefined
  private reminder: NodeJS.Timeout | undefined

  constructor(options: DatabaseOptions) {
    this.options = options
  }

  /** The driver, whatever the state of the schema. */
  driver(): Promise<Driver> {
    if (this.opened) return this.opened
    this.options.onOpen()
    this.opened = this.options.open()
    this.opened.catch(() => (this.opened = undefined))
    return this.opened
  }

  /** Known once a statement has been sent. */
  get address(): Address | undefined {
    return this.ready?.address
  }

  private async connect(): Promise<Driver> {
    const driver = await this.driver()
    this.migrated ??= ensureSchema(driver, this.options.migrate).catch((error: unknown) => {
      this.migrated = undefined
      throw error
    })
    await this.migrated
    if (this.opened) this.ready = driver
    return driver
  }

  private async use<A>(work: (driver: Driver) => Promise<A>): Promise<A> {
    const { timesAbandoned } = this
    for (let tries = 1; ; tries++) {
      try {
        const answer = await work(this.ready ?? (await this.connect()))
        this.isSilent = false
        return answer
      } catch (error) {
        const code = codeOf(error) ?? ""
        this.isSilent = silent.has(code)
        if (tries === TRIES || timesAbandoned !== this.timesAbandoned || !transient.test(code)) throw error
      }
    }
  }

  /** What is owed goes first, so that this engine never reads past one of its own writes. */
  call(sql: string, params: readonly Cell[]): Promise<Cell[]> {
    const send = () => this.use((driver) => driver.call(sql, params))
    return this.owed.size === 0 ? send() : this.repay().then(send)
  }

  /** For work that can go on without the store: after one timeout it fails at once, until a probe gets through. */
  callIfUp(sql: string, params: readonly Cell[]): Promise<Cell[]> {
    if (!this.isSilent) return this.call(sql, params)
    const alreadyProbing = this.probe !== undefined
    this.probe ??= this.call("select null::text", [])
      .catch(() => {})
      .finally(() => (this.probe = undefined))
    return Promise.race([this.probe, alreadyProbing || sleep(PROBE_WAIT_MS)]).then(() =>
      this.isSilent ? Promise.reject(failure(TIMED_OUT, "it has stopped answering")) : this.call(sql, params),
    )
  }

  run(statements: readonly Statement[]): Promise<Table[]> {
    return this.use((driver) => driver.run(statements))
  }

  /** Keeps a statement until it has been stored. A later one with the same `id` takes its place. */
  owe(id: string, statement: Statement): void {
    // At the end of the queue, so that a repayment that is under way comes to it.
    this.owed.delete(id)
    this.owed.set(id, statement)
    this.remind()
  }

  private remind(): void {
    if (this.reminder) return
    this.reminder = setTimeout(() => {
      const { reminder } = this
      void this.repay()
        .catch(() => {})
        .then(() => {
          if (reminder !== this.reminder) return
          this.reminder = undefined
          if (this.owes) this.remind()
        })
    }, REPAY_EVERY_MS).unref()
  }

  get owes(): boolean {
    return this.owed.size > 0
  }

  repay(): Promise<void> {
    const all = async () => {
      for (const [id, statement] of this.owed) {
        await this.use((driver) => driver.call(statement.sql, statement.params ?? []))
        if (this.owed.get(id) === statement) this.owed.delete(id)
      }
    }
    this.repaying ??= all().finally(() => (this.repaying = undefined))
    return this.repaying
  }

  /** What is still owed is sent on the next use. */
  async close(): Promise<void> {
    if (this.isSilent || this.owes) this.timesAbandoned++
    clearTimeout(this.reminder)
    this.reminder = undefined
    const driver = await this.opened?.catch(() => undefined)
    this.opened = this.migrated = this.ready = undefined
    await driver?.close()
  }
}
