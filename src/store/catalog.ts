// What the store's catalogue says about a tracked query. The SQL is in migrations/routines/tracked.sql.
import * as Effect from "effect/Effect"
import type { Connection } from "./connection.ts"
import { attempt, type Op } from "./database.ts"
import { routine } from "./routine.ts"

/** Tells one running database from every other, also from its own replicas and copies. Any role may ask. */
export const DATABASE_IDENTITY = `pg_catalog.concat(pg_catalog.current_database(), ' ',
  pg_catalog.date_part('epoch', pg_catalog.pg_postmaster_start_time())::pg_catalog.numeric)`

const describeNames = routine("_describe_names", { names: "json" })

export const catalogOperations = (connection: Connection) => ({
  identity: Effect.map(
    attempt(() => connection.sendIfUp({ sql: `select ${DATABASE_IDENTITY}`, params: [] })),
    ([identity]) => identity,
  ),

  /** For each name, everything that it could mean. */
  describeNames: (names: readonly object[]): Op<unknown[][]> =>
    Effect.map(
      attempt(() => connection.sendIfUp(describeNames({ names }))),
      (cells) => cells.map((cell) => JSON.parse(cell ?? "[]") as unknown[]),
    ),

  redefinedAt: (space: string): number => connection.redefinedAt(space),
})
