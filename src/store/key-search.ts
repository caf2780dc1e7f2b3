// Finding a task key from what a person typed.
import * as Effect from "effect/Effect"
import { taskIdFor } from "../values/keys.ts"
import { printable } from "../values/text.ts"
import { attempt, type Database, type StoreError } from "./database.ts"

const column = (database: Database, sql: string, ...params: string[]): Effect.Effect<string[], StoreError> =>
  Effect.map(
    attempt(() => database.run([{ sql, params }])),
    ([table]) => table?.rows.map(([cell]) => cell ?? "") ?? [],
  )

export function keySearch(database: Database, namespace: string, key: string) {
  const recorded = "select task_key from reprise._trajectories where namespace = $1"
  const typed = printable(key)
  return {
    /** Whether the store has heard of this very key, if only through a run that failed. */
    isKnown: Effect.map(
      column(
        database,
        `select 1 where exists (select from reprise._trajectories where task = $1)
          or exists (select from reprise._runs where task = $1) or exists (select from reprise._receipts where task = $1)`,
        taskIdFor(namespace, key),
      ),
      (rows) => rows.length > 0,
    ),
    /** The latest few. */
    startingWith: column(
      database,
      `${recorded} and starts_with(task_key, $2) order by recorded_at desc limit 6`,
      namespace,
      typed,
    ),
    otherNamespaces: column(
      database,
      "select distinct namespace from reprise._trajectories where namespace <> $1 and starts_with(task_key, $2) limit 5",
      namespace,
      typed,
    ),
    /** Keys that may be what was meant, the latest first. */
    candidates: column(database, `${recorded} order by recorded_at desc limit 5000`, namespace),
  }
}
