// Reading the run log.
import { and, asc, desc, eq, gt, type SQL, sql } from "drizzle-orm"
import { doublePrecision, integer, text } from "drizzle-orm/pg-core"
import type { Database } from "../database.ts"
import type { RunOutcome, Slice } from "../inspection-types.ts"
import { query } from "../orm.ts"
import { id, reprise, time } from "../schema/core.ts"
import { runSteps } from "../schema/runs.ts"
import { before, equals, hasWords, iso, named, partsOfTask } from "./terms.ts"

/** The logged runs, and those whose process died. See migrations/routines/runs.sql. */
const runs = reprise
  .view("_all_runs", {
    id: id("id").notNull(),
    task: id("task").notNull(),
    namespace: id("namespace").notNull(),
    taskKey: text("task_key").notNull(),
    keyParts: text("key_parts"),
    outcome: text("outcome").$type<RunOutcome>().notNull(),
    liveSteps: integer("live_steps").notNull(),
    replayedSteps: integer("replayed_steps").notNull(),
    why: text("why"),
    error: text("error"),
    failedStep: text("failed_step"),
    failedPosition: integer("failed_position"),
    durationMs: doublePrecision("duration_ms").notNull(),
    savedMs: doublePrecision("saved_ms").notNull(),
    startedAt: time("started_at").notNull(),
  })
  .existing()

const selectRuns = (database: Database, condition: SQL | undefined, limit: number) =>
  query(database, (db) =>
    db
      .select({
        id: runs.id,
        at: iso(runs.startedAt),
        namespace: runs.namespace,
        key: runs.taskKey,
        ...named(runs.taskKey, runs.keyParts),
        outcome: runs.outcome,
        liveSteps: runs.liveSteps,
        replayedSteps: runs.replayedSteps,
        why: runs.why,
        error: runs.error,
        failedStep: runs.failedStep,
        failedPosition: runs.failedPosition,
        durationMs: runs.durationMs,
        savedMs: runs.savedMs,
      })
      .from(runs)
      .where(condition)
      .orderBy(desc(runs.startedAt), desc(runs.id))
      .limit(limit),
  )

export interface RunFilter {
  readonly task: string | undefined
  readonly outcome: RunOutcome | undefined
  readonly words: readonly string[]
}

export const listRuns = (database: Database, slice: Slice, { task, outcome, words }: RunFilter) =>
  selectRuns(
    database,
    and(
      equals(runs.namespace, slice.namespace),
      equals(runs.task, task),
      equals(runs.outcome, outcome),
      hasWords(runs.taskKey, runs.keyParts, words),
      before(runs.startedAt, runs.id, slice.after),
    ),
    slice.limit,
  )

export const findFailedRun = (database: Database, namespace: string | undefined, run: string) =>
  selectRuns(database, and(equals(runs.namespace, namespace), eq(runs.id, run), sql`${runs.outcome} = 'failed'`), 1)

export const stepsOfRun = (database: Database, run: string) =>
  query(database, (db) => {
    const { position, parent, tool, kind, args, result, status, error, source, durationMs } = runSteps
    return db
      .select({ position, parent, tool, kind, args, result, status, error, source, durationMs })
      .from(runSteps)
      .where(and(eq(runSteps.run, run), gt(runSteps.startedAt, sql`reprise._run_steps_since()`)))
      .orderBy(asc(position))
  })

/** The job and the parts of each of these keys, in their order. */
export const namesOfTasks = (database: Database, tasks: ReadonlyArray<{ task: string; key: string }>) =>
  query(database, (db) =>
    db
      .select({ key: sql<string>`k.key`, ...named(sql`k.key`, sql`known.parts`) })
      .from(
        sql`rows from (json_to_recordset(${JSON.stringify(tasks)}::text::json) as (task text, key text))
          with ordinality k, lateral (select ${partsOfTask(sql`k.task collate "C"`)} as parts) known`,
      )
      .orderBy(sql`k.ordinality`),
  )
