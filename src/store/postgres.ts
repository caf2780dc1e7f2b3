// The driver for a Postgres server. It keeps no session state, so it works behind a pooler in transaction mode.
import { performance } from "node:perf_hooks"
import { clearTimeout, setImmediate, setTimeout } from "node:timers"
import postgres from "postgres"
import { SECOND } from "../values/limits.ts"
import { type Cell, codeOf, type Driver, failure, malformedUrl, TIMED_OUT } from "./driver.ts"

/** A statement gets this much longer for each character that it sends: a second per megabyte. */
const MS_PER_CHARACTER = 1 / 1000
/** How often a statement's wait starts again when the delay is not the server's. */
const EXTENSIONS = 3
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
  /** When the latest answer came, and when its statement was sent. */
  const latest = { at: 0, sentAt: 0 }
  /** With its parameters' types, a statement that is not prepared still takes one round trip. */
  const parameterTypes = new Map<string, readonly number[]>()

  /** Fails if `work` has neither settled nor called `heard` in time. */
  const inTime = <A>(
    ms: number,
    work: (used: postgres.Sql, heard: () => void) => Promise<A> & { cancel?(): unknown },
  ) =>
    new Promise<A>((resolve, reject) => {
      const used = pool
      const sentAt = performance.now()
      const idleBefore = performance.nodeTiming.idleTime
      let extensions = 0
      let isAnswered = false
      const heard = () => {
        isAnswered = true
        if (used === pool) isSilent = false
        clearTimeout(timer)
      }
      const giveUp = () => {
        if (isAnswered) return
        // A burst is no outage: the statement waits behind this engine's others, or the process was too busy to send it.
        const wasBusy = performance.nodeTiming.idleTime - idleBefore < ms / 2
        const isQueueMoving = performance.now() - latest.at < ms / 2 && latest.sentAt < sentAt + ms / 2
        if ((wasBusy || isQueueMoving) && extensions++ < EXTENSIONS) return void timer.refresh()
        reject(failure(TIMED_OUT, `no answer within ${Math.round(ms)} ms`))
        // A cancel request has a connection of its own, which is likely to fail too.
        void Promise.allSettled([working.cancel?.()])
        // After a silent cut, each of the pool's other connections would cost a timeout of its own.
        if (pool !== used) return
        isSilent = true
        pool = connect()
        describing = undefined
        void Promise.allSettled([used.end({ timeout: 1 })])
      }
      const working = work(used, heard)
      // An answer that arrived while this process was busy is read before the immediate runs.
      // The statement's socket is what keeps the process alive, and Node recycles unreferenced timers more cheaply.
      const timer = setTimeout(() => setImmediate(giveUp), ms).unref()
      working.then(
        (answer) => {
          heard()
          latest.at = performance.now()
          latest.sentAt = sentAt
          resolve(answer)
        },
        (error: Error) => {
          heard()
          const code = codeOf(error)
          if (code === SERIALIZATION_FAILURE) server = undefined
          // What the other statements of a pool that was given up on are told. Sending them again would double their wait.
          if (code === "CONNECTION_DESTROYED" && used !== pool) reject(failure(TIMED_OUT, "it has stopped answering"))
          else if (code === "CONNECTION_DESTROYED")
            reject(failure(code, "the connection ended, or the server is a standby"))
          else reject(error)
        },
      )
    })

  async function call(sql: string, params: readonly Cell[]): Promise<Cell[]> {
    server ??= await (describing ??= inTime(options.timeoutMs, describe).finally(() => (describing = undefined)))
    const { isDirect, isReadCommitted } = server
    const types = parameterTypes.get(sql)
    const characters = params.reduce((sum, param) => sum + (param?.length ?? 0), 0)
    // In whole tenths of a second, since Node keeps a list of timers for each duration.
    const allowed = options.timeoutMs + Math.floor((characters * MS_PER_CHARACTER) / 100) * 100
    const rows = await inTime(allowed, (used) => {
      const values = types ? params.map((param, i) => used.typed(param, types[i] ?? 0)) : (params as Cell[])
      const query = used.unsafe(sql, values, { prepare: isDirect, simple: false })
      const answer = query.values()
      if (isReadCommitted) return answer
      const isolate = used.unsafe("set transaction_isolation = 'read committed'", [], { simple: false })
      return Object.assign(
        used.batch([isolate, query]).then(() => answer),
        { cancel: () => query.cancel() },
      )
    })
    if (!isDirect && !types) parameterTypes.set(sql, rows.statement.types)
    return Array.from(rows, (row) => row[0] as Cell)
  }

  return {
    call,
    run: async (statements) => {
      const results = await inTime(options.timeoutMs, (used, heard) =>
        used.begin("isolation level read committed", (transaction) => {
          heard()
          return statements.map(({ sql, params = [] }) =>
            transaction
              .unsafe(sql, params as Cell[], { simple: false })
              .values()
              .parsers(() => null),
          )
        }),
      )
      return results.map((rows) => ({
        columns: (rows.columns ?? []).map(({ name, type }) => ({ name, type })),
        rows: Array.from(rows) as Cell[][],
      }))
    },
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
