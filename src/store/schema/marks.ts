// The tables of freshness. migrations/routines/clock.sql explains how they work together.
import { boolean, index, integer, numeric, primaryKey, text } from "drizzle-orm/pg-core"
import { count, id, reprise, time, transactionId } from "./core.ts"

/** The clock is the highest `seq` here. */
export const ticks = reprise.table(
  "_ticks",
  {
    seq: count("seq").notNull(),
    xid: transactionId("xid").notNull(),
    /** With `holes`, the transactions that can have rows in `_pending`. */
    since: transactionId("since").notNull(),
    holes: transactionId("holes").array().notNull(),
  },
  (t) => [primaryKey({ name: "_ticks_pkey", columns: [t.seq, t.xid] })],
)

/** Changes that have no place on the clock yet. `reprise._mark` relies on the order of these columns. */
export const pending = reprise.table(
  "_pending",
  {
    namespace: id("namespace").notNull(),
    /** The key space, with a slash at each end. */
    path: id("path").notNull(),
    invalidation: id("invalidation").notNull(),
    xid: transactionId("xid").notNull(),
    /** False for the rows that an application's transaction adds after its first. */
    leads: boolean("leads").notNull(),
    source: text("source").notNull(),
    act: id("act"),
    at: time("at").notNull(),
    /** Its place among the key spaces of an outside change. Null for a write of Reprise's own. */
    position: integer("position"),
  },
  (t) => [
    primaryKey({ name: "_pending_pkey", columns: [t.namespace, t.path, t.invalidation] }),
    index("_pending_xid").on(t.leads, t.xid),
  ],
)

/** The invalidations, with the outside changes that are still pending. settle.sql defines it. */
export const listed = reprise
  .view("_listed", {
    id: id("id").notNull(),
    namespace: id("namespace").notNull(),
    spaces: text("spaces").array().notNull(),
    source: text("source").notNull(),
    at: time("at").notNull(),
  })
  .existing()

/** One row for each watch. The triggers on its table do the watching; this row notices when they no longer can. */
export const watches = reprise.table(
  "_watches",
  {
    tableSchema: id("table_schema").notNull(),
    tableName: id("table_name").notNull(),
    /** What the names of its triggers begin with. */
    triggerName: id("trigger_name").notNull(),
    template: text("template").notNull(),
    /** Empty for none, like `namespaceColumn`. */
    namespace: id("namespace").notNull(),
    namespaceColumn: text("namespace_column").notNull(),
    /** The key spaces that cover every row, and the tags that a write to them leaves. */
    spaces: text("spaces").array().notNull(),
    tags: text("tags").array().notNull(),
    /** A digest of the table's rows in the catalog, as of when the watch was last settled. */
    digest: numeric("digest"),
    isBroken: boolean("is_broken").notNull().default(false),
  },
  (t) => [primaryKey({ name: "_watches_pkey", columns: [t.tableSchema, t.tableName, t.triggerName] })],
)
