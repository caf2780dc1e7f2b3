// `stats()`: what caching has saved. The figures are defined once, by `reprise._figures`.
import * as Effect from "effect/Effect"
import type { Engine, Kind } from "../engine/index.ts"
import { checked, type Inspection, isoOf, type Scope, scopeOf, wholeNumber } from "../inspect/request.ts"
import { noPlanCounts, type PlanCounts, type Range, readSavings } from "../store/savings.ts"
import { type DiscoveryTotals, discoveryTotals } from "../store/tool-lists.ts"
import { DAY, HOUR } from "../values/limits.ts"
import { checkOptions } from "../values/options.ts"
import { flushCounts } from "./counters.ts"
import { cover, floorTo, type Moment, windowOf } from "./window.ts"

export interface Savings {
  /** `hits + misses + uncached`. */
  readonly calls: number
  /** Calls that were answered without running their tool. */
  readonly hits: number
  readonly misses: number
  /** Calls that always run, such as those with `ttl: 0` or `once: false`. */
  readonly uncached: number
  /** Those of the misses and uncached calls that failed. */
  readonly failures: number
  /** Stored results that an audit or a refresh has compared with a live one, and those of them that differed. */
  readonly checked: number
  readonly wrong: number
  /** `hits / (hits + misses)`. */
  readonly hitRate: number | null
  /** `hits / calls`. */
  readonly avoidedShare: number | null
  readonly p50HitMs: number | null
  readonly p50MissMs: number | null
  /** What the tools took when they made the results that hits served. */
  readonly savedMs: number
  /** What hits took, and what caching added to misses. */
  readonly overheadMs: number
  readonly netSavedMs: number
  /** In the unit of the tools' `cost`. */
  readonly savedCost: number
  /** The size of the results that hits served. A model that reads them still pays for them. */
  readonly resultTokens: number
  /** What models reported when they made the results that hits served. */
  readonly savedInputTokens: number
  readonly savedOutputTokens: number
}

export interface ToolSavings extends Savings {
  readonly tool: string
  readonly kind: Kind
  /** Caching it has cost more than it saved. */
  readonly isCostly: boolean
}

export interface SavingsPoint extends Pick<Savings, "hits" | "misses" | "savedMs" | "savedCost" | "resultTokens"> {
  /** The start of its hour or day, in UTC. */
  readonly at: string
}

export interface Stats {
  /** Null for all of them. */
  readonly namespace: string | null
  /** The window, widened to whole hours. `since` is null if it has no start. */
  readonly since: string | null
  readonly until: string
  readonly total: Savings
  /** The top ones by `netSavedMs`, out of `toolCount`. */
  readonly tools: ToolSavings[]
  readonly toolCount: number
  /** Every tool whose caching has cost more than it saved, worst first. */
  readonly costly: string[]
  readonly interval: "hour" | "day"
  /** Oldest first and without gaps. Empty if nothing was counted. */
  readonly series: SavingsPoint[]
  /** The discovery cache of MCP tool lists, whatever the window. Look-ups are stored every two seconds. */
  readonly discovery: DiscoveryTotals
  /** What plans contributed to `total`. There, their waste has been subtracted from the savings. */
  readonly plans: PlanCounts
  readonly method: typeof method
}

export interface StatsQuery extends Scope {
  /** Default: from the first call. */
  readonly since?: Moment | undefined
  /** Default: now. */
  readonly until?: Moment | undefined
  /** How many tools to list. Default: 100. */
  readonly top?: number | undefined
}

const method: { readonly measured: string[]; readonly estimated: string[]; readonly statement: string } = {
  measured: [
    "calls",
    "hits",
    "misses",
    "uncached",
    "failures",
    "checked",
    "wrong",
    "hitRate",
    "avoidedShare",
    "p50HitMs",
    "p50MissMs",
  ],
  estimated: [
    "savedMs",
    "overheadMs",
    "netSavedMs",
    "savedCost",
    "resultTokens",
    "savedInputTokens",
    "savedOutputTokens",
  ],
  statement:
    "Counts and medians are measured, medians to within 4.5%. Savings are estimated: each hit is taken to save the " +
    "time, cost and model tokens of the call that made its result. Time is summed over calls, so parallel calls save " +
    "less on the clock. Overhead is hits times the median hit, plus misses times the median that caching added to a " +
    "miss; opening and committing a task are left out. Result tokens are estimated from each result's length, or " +
    "are the configured tokens per call.",
}

const nothing: Savings = {
  calls: 0,
  hits: 0,
  misses: 0,
  uncached: 0,
  failures: 0,
  checked: 0,
  wrong: 0,
  hitRate: null,
  avoidedShare: null,
  p50HitMs: null,
  p50MissMs: null,
  savedMs: 0,
  overheadMs: 0,
  netSavedMs: 0,
  savedCost: 0,
  resultTokens: 0,
  savedInputTokens: 0,
  savedOutputTokens: 0,
}

/** The overhead of all is the sum of each tool's, which medians over all tools would not give. */
function totalOf(all: ToolSavings | undefined, tools: readonly ToolSavings[]): Savings {
  if (!all) return { ...nothing }
  const { tool: _tool, kind: _kind, isCostly: _isCostly, ...savings } = all
  const overheadMs = tools.reduce((sum, tool) => sum + tool.overheadMs, 0)
  return { ...savings, overheadMs, netSavedMs: savings.savedMs - overheadMs }
}

type StoredPoint = Omit<SavingsPoint, "at"> & { readonly at: number }

/** A window that reaches far back starts where its counts do. */
function withoutGaps(points: readonly StoredPoint[], from: number, to: number, unit: number): SavingsPoint[] {
  if (!points[0]) return []
  const byTime = new Map(points.map((point) => [point.at, point]))
  const start = to - from > 366 * DAY ? points[0].at : floorTo(from, unit)
  return Array.from({ length: Math.ceil((to - start) / unit) }, (_, index) => {
    const at = start + index * unit
    return { hits: 0, misses: 0, savedMs: 0, savedCost: 0, resultTokens: 0, ...byTime.get(at), at: isoOf(at) }
  })
}

const known = new Set(["namespace", "allNamespaces", "since", "until", "top"])

/** This engine's own counts are stored first. Other processes' are at most a few seconds behind. */
export const stats = (engine: Engine, query: StatsQuery = {}): Inspection<Stats> =>
  Effect.andThen(
    flushCounts(engine),
    checked(() => {
      checkOptions(query, "stats()", known)
      const namespace = scopeOf(engine, query)
      const top = wholeNumber(query.top, "top", 100, 100_000)
      const now = engine.store.now()
      const [from, to] = windowOf(query.since, query.until, now)
      const interval: Stats["interval"] = to - from <= 3 * DAY + HOUR ? "hour" : "day"
      const ranges: Range[] = interval === "hour" ? [{ grain: "hour", from, to }] : cover(from, to, now)
      const window: Range[] = from === 0 && to > now ? [{ grain: "all", from, to }] : cover(from, to, now)
      return Effect.map(
        Effect.all([
          readSavings<ToolSavings & { plans: PlanCounts | null }, StoredPoint>(
            engine.store.database,
            namespace,
            window,
            { interval, ranges },
          ),
          discoveryTotals(engine.store.database, namespace),
        ]),
        ([[rows, points], discovery]) => {
          const [all, ...tools] = rows.map(({ plans: _plans, ...savings }) => savings)
          return {
            namespace: namespace ?? null,
            since: from === 0 ? null : isoOf(from),
            until: isoOf(to),
            total: totalOf(all, tools),
            tools: tools.slice(0, top),
            toolCount: tools.length,
            costly: tools.flatMap(({ tool, isCostly }) => (isCostly ? [tool] : [])).reverse(),
            interval,
            series: withoutGaps(points, from, to, interval === "hour" ? HOUR : DAY),
            discovery,
            plans: rows[0]?.plans ?? noPlanCounts(),
            method: structuredClone(method),
          }
        },
      )
    }),
  )
