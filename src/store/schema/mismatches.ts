// Stored results that proved wrong: migrations/routines/audits.sql writes and shows them.
import { index, text } from "drizzle-orm/pg-core"
import { id, reprise, time } from "./core.ts"

export const mismatches = reprise.table(
  "_mismatches",
  {
    /** A digest of the stored result, so that one which is found twice has one row. */
    id: id("id").primaryKey(),
    namespace: id("namespace").notNull(),
    tool: text("tool").notNull(),
    /** As masked JSON, like `differences`. */
    args: text("args").notNull(),
    taskKey: text("task_key"),
    reads: text("reads").array().notNull(),
    differences: text("differences").notNull(),
    foundBy: text("found_by", { enum: ["audit", "sample", "refresh"] }).notNull(),
    readAt: time("read_at").notNull(),
    foundAt: time("found_at").notNull(),
  },
  (t) => [index("_mismatches_age").on(t.foundAt)],
)
