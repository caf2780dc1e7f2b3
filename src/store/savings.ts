// Stores the counts of calls, and reads the figures that are made of them. The SQL is in migrations/routines/reports.sql.
import * as Effect from "effect/Effect"
import { attempt, type Database, type Op } from "./database.ts"
import type { Cell } from "./driver.ts"

/** From bucket to count. */
export type Histogram = Record<number, number>

/** What plans saved and wasted. The row's own sums include these savings, and `_figures` subtracts the waste from them. */
export interface PlanCounts {
  /** Guesses that their task used, and those that it did not. */
  readAhead: number
  wasted: number
  /** Turns that were answered in a model's place. */
  plannedTurns: number
  savedMs: number
  savedCost: number
  savedInputTokens: number
  savedOutputTokens: number
  wastedMs: number
  wastedCost: number
  wastedInputTokens: number
  wastedOutputTokens: number
}

export const noPlanCounts = (): PlanCounts => ({
  readAhead: 0,
  wasted: 0,
  plannedTurns: 0,
  savedMs: 0,
  savedCost: 0,
  savedInputTokens: 0,
  savedOutputTokens: 0,
  wastedMs: 0,
  wastedCost: 0,
  wastedInputTokens: 0,
  wastedOutputTokens: 0,
})

/** A row of `_tool_counts`, under its column names. */
export interface Counts {
  readonly namespace: string
  readonly tool: string
  readonly kind: string
  readonly at: number
  hits: number
  misses: number
  uncached: number
  failures: number
  checked: number
  wrong: number
  hit_ms: number
  miss_ms: number
  saved_ms: number
  saved_cost: number
  result_tokens: number
  saved_input_tokens: number
  saved_output_tokens: number
  readonly hit_times: Histogram
  readonly miss_times: Histogram
  readonly extra_times: Histogram
  plans?: PlanCounts
}

export const addCounts = (database: Database, writer: string, batch: number, counts: readonly Counts[]): Op<unknown> =>
  attempt(() => database.callIfUp("select reprise._count($1, $2, $3)", [writer, String(batch), JSON.stringify(counts)]))

/** Each query's rows as objects, from one transaction. */
export const select = <Rows extends unknown[][]>(database: Database, queries: Array<[string, ...Cell[]]>): Op<Rows> =>
  Effect.map(
    attempt(() =>
      database.run([
        { sql: "set transaction isolation level repeatable read" },
        { sql: "set local jit = off" },
        ...queries.map(([sql, ...params]) => ({ sql: `select to_json(q) from (${sql}) q`, params })),
      ]),
    ),
    (tables) => tables.slice(2).map(({ rows }) => rows.map(([json]) => JSON.parse(json ?? "") as unknown)) as Rows,
  )

/** Rows of one grain from `from` up to but not including `to`, in milliseconds. */
export interface Range {
  readonly grain: "hour" | "day" | "all"
  readonly from: number
  readonly to: number
}

/** The ranges are written into the SQL, so that Postgres can plan for each. No part of a range comes from a user's text. */
const inRanges = (ranges: readonly Range[]) => {
  const each = ranges.map(
    (r) => `c.grain = '${r.grain}' and c.at >= reprise._time(${r.from}) and c.at < reprise._time(${r.to})`,
  )
  return `reprise._tool_counts c where ($1::text is null or c.namespace = $1) and (${each.join(" or ")})`
}

const figures = `f.kind, f.calls, f.hits, f.misses, f.uncached, f.failures, f.hit_rate as "hitRate",
  f.avoided_share as "avoidedShare", f.p50_hit_ms as "p50HitMs", f.p50_miss_ms as "p50MissMs", f.saved_ms as "savedMs",
  f.overhead_ms as "overheadMs", f.net_saved_ms as "netSavedMs", f.saved_cost as "savedCost",
  f.result_tokens as "resultTokens", f.saved_input_tokens as "savedInputTokens",
  f.saved_output_tokens as "savedOutputTokens", f.is_costly as "isCostly"`

/** The figures of each tool after those of all (whose `tool` is null), and the sums of each interval. */
export const readSavings = <Figures, Point>(
  database: Database,
  namespace: string | undefined,
  window: readonly Range[],
  series: { readonly interval: "hour" | "day"; readonly ranges: readonly Range[] },
): Op<[Figures[], Point[]]> =>
  select(database, [
    [
      `with tools as (select c.tool, reprise._summed(array_agg(c)) as counts from ${inRanges(window)} group by c.tool)
      select g.tool, (g.counts).plans, ${figures},
        coalesce((g.counts).checked, 0) as checked, coalesce((g.counts).wrong, 0) as wrong from (
        table tools union all select null, reprise._summed(array_agg(counts)) from tools having count(*) > 0
      ) g, reprise._figures(g.counts) f order by g.tool is not null, f.net_saved_ms desc, g.tool`,
      namespace ?? null,
    ],
    [
      `select reprise._ms(date_trunc($2, c.at, 'UTC')) as at, sum(c.hits) as hits, sum(c.misses) as misses,
        sum(c.saved_ms) as "savedMs", sum(c.saved_cost) as "savedCost", round(sum(c.result_tokens)) as "resultTokens"
      from ${inRanges(series.ranges)} group by 1 order by 1`,
      namespace ?? null,
      series.interval,
    ],
  ])

/** Each tool's counts since its first call, and each namespace's writes in doubt. */
export const readTotals = (
  database: Database,
  namespace: string | undefined,
): Op<[Array<Omit<Counts, "at">>, Array<{ namespace: string; count: number }>]> =>
  select(database, [
    [
      `select * from reprise._tool_counts where grain = 'all' and ($1::text is null or namespace = $1)
      order by namespace, tool`,
      namespace ?? null,
    ],
    [
      `select namespace, count(*) from reprise._receipts
      where state in ('doubt', 'running') and reprise._receipt_state(state, holder) = 'doubt'
        and ($1::text is null or namespace = $1) group by 1 order by 1`,
      namespace ?? null,
    ],
  ])
