// What every engine's retention sweep shares: migrations/routines/retention.sql reads and writes it.
import { boolean, doublePrecision } from "drizzle-orm/pg-core"
import { count, id, reprise, time } from "./core.ts"

/** One row. Whoever has locked it is the one that prunes. */
export const upkeep = reprise.table("_upkeep", {
  one: boolean("one").primaryKey().default(true),
  /** Set by the last engine that was given a `retention`. An engine without that option cannot shorten it. */
  retentionMs: doublePrecision("retention_ms"),
  /** When a sweep last found nothing more to do. */
  sweptAt: time("swept_at"),
  /** The mark up to which superseded ones have been removed. */
  compactedSeq: count("compacted_seq").notNull().default(0),
  compactedId: id("compacted_id").notNull().default(""),
})
