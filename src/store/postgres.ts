// The driver for a Postgres server. It keeps no session state, so it works behind a pooler in transaction mode.
import { setImmediate, setTimeout, clearTimeout } from "node:timers"
import postgres from "postgres"
import { SECOND } from "../values/limits.ts"
import { type Cell, codeOf, type Driver, failure, malformedUrl, TIMED_OUT } from "./driver.ts"

/** A statement gets this much longer for each character that it sends: a second per megabyte. */
const MS_PER_CHARACTER = 1 / 1000

/** What a pooler without prepared statements answers. The statement has not run. */
const lostStatement = new Set(["26000", "42P05"])

export function postgresDriver(url: string, options: { timeoutMs: number; connections: number }): Driver {
  const connect = () => {
    try {
      return postgres(url, {
        max: options.connections,
        connect_timeout: options.timeoutMs / SECOND,
        cancel_timeout: 1,
        idle_timeout: 60,
        backoff: () => 0.05,
        fetch_types: false,
        unref_sockets: true,
        onnotice: () => {},
        connection: { application_name: "reprise" },
      })
    } catch (error) {
      // The driver's own message may quote the URL, password and all.
      throw malformedUrl(codeOf(error))
    }
  }
  let pool = connect()
  let prepare = true

  const call = (sql: string, params: readonly Cell[]): Promise<Cell[]> =>
    new Promise((resolve, reject) => {
      const used = pool
      const prepared = prepare
      const query = used.unsafe(sql, params as Cell[], { prepare, simple: false }).values()
      const allowed = params.reduce((ms, param) => ms + (param?.length ?? 0) * MS_PER_CHARACTER, options.timeoutMs)
      let answered = false

      const giveUp = () => {
        if (answered) return
        reject(failure(TIMED_OUT, `no answer within ${Math.round(allowed)} ms`))
        void query.cancel()
        // After a silent cut, each of the pool's other connections would cost a timeout of its own.
        if (pool !== used) return
        pool = connect()
        void used.end({ timeout: 1 })
      }
      // An answer that arrived while this process was busy is read before the immediate runs.
      const timer = setTimeout(() => setImmediate(giveUp), allowed)

      query.then(
        (rows) => {
          answered = true
          clearTimeout(timer)
          resolve(Array.from(rows, (row) => row[0] as Cell))
        },
        (error: Error) => {
          answered = true
          clearTimeout(timer)
          if (!prepared || !lostStatement.has(codeOf(error) ?? "")) return reject(error)
          prepare = false
          resolve(call(sql, params))
        },
      )
    })

  return {
    call,
    run: async (statements) => {
      const results = await pool.begin((transaction) =>
        statements.map(({ sql, params = [] }) =>
          transaction
            .unsafe(sql, params as Cell[], { simple: false })
            .values()
            .parsers(() => null),
        ),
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
    close: () => pool.end({ timeout: options.timeoutMs / SECOND }),
  }
}
