// Finding a task key from what a person typed.
import * as Effect from "effect/Effect"
import { taskIdFor } from "../values/keys.ts"
import type { KeyName } from "../values/labels.ts"
import { printable } from "../values/text.ts"
import { attempt, type Database, type StoreError } from "./database.ts"

const column = (database: Database, sql: string, ...params: string[]): Effect.Effect<string[], StoreError> =>
  Effect.map(
    attempt(() => database.run([{ sql: "set local jit = off" }, { sql, params }])),
    ([, table]) => table?.rows.map(([cell]) => cell ?? "") ?? [],
  )

/**
 * Whether each of the words, which are the parameters from `$2` on, is the row's job or one of its parts. A word may
 * also be a value inside a part, or the day of a date. The first test spares parsing the rows that cannot match.
 */
const hasParts = (words: readonly string[]) =>
  words
    .map((_, index) => `lower($${index + 2}::text)`)
    .map(
      (word) => `case when strpos(lower(task_key), ${word}) > 0
          or strpos(lower(key_parts), btrim(to_json(${word})::text, '"')) > 0
        then ${word} = lower(reprise._job(task_key, key_parts)) or exists (
          select from jsonb_path_query(reprise._jsonb(key_parts), 'strict $.**') part
          where ${word} in (lower(part #>> '{}'), substring(part #>> '{}' from '^([0-9-]{10})T')))
        end`,
    )
    .join(" and ")

export function keySearch(database: Database, namespace: string, key: string) {
  const recorded = "select task_key from reprise._trajectories where namespace = $1"
  const listOf = (words: readonly string[]) => words.map((word) => printable(word.trim()))
  const typed = printable(key)
  return {
    /** Whether the store knows exactly this key, even if only from a run that failed. */
    isKnown: Effect.map(
      column(
        database,
        `select 1 where exists (select from reprise._trajectories where task = $1)
          or exists (select from reprise._all_runs where task = $1) or exists (select from reprise._receipts where task = $1)`,
        taskIdFor(namespace, key),
      ),
      (rows) => rows.length > 0,
    ),
    /** The key with these parts whose run began last, also if it only ever failed. A recording may have no logged run. */
    latestWithParts: (words: readonly string[]) =>
      column(
        database,
        `select task_key from (
          (select task_key, started_at as at from reprise._all_runs where namespace = $1 and ${hasParts(words)} order by 2 desc limit 1)
          union all
          (select task_key, recorded_at - duration_ms * interval '1 ms' from reprise._trajectories
            where namespace = $1 and ${hasParts(words)} order by recorded_at desc limit 1)
        ) latest order by at desc limit 1`,
        namespace,
        ...listOf(words),
      ),
    /** The latest few keys that start with the typed text. */
    startingWith: column(
      database,
      `${recorded} and starts_with(task_key, $2) order by recorded_at desc limit 6`,
      namespace,
      typed,
    ),
    otherNamespaces: (words: readonly string[]) =>
      column(
        database,
        `select distinct namespace from (
          select namespace, task_key, key_parts from reprise._trajectories
          union all select namespace, task_key, key_parts from reprise._all_runs where outcome = 'failed'
        ) tasks where namespace <> $1 and (starts_with(task_key, $${words.length + 2}) or ${hasParts(words)}) limit 5`,
        namespace,
        ...listOf(words),
        typed,
      ),
    /** Keys that may be what was meant, the latest first. */
    candidates: Effect.map(
      column(
        database,
        `select json_build_object('key', task_key, 'job', reprise._job(task_key, key_parts), 'keyParts', reprise._parts(task_key, key_parts))
        from (select task_key, key_parts from reprise._trajectories where namespace = $1 order by recorded_at desc limit 5000) t`,
        namespace,
      ),
      (rows) => rows.map((row) => JSON.parse(row) as KeyName),
    ),
  }
}
