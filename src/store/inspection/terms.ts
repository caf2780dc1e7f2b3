// The terms that the inspection's queries are built from.
import { and, type Column, type SQL, type SQLWrapper, sql } from "drizzle-orm"
import type { Position } from "../inspection-types.ts"

/** A time as ISO text. It keeps the microseconds, because it also serves as the cursor of a page. */
export const iso = (time: Column) => sql<string>`to_char(${time} at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`

export const equals = (column: Column | SQL, value: string | undefined) =>
  value === undefined ? undefined : sql`${column} = ${value}`

export const before = (time: Column, id: Column, after: Position | undefined) =>
  after && sql`${time} <= ${after[0]}::timestamptz and (${time}, ${id}) < (${after[0]}::timestamptz, ${after[1]})`

/** The columns `job` and `keyParts`, as the views have them. */
export const named = (key: SQLWrapper, parts: SQLWrapper) => ({
  job: sql<string>`reprise._job(${key}, ${parts})`,
  keyParts: sql`reprise._parts(${key}, ${parts})`.mapWith((json: string) => JSON.parse(json) as unknown[] | null),
})

/** The stored parts of a task's key, from its recording or else from its latest run that has them. */
export const partsOfTask = (task: SQLWrapper | string) => sql`coalesce(
  (select p.key_parts from reprise._trajectories p where p.task = ${task}),
  (select p.key_parts from reprise._all_runs p where p.task = ${task} order by p.started_at desc limit 1))`

export const contains = (text: SQLWrapper, word: string) => sql`strpos(lower(${text}), lower(${word})) > 0`

/** A shorter word is not looked for in the digest at the end of a key, where it would often match by chance. */
const DIGEST_WORD = 8

/** Whether each word is in the key or among its parts. */
export const hasWords = (key: Column, parts: Column, words: readonly string[]) =>
  and(
    ...words.map((word) => {
      const skipsDigest = word.length < DIGEST_WORD && !word.includes(":")
      const inKey = and(contains(key, word), skipsDigest ? contains(sql`reprise._job(${key}, null)`, word) : undefined)
      return sql`(${inKey} or ${contains(parts, JSON.stringify(word).slice(1, -1))})`
    }),
  )
