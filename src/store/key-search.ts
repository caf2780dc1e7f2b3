// Finding a task key from what a person typed.
import * as Effect from "effect/Effect"
import { taskIdFor } from "../values/keys.ts"
import type { KeyName } from "../values/labels.ts"
import { printable } from "../values/text.ts"
import { attempt, type Database, type StoreError } from "./database.ts"

const column = (database: Database, sql: string, ...params: string[]): Effect.Effect<string[], StoreError> =>
  Effect.map(
    attempt(() => database.run([{ sql, params }])),
    ([table]) => table?.rows.map(([cell]) => cell ?? "") ?? [],
  )

/**
 * Whether the row's key has the job or part `word` for each word in `$2`. A word may also be a value inside a part, or
 * the day of a date. The first test is only quick: it spares parsing the rows that cannot match.
 */
const hasParts = `not exists (
  select from json_array_elements_text($2::text::json) word
  where case when strpos(lower(concat(task_key, key_parts)), lower(btrim(to_json(word)::text, '"'))) = 0
      and strpos(lower(task_key), lower(word)) = 0 then true
    else lower(word) <> lower(reprise._job(task_key, key_parts)) and not exists (
      select from jsonb_path_query(reprise._jsonb(key_parts), 'strict $.**') part
      where lower(word) in (lower(part #>> '{}'), substring(part #>> '{}' from '^(\\d{4}-\\d\\d-\\d\\d)T'))
    ) end)`

export function keySearch(database: Database, namespace: string, key: string) {
  const recorded = "select task_key from reprise._trajectories where namespace = $1"
  const listOf = (words: readonly string[]) => JSON.stringify(words.map((word) => printable(word.trim())))
  const typed = printable(key)
  return {
    /** Whether the store has heard of this very key, if only through a run that failed. */
    isKnown: Effect.map(
      column(
        database,
        `select 1 where exists (select from reprise._trajectories where task = $1)
          or exists (select from reprise._all_runs where task = $1) or exists (select from reprise._receipts where task = $1)`,
        taskIdFor(namespace, key),
      ),
      (rows) => rows.length > 0,
    ),
    /** The key with these parts that ran last, also if it only ever failed. */
    latestWithParts: (words: readonly string[]) =>
      column(
        database,
        `select task_key from (
          (select task_key, started_at as at from reprise._all_runs where namespace = $1 and ${hasParts} order by 2 desc limit 1)
          union all
          (select task_key, recorded_at from reprise._trajectories where namespace = $1 and ${hasParts} order by 2 desc limit 1)
        ) latest order by at desc limit 1`,
        namespace,
        listOf(words),
      ),
    /** The latest few. */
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
        ) tasks where namespace <> $1 and (starts_with(task_key, $3) or ${hasParts}) limit 5`,
        namespace,
        listOf(words),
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
