// drizzle over either driver, for inspection. Import it lazily: a replay never needs it.
import { drizzle, type PgRemoteDatabase } from "drizzle-orm/pg-proxy"
import type * as Effect from "effect/Effect"
import { attempt, type Database, type StoreError } from "./database.ts"

const BOOLEAN = 16

/**
 * For selects whose parameters are strings and numbers. Columns of the schema come back typed, and computed ones as
 * text unless they are given a `mapWith`.
 */
export function query<A>(
  database: Database,
  work: (db: PgRemoteDatabase) => PromiseLike<A>,
): Effect.Effect<A, StoreError> {
  const db = drizzle(async (sql, params) => {
    // Compiling one of these queries takes longer than it saves.
    const statements = [{ sql: "set local jit = off" }, { sql, params: params.map(String) }]
    const [, { columns, rows } = { columns: [], rows: [] }] = await database.run(statements)
    return {
      rows: rows.map((row) => row.map((cell, i) => (cell && columns[i]?.type === BOOLEAN ? cell === "t" : cell))),
    }
  })
  return attempt(async () => {
    try {
      return await work(db)
    } catch (error) {
      // drizzle's own message quotes the parameters, which are users' payloads.
      throw error instanceof Error && error.cause instanceof Error ? error.cause : error
    }
  })
}
