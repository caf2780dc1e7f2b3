// The counters behind the savings. migrations/routines/reports.sql adds to them and turns them into figures.
import { doublePrecision, index, jsonb, primaryKey, text } from "drizzle-orm/pg-core"
import { count, id, reprise, time } from "./core.ts"

/** Every call is counted three times: in its hour, in its day (UTC) and in all, so a long window reads few rows. */
export const toolCounts = reprise.table(
  "_tool_counts",
  {
    grain: text("grain", { enum: ["hour", "day", "all"] }).notNull(),
    namespace: id("namespace").notNull(),
    /** The start of the hour or day; for `all`, the epoch. */
    at: time("at").notNull(),
    tool: id("tool").notNull(),
    kind: text("kind").notNull(),
    hits: count("hits").notNull(),
    misses: count("misses").notNull(),
    uncached: count("uncached").notNull(),
    failures: count("failures").notNull(),
    hitMs: doublePrecision("hit_ms").notNull(),
    missMs: doublePrecision("miss_ms").notNull(),
    savedMs: doublePrecision("saved_ms").notNull(),
    savedCost: doublePrecision("saved_cost").notNull(),
    resultTokens: doublePrecision("result_tokens").notNull(),
    savedInputTokens: doublePrecision("saved_input_tokens").notNull(),
    savedOutputTokens: doublePrecision("saved_output_tokens").notNull(),
    /** Histograms, from bucket to count. Bucket `b` starts at 2^(b/8 - 10) milliseconds. */
    hitTimes: jsonb("hit_times").notNull(),
    missTimes: jsonb("miss_times").notNull(),
    /** What a miss took beyond its tool's own time. */
    extraTimes: jsonb("extra_times").notNull(),
    updatedAt: time("updated_at").notNull(),
    /** What plans saved and wasted, as `PlanCounts`. Null if no plan took part. */
    plans: jsonb("plans"),
    /** Stored results that were compared with live ones, and those that differed. Null in the counts of schema 1. */
    checked: count("checked"),
    wrong: count("wrong"),
  },
  (t) => [primaryKey({ name: "_tool_counts_pkey", columns: [t.grain, t.namespace, t.at, t.tool] })],
)

/** The last batch of counts that each engine has stored, so that one which is sent twice counts once. */
export const countWriters = reprise.table(
  "_count_writers",
  { id: id("id").primaryKey(), batch: count("batch").notNull(), updatedAt: time("updated_at").notNull() },
  (t) => [index("_count_writers_age").on(t.updatedAt)],
)
