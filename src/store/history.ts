// What `reprise doctor` reads of a store. Each query looks at the latest rows alone, so that it is quick on a large store.
import { FOREVER } from "../values/limits.ts"
import type { Database, Op } from "./database.ts"
import { select } from "./savings.ts"

export interface ReadSpace {
  readonly space: string
  /** Empty if only the per-call cache has read it, because the cache does not store the names of tools. */
  readonly tools: string[]
}

export interface Watch {
  readonly table: string
  readonly space: string
  readonly prefix: string
  readonly namespace: string | null
  readonly namespace_column: string | null
  readonly status: "watched" | "broken" | "missing"
  readonly problem: string | null
}

export type History = [
  reads: ReadSpace[],
  written: Array<{ readonly space: string }>,
  writtenRoots: Array<{ readonly root: string }>,
  watches: Watch[],
  shareable: Array<{ readonly tool: string; readonly repeats: number; readonly ms: number }>,
  costly: Array<{ readonly tool: string; readonly lostMs: number }>,
  doubts: Array<{ readonly id: string; readonly namespace: string; readonly tool: string; readonly try: number }>,
  wrong: Array<{ readonly tool: string; readonly count: number }>,
]

const inScope = "($1::text is null or namespace = $1)"

/** The steps of the latest recordings. */
const recent = `select t.namespace, t.task, s.tool, s.kind, s.args, s.duration_ms, s.entry, reprise._jsonb(s.meta) as meta
  from (select * from reprise._trajectories where ${inScope} order by recorded_at desc limit 5000) t
  join reprise._steps s on s.recording = t.recording limit 100000`

/** A result with a `ttl` is meant to be renewed by time, so it needs no write. */
const reads = `select r ->> 0 as space, coalesce(array_agg(distinct tool) filter (where tool is not null), '{}') as tools
  from (
    select tool, meta from (${recent}) s where kind in ('read', 'pure')
    union all
    (select null, reprise._jsonb(meta) from reprise._entries where ${inScope} order by drop_at desc limit 20000)
  ) results, jsonb_array_elements(meta -> 'reads') r
  where (meta -> 'until')::float8 >= ${FOREVER} group by 1 order by 1`

// Every tenant runs the same code, so a write in any namespace shows that a key space is spelt right.
const written = `select distinct unnest(spaces) as space
  from (select spaces from reprise._listed where id not like 'horizon%' order by at desc limit 50000) i`
const writtenRoots =
  "select distinct substr(tag, 2) as root from reprise._marks where tag like '>_%' and strpos(tag, '/') = 0 and source <> 'a mismatch'"

const watches = `select format('%I.%I', table_schema, table_name) as table, space, prefix, namespace, namespace_column, status,
  problem from reprise.watches order by 1, 2`

/** Tools whose calls without a partition were made in three tasks or more, and never gave two tasks different results. */
const shareable = `select tool, sum(tasks - 1) as repeats, sum(ms * (tasks - 1)) as ms from (
    select tool, count(distinct task) as tasks, count(distinct meta -> 'sum') as results, avg(duration_ms) as ms
    from (${recent}) s where kind = 'read' and entry is null and not meta ? 'barred' and meta -> 'until' <> meta -> 'at'
    group by namespace, tool, args
  ) calls group by tool having max(tasks) >= 3 and max(results) = 1 order by 3 desc`

const costly = `select tool, -sum(net_saved_ms) as "lostMs" from reprise.tool_stats where ${inScope}
  group by tool having bool_or(is_costly) and sum(net_saved_ms) < 0 order by 2 desc`

const doubts = `select id, namespace, tool, try from reprise.receipts where ${inScope} and state = 'doubt' order by claimed_at`

const wrong = `select tool, count(*) from reprise._mismatches
  where ${inScope} and found_at > reprise._now() - interval '7 days' group by tool order by 2 desc, 1`

export function readHistory(database: Database, namespace: string | undefined): Op<History> {
  const scope = namespace ?? null
  return select(database, [
    [reads, scope],
    [written],
    [writtenRoots],
    [watches],
    [shareable, scope],
    [costly, scope],
    [doubts, scope],
    [wrong, scope],
  ])
}
