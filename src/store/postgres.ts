// The driver for a Postgres server. It keeps no session state, so it works behind a pooler in transaction mode.
import postgres from "postgres"
import { SECOND } from "../values/limits.ts"
import { type Cell, codeOf, type Driver, failure, malformedUrl, TIMED_OUT } from "./driver.ts"
import { Watchdog } from "./watchdog.ts"

/** A statement gets this much longer for each character that it sends: a second per megabyte. */
const MS_PER_CHARACTER = 1 / 1000
const SERIALIZATION_FAILURE = "40001"

interface Server {
  /** Behind a pooler, the next transaction may get a session that lacks the statements prepared in this one. */
  readonly isDirect: boolean
  /** The SQL functions count on seeing what others have committed since their transaction began. */
  readonly isReadCommitted: boolean
}

/** A pooler makes up the process id that it tells its clients. */
async function describe(pool: postgres.Sql): Promise<Server> {
  const sql = "select pg_backend_pid(), current_setting('default_transaction_isolation')"
  const rows = await pool.unsafe(sql).values()
  return { isDirect: rows[0]?.[0] === rows.state.pid, isReadCommitted: rows[0]?.[1] === "read committed" }
}

export function postgresDriver(url: string, options: { timeoutMs: number; connections: number }): Driver {
  const connect = () => {
    try {
      return postgres(url, {
        max: options.connections,
        connect_timeout: options.timeoutMs / SECOND,
        cancel_timeout: 1,
        idle_timeout: 60,
        keep_alive: 10,
        backoff: () => 0.05,
        fetch_types: false,
        unref_sockets: true,
        onnotice: () => {},
        connection: { application_name: "reprise" },
        // A standby may not have heard of a write yet, and would call its results fresh.
        ...(url.includes("target_session_attrs=") ? {} : { target_session_attrs: "primary" }),
      })
    } catch (error) {
      // The driver's own message may quote the URL, password and all.
      throw malformedUrl(codeOf(error))
    }
  }
  let pool = connect()
  let server: Server | undefined
  let describing: Promise<Server> | undefined
  let isSilent = false
  const watchdog = new Watchdog(options.timeoutMs)
  /** With its parameters' types, a statement that is not prepared still takes one round trip. */
  const parameterTypes = new Map<string, readonly number[]>()

  /** After a silent cut, each of the pool's other connections would cost a timeout of its own. */
  function abandon(used: postgres.Sql): void {
    if (pool !== used) return
    isSilent = true
    pool = connect()
    describing = undefined
    void Promise.allSettled([used.end({ timeout: 1 })])
  }

  function explain(error: Error, used: postgres.Sql): Error {
    const code = codeOf(error)
    if (code === SERIALIZATION_FAILURE) server = undefined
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
      const working = work(used, heard)
      const wait = watchdog.start(ms, () => {
        reject(failure(TIMED_OUT, `no answer within ${Math.round(ms)} ms`))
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

  function call(sql: string, params: readonly Cell[]): Promise<Cell[]> {
    if (!server) {
      describing ??= inTime(options.timeoutMs, describe, (found) => (server = found)).finally(
        () => (describing = undefined),
      )
      return describing.then(() => call(sql, params))
    }
    const { isDirect, isReadCommitted } = server
    const types = isDirect ? undefined : parameterTypes.get(sql)
    const characters = params.reduce((sum, param) => sum + (param?.length ?? 0), 0)
    const send = (used: postgres.Sql) => {
      const values = types ? params.map((param, i) => used.typed(param, types[i] ?? 0)) : (params as Cell[])
      const query = used.unsafe(sql, values, { prepare: isDirect, simple: false })
      const answer = query.values()
      if (isReadCommitted) return answer
      const isolate = used.unsafe("set transaction_isolation = 'read committed'", [], { simple: false })
      return Object.assign(
        used.batch([isolate, query]).then(() => answer),
        { cancel: () => query.cancel() },
      )
    }
    return inTime(options.timeoutMs + characters * MS_PER_CHARACTER, send, (rows) => {
      if (!isDirect && !types) parameterTypes.set(sql, rows.statement.types)
      const cells: Cell[] = []
      for (const row of rows) cells.push(row[0] as Cell)
      return cells
    })
  }

  return {
    call,
    run: (statements) =>
      inTime(
        options.timeoutMs,
        (used, heard) =>
          used.begin("isolation level read committed", (transaction) => {
            heard()
            return statements.map(({ sql, params = [] }) =>
              transaction
                .unsafe(sql, params as Cell[], { simple: false })
                .values()
                .parsers(() => null),
            )
          }),
        (results) =>
          results.map((rows) => ({
            columns: (rows.columns ?? []).map(({ name, type }) => ({ name, type })),
            rows: Array.from(rows) as Cell[][],
          })),
      ),
    script: async (sql) => {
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
    close: () => pool.end({ timeout: isSilent ? 0 : options.timeoutMs / SECOND }),
  }
}
