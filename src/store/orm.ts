// drizzle over either driver, for inspection and upkeep. Import it lazily: a replay never needs it.
import { drizzle, type PgRemoteDatabase } from "drizzle-orm/pg-proxy"
import type * as Effect from "effect/Effect"
import { attempt, type Database, type StoreError } from "./database.ts"
import type { Cell, Statement } from "./driver.ts"

const BOOLEAN = 16

const toCell = (param: unknown): Cell =>
  param === null || param === undefined ? null : param instanceof Date ? param.toISOString() : `${param as string}`

/** A built query as a statement for `Database.run`, which runs several in one transaction. */
export const toStatement = ({ sql, params }: { sql: string; params: unknown[] }): Statement => ({
  sql,
  params: params.map(toCell),
})

/** Columns of the schema come back typed. Computed ones come back as text, unless they are given a `mapWith`. */
export function query<A>(
  database: Database,
  work: (db: PgRemoteDatabase) => PromiseLike<A>,
): Effect.Effect<A, StoreError> {
  const db = drizzle(async (sql, params, method) => {
    const [{ columns, rows } = { columns: [], rows: [] }] = await database.run([toStatement({ sql, params })])
    const values = rows.map((row) => row.map((cell, i) => (cell && columns[i]?.type === BOOLEAN ? cell === "t" : cell)))
    const named = () => values.map((row) => Object.fromEntries(columns.map(({ name }, i) => [name, row[i]])))
    return { rows: method === "all" ? values : named() }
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
