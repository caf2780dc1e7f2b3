// A tracked client of each kind behind one shape, and reads that count how often they ran.

import { sql as fragment } from "drizzle-orm"
import { drizzle as onPg } from "drizzle-orm/node-postgres"
import { drizzle as onPostgres } from "drizzle-orm/postgres-js"
import pg from "pg"
import postgres from "postgres"
import { track } from "reprise/sql"
import { describe, onTestFinished } from "vitest"
import { slow } from "../support/tools.ts"

export const newSql = (url, options?) => postgres(url, { onnotice() {}, ...options })
export const newPool = (url, options?) => new pg.Pool({ connectionString: url, ...options })

export function ended(client) {
  onTestFinished(() => client.end())
  return client
}

/** `query` gives plain rows. `transaction` calls its body with the same shape, whose `transaction` is a savepoint. */
const overPostgres = (sql) => ({
  query: async (text, values = []) => [...(await sql.unsafe(text, values))],
  transaction: (body) => sql.begin((tx) => body(overPostgres(tx))),
})

function overPlain(query, connect, depth = 0) {
  const [begin, commit, rollback] = depth
    ? ["savepoint s", "release s", "rollback to s; release s"]
    : ["begin", "commit", "rollback"]
  return {
    query,
    async transaction(body) {
      const held = depth ? { query, release() {} } : await connect()
      await held.query(begin)
      try {
        const result = await body(overPlain(held.query, connect, depth + 1))
        await held.query(commit)
        return result
      } catch (error) {
        await held.query(rollback)
        throw error
      } finally {
        held.release()
      }
    },
  }
}

const rowsOf = (client) => async (text, values?) => (await client.query(text, values)).rows

const overDrizzle = (db) => ({
  async query(text, values = []) {
    const parts = text
      .split(/\$(\d+)/)
      .map((part, i) => (i % 2 ? fragment.param(values[part - 1]) : fragment.raw(part)))
    const result = await db.execute(fragment.join(parts))
    return result.rows ?? [...result]
  },
  transaction: (body) => db.transaction((tx) => body(overDrizzle(tx))),
})

/** Each takes a URL and the options of `track`, and also has `end`. */
export const clients = {
  postgres(url, options?) {
    const sql = track(newSql(url), options)
    return { ...overPostgres(sql), end: () => sql.end() }
  },
  "postgres with a plain begin"(url, options?) {
    const sql = track(newSql(url), options)
    const connect = async () => {
      const reserved = await sql.reserve()
      return { query: overPostgres(reserved).query, release: () => reserved.release() }
    }
    return { ...overPlain(overPostgres(sql).query, connect), end: () => sql.end() }
  },
  pg(url, options?) {
    const pool = track(newPool(url), options)
    const connect = async () => {
      const client = await pool.connect()
      return { query: rowsOf(client), release: () => client.release() }
    }
    return { ...overPlain(rowsOf(pool), connect), end: () => pool.end() }
  },
  "drizzle on postgres"(url, options?) {
    const db = track(onPostgres(newSql(url)), options)
    return { ...overDrizzle(db), end: () => db.$client.end() }
  },
  "drizzle on pg"(url, options?) {
    const db = track(onPg(newPool(url)), options)
    return { ...overDrizzle(db), end: () => db.$client.end() }
  },
}

/** One suite for each client. `npm test` runs it on the two drivers, on which the other clients are built. */
export function describeClients(title, define) {
  for (const name of Object.keys(clients))
    describe(title.replace("%s", name), name === "postgres" || name === "pg" ? {} : slow, () => define(name))
}

let readers = 0

/** Each call is a task of one read, and gives its value, whether it ran, its key spaces and its reason. */
export function reader(engine, run, options = {}) {
  const name = `read${readers++}`
  let runs = 0
  const read = engine.tool(
    { name, kind: "read", reads: [], partition: "shared", ...options },
    (...args) => (runs++, run(...args)),
  )
  return async (...args) => {
    const key = `${name} ${JSON.stringify(args)}`
    const before = runs
    const call = await engine.withTask(key, async (task) => ({
      value: await read(...args),
      reason: task.steps[0].reason,
    }))
    return { ...call, ran: runs > before, reads: (await engine.lookup(key)).steps[0].reads }
  }
}
