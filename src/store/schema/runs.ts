// The run log. migrations/routines/runs.sql writes it. Nothing here is ever replayed.
import { sql } from "drizzle-orm"
import { doublePrecision, index, integer, primaryKey, text } from "drizzle-orm/pg-core"
import { id, reprise, time } from "./core.ts"

export const runs = reprise.table(
  "_runs",
  {
    id: id("id").notNull(),
    task: id("task").notNull(),
    namespace: id("namespace").notNull(),
    taskKey: text("task_key").notNull(),
    outcome: text("outcome", { enum: ["hit", "partial", "miss", "failed"] }).notNull(),
    liveSteps: integer("live_steps").notNull(),
    replayedSteps: integer("replayed_steps").notNull(),
    why: text("why"),
    durationMs: doublePrecision("duration_ms").notNull(),
    savedMs: doublePrecision("saved_ms").notNull(),
    startedAt: time("started_at").notNull(),
    /** As in `_trajectories`. */
    keyParts: text("key_parts"),
    /** The name and the masked message of what it threw. */
    error: text("error"),
    /** The tool and the position of the step whose error ended it. */
    failedStep: text("failed_step"),
    failedPosition: integer("failed_position"),
  },
  (t) => [
    primaryKey({ name: "_runs_pkey", columns: [t.startedAt, t.id] }),
    index("_runs_task").on(t.task, t.startedAt),
    index("_runs_failed").on(t.id).where(sql`outcome = 'failed'`),
  ],
)

/** The steps of runs that failed. Arguments and results are masked JSON, cut to a size. */
export const runSteps = reprise.table(
  "_run_steps",
  {
    run: id("run").notNull(),
    position: integer("position").notNull(),
    namespace: id("namespace").notNull(),
    taskKey: text("task_key").notNull(),
    parent: integer("parent"),
    tool: text("tool").notNull(),
    kind: text("kind").notNull(),
    args: text("args").notNull(),
    result: text("result"),
    status: text("status", { enum: ["ok", "failed", "unfinished"] }).notNull(),
    error: text("error"),
    source: text("source").notNull(),
    durationMs: doublePrecision("duration_ms").notNull(),
    /** When the run started. */
    startedAt: time("started_at").notNull(),
  },
  (t) => [
    primaryKey({ name: "_run_steps_pkey", columns: [t.run, t.position] }),
    index("_run_steps_age").on(t.startedAt),
  ],
)
