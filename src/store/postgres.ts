// The driver for a Postgres server. It keeps no session state, so it works behind a pooler in transaction mode.
import postgres from "postgres"
import { SECOND } from "../values/limits.ts"
import { type Cell, codeOf, type Driver, failure, TIMED_OUT } from "./driver.ts"
import type { Server, Tls } from "./url.ts"
import { Watchdog } from "./watchdog.ts"

/** A statement gets this much longer for each character that it sends: a second per megabyte. */
const MS_PER_CHARACTER = 1 / 1000
const SERIALIZATION_FAILURE = "40001"
/** The server's rules have no entry for this way to connect, or the server has no TLS. */
const REFUSES_TLS = /^(28000|SSL_NOT_SUPPORTED)$/

/**
 * The type of every parameter. The server infers the real one, so a statement is sent whole. Given no type, the driver
 * would first ask for it in a request that has no Sync message. PgBouncer counts those messages, so it would hand the
 * session to another client as soon as the statement before had been answered, and the request would hang.
 */
const UNKNOWN = 705
const untyped = (sql: postgres.Sql, params: readonly Cell[]) => params.map((param) => sql.typed(param, UNKNOWN))

interface Session {
  /** Behind a pooler, the next transaction may get a session that lacks the statements prepared in this one. */
  readonly isDirect: boolean
  /** The SQL functions count on seeing what others have committed since their transaction began. */
  readonly isReadCommitted: boolean
}

/** A pooler makes up the process id that it tells its clients. */
async function describe(pool: postgres.Sql): Promise<Session> {
  const sql = "select pg_backend_pid(), current_setting('default_transaction_isolation')"
  const rows = await pool.unsafe(sql).values()
  return { isDirect: rows[0]?.[0] === rows.state.pid, isReadCommitted: rows[0]?.[1] === "read committed" }
}

function sslOption(tls: Tls | undefined): postgres.Options<never>["ssl"] {
  if (!tls) return false
  const { check, isOptional, pfx, options } = tls
  // In this mode the driver finds out on the same connection that a server has no TLS.
  if (isOptional && !pfx && !options.key) return "prefer"
  return {
    ...Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)),
    ...(pfx && { pfx: Buffer.from(pfx, "base64") }),
    ...(check === "issuer" && { checkServerIdentity: () => undefined }),
    rejectUnauthorized: check !== "none",
  }
}

export function postgresDriver(options: { server: Server; timeoutMs: number; connections: number }): Driver {
  const { server, timeoutMs, connections } = options
  let { tls } = server
  const connect = () =>
    postgres(server.url, {
      max: connections,
      ssl: sslOption(tls),
      connect_timeout: (server.connectMs ?? timeoutMs) / SECOND,
      cancel_timeout: 1,
      idle_timeout: 60,
      keep_alive: 10,
      backoff: () => 0.05,
      fetch_types: false,
      unref_sockets: true,
      onnotice: () => {},
    })
  let pool = connect()
  let session: Session | undefined
  let describing: Promise<unknown> | undefined
  let isSilent = false
  const watchdog = new Watchdog(timeoutMs)

  function replacePool(): void {
    void Promise.allSettled([pool.end({ timeout: 1 })])
    pool = connect()
  }

  /** After a silent cut, each of the pool's other connections would cost a timeout of its own. */
  function abandon(used: postgres.Sql): void {
    if (pool !== used) return
    isSilent = true
    session = describing = undefined
    replacePool()
  }

  function explain(error: Error, used: postgres.Sql): Error {
    const code = codeOf(error)
    if (code === SERIALIZATION_FAILURE) session = undefined
    if (code !== "CONNECTION_DESTROYED") return error
    // Sending the other statements of an abandoned pool again would double their wait.
    return used === pool
      ? failure(code, "the connection ended, or the server is a standby")
      : failure(TIMED_OUT, "it has stopped answering")
  }

  /** Fails if `work` has neither settled nor called `heard` in time. */
  const inTime = <A, B>(
    ms: number,
    work: (used: postgres.Sql, heard: () => void) => Promise<A> & { cancel?(): unknown },
    read: (answer: A) => B,
  ) =>
    new Promise<B>((resolve, reject) => {
      const used = pool
      const heard = (isAnswer = false) => {
        if (used === pool) isSilent = false
        watchdog.end(wait, isAnswer)
      }
      // A database that sleeps when it is idle may take all of the URL's `connect_timeout` to wake.
      const allowedMs = ms + (server.connectMs && used.stats.connections === 0 ? server.connectMs : 0)
      const working = work(used, heard)
      const wait = watchdog.start(allowedMs, () => {
        reject(failure(TIMED_OUT, `no answer within ${Math.round(allowedMs)} ms`))
        // A cancel request has a connection of its own, which is likely to fail too.
        void Promise.allSettled([working.cancel?.()])
        abandon(used)
      })
      working.then(
        (answer) => {
          heard(true)
          resolve(read(answer))
        },
        (error: Error) => {
          heard()
          reject(explain(error, used))
        },
      )
    })

  const describeInTime = () => inTime(timeoutMs, describe, (found) => found)

  /** Like psql, it tries again without TLS if that was only preferred and the server will not have it. */
  async function firstContact(): Promise<void> {
    session = await describeInTime().catch((refusal: unknown) => {
      if (!tls?.isOptional || !REFUSES_TLS.test(codeOf(refusal) ?? "")) throw refusal
      tls = undefined
      replacePool()
      return describeInTime().catch((error: unknown) => {
        tls = server.tls
        replacePool()
        throw codeOf(refusal) === codeOf(error) ? refusal : error
      })
    })
    // A pooler may also hand the session on while a long statement is still arriving behind one that it has answered.
    if (!session.isDirect) pool.options.max_pipeline = 1
  }

  const contact = () => (describing ??= firstContact().finally(() => (describing = undefined)))

  function call(sql: string, params: readonly Cell[]): Promise<Cell[]> {
    if (!session) return contact().then(() => call(sql, params))
    const { isDirect, isReadCommitted } = session
    const characters = params.reduce((sum, param) => sum + (param?.length ?? 0), 0)
    const send = (used: postgres.Sql) => {
      const query = used.unsafe(sql, untyped(used, params), { prepare: isDirect, simple: false })
      const answer = query.values()
      if (isReadCommitted) return answer
      const isolate = used.unsafe("set transaction_isolation = 'read committed'", [], { simple: false })
      return Object.assign(
        used.batch([isolate, query]).then(() => answer),
        { cancel: () => query.cancel() },
      )
    }
    return inTime(timeoutMs + characters * MS_PER_CHARACTER, send, (rows) => {
      const cells: Cell[] = []
      for (const row of rows) for (const cell of row) cells.push(cell as Cell)
      return cells
    })
  }

  return {
    address: { server, timeoutMs },
    call,
    run: async (statements) => {
      if (!session) await contact()
      return inTime(
        timeoutMs,
        (used, heard) =>
          used.begin("isolation level read committed", (transaction) => {
            heard()
            return statements.map(({ sql, params = [] }) =>
              transaction
                .unsafe(sql, untyped(used, params), { simple: false })
                .values()
                .parsers(() => null),
            )
          }),
        (results) =>
          results.map((rows) => ({
            columns: (rows.columns ?? []).map(({ name, type }) => ({ name, type })),
            rows: Array.from(rows) as Cell[][],
          })),
      )
    },
    script: async (sql) => {
      if (!session) await contact()
      const connection = await pool.reserve()
      try {
        await connection.unsafe(sql)
      } catch (error) {
        await connection.unsafe("rollback").catch(() => {})
        throw error
      } finally {
        connection.release()
      }
    },
    close: () => pool.end({ timeout: isSilent ? 0 : timeoutMs / SECOND }),
  }
}
