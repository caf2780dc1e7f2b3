// One row for each time that a schedule was, or will next be, due. migrations/routines/schedule.sql changes them.
import { sql } from "drizzle-orm"
import { boolean, index, integer, primaryKey, text } from "drizzle-orm/pg-core"
import { id, reprise, time } from "./core.ts"

export const slots = reprise.table(
  "_slots",
  {
    namespace: id("namespace").notNull(),
    schedule: id("schedule").notNull(),
    scheduledAt: time("scheduled_at").notNull(),
    /** `YYYY-MM-DD` in `timezone`. */
    localDate: text("local_date").notNull(),
    cron: text("cron").notNull(),
    timezone: text("timezone").notNull(),
    state: text("state", { enum: ["waiting", "running", "done", "failed", "missed", "retired"] }).notNull(),
    /** A worker has planned it, and not only a backfill. A worker that starts goes on from the latest such row. */
    planned: boolean("planned").notNull(),
    /** Someone asked for it by date, so the catch-up policy does not apply. */
    backfill: boolean("backfill").notNull().default(false),
    attempts: integer("attempts").notNull().default(0),
    /** Names the latest attempt, so that claiming or ending it twice is harmless. */
    holder: id("holder"),
    worker: text("worker"),
    error: text("error"),
    /** When a worker may take it: its own time, a retry's time, or the end of a running attempt's lease. */
    freeAt: time("free_at").notNull(),
    startedAt: time("started_at"),
    /** Set once it is done, failed, missed or retired. Retention counts from here. */
    finishedAt: time("finished_at"),
  },
  (t) => [
    primaryKey({ name: "_slots_pkey", columns: [t.namespace, t.schedule, t.scheduledAt] }),
    index("_slots_open").on(t.namespace, t.schedule, t.scheduledAt).where(sql`finished_at is null`),
    index("_slots_finished").on(t.finishedAt),
  ],
)
