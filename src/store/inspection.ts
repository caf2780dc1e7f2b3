// The queries behind the command and the inspector. It loads drizzle, so import it lazily.
import { and, asc, type Column, desc, eq, inArray, or, type SQL, type SQLWrapper, sql } from "drizzle-orm"
import type { PgRemoteDatabase } from "drizzle-orm/pg-proxy"
import type { Database } from "./database.ts"
import type { Position, ReceiptState, RunOutcome, Slice, Status } from "./inspection-types.ts"
import { query } from "./orm.ts"
import { invalidations, marks, receipts, runs, steps, trajectories } from "./schema/core.ts"

/** To the microsecond, so that it can also say where a page ended. */
const iso = (time: Column) => sql<string>`to_char(${time} at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`

const equals = (column: Column | SQL, value: string | undefined) =>
  value === undefined ? undefined : sql`${column} = ${value}`

const before = (time: Column, id: Column, after: Position | undefined) =>
  after && sql`${time} <= ${after[0]}::timestamptz and (${time}, ${id}) < (${after[0]}::timestamptz, ${after[1]})`

const t = trajectories
/** See `_mark_bounds` in migrations/routines/views.sql. A bound for each tag pays only over many rows. */
const boundPerTag = sql`(table reprise._mark_bounds)`
const oneBound = sql`(select jsonb_build_object('', top) from reprise._top)`
const statusIn = (row: SQLWrapper, bounds: SQL) =>
  sql<Status>`reprise._status_of(${row}.expires_at, ${row}.valid_until, ${bounds}, ${row}.namespace, ${row}.probes,
    ${row}.acts)`

const head = {
  id: t.task,
  at: iso(t.recordedAt),
  namespace: t.namespace,
  key: t.taskKey,
  status: statusIn(t, oneBound),
  stepCount: t.stepCount,
  hits: t.hits,
  replayable: t.replayable,
  durationMs: t.durationMs,
  expiresAt: iso(t.expiresAt),
  recording: t.recording,
  previous: t.previous,
}

const selectHeads = (db: PgRemoteDatabase) => db.select(head).from(t)

/**
 * A status costs a look at the marks, so the rows are put in order first, and looked at only until the page is full.
 * `offset 0` keeps the planner from doing it the other way round.
 */
export const listHeads = (database: Database, slice: Slice, search: string | undefined, wanted: Status | undefined) => {
  const isCandidate = and(
    equals(t.namespace, slice.namespace),
    before(t.recordedAt, t.task, slice.after),
    search ? sql`strpos(lower(${t.taskKey}), lower(${search})) > 0` : undefined,
    wanted && sql`${t.expiresAt} ${sql.raw(wanted === "expired" ? "<=" : ">")} reprise._now()`,
  )
  const page = sql`select task from (
      select * from ${t} where ${isCandidate ?? sql`true`} order by recorded_at desc, task desc
      ${wanted ? sql`offset 0` : undefined}
    ) t where ${equals(statusIn(sql`t`, boundPerTag), wanted) ?? sql`true`}
    order by recorded_at desc, task desc limit ${slice.limit}`
  return query(database, (db) =>
    selectHeads(db).where(sql`${t.task} = any (array(${page}))`).orderBy(desc(t.recordedAt), desc(t.task)),
  )
}

export const findHead = (database: Database, task: string) =>
  query(database, async (db) => (await selectHeads(db).where(eq(t.task, task)))[0])

/** Rows of [meta, args, value]. */
export const stepsOf = (database: Database, recording: number) =>
  query(database, async (db) => {
    const rows = await db
      .select({ meta: steps.meta, args: steps.args, value: steps.value })
      .from(steps)
      .where(eq(steps.recording, recording))
      .orderBy(asc(steps.position))
    return rows.map(({ meta, args, value }) => [meta, args, value])
  })

/** When the write behind a mark was made. */
export const markedAt = (database: Database, namespace: string, tag: string, seq: number) =>
  query(database, async (db) => {
    const [row] = await db
      .select({ at: iso(invalidations.at) })
      .from(marks)
      .innerJoin(invalidations, eq(invalidations.id, marks.invalidation))
      .where(and(inArray(marks.namespace, [namespace, ""]), eq(marks.tag, tag), eq(marks.seq, seq)))
      .limit(1)
    return row?.at
  })

export const listRuns = (database: Database, slice: Slice, task: string | undefined, outcome: RunOutcome | undefined) =>
  query(database, (db) =>
    db
      .select({
        id: runs.id,
        at: iso(runs.startedAt),
        namespace: runs.namespace,
        key: runs.taskKey,
        outcome: runs.outcome,
        liveSteps: runs.liveSteps,
        replayedSteps: runs.replayedSteps,
        why: runs.why,
        durationMs: runs.durationMs,
        savedMs: runs.savedMs,
      })
      .from(runs)
      .where(
        and(
          equals(runs.namespace, slice.namespace),
          equals(runs.task, task),
          equals(runs.outcome, outcome),
          before(runs.startedAt, runs.id, slice.after),
        ),
      )
      .orderBy(desc(runs.startedAt), desc(runs.id))
      .limit(slice.limit),
  )

const state = sql<ReceiptState>`reprise._receipt_state(${receipts.state}, ${receipts.holder})`
const latestReceipts = [desc(receipts.claimedAt), desc(receipts.id)]

export const listReceipts = (
  database: Database,
  slice: Slice,
  task: string | undefined,
  wanted: ReceiptState | undefined,
) =>
  query(database, (db) =>
    db
      .select({
        id: receipts.id,
        at: iso(receipts.claimedAt),
        namespace: receipts.namespace,
        tool: receipts.tool,
        once: receipts.once,
        state,
        key: receipts.taskKey,
        args: receipts.args,
        value: receipts.value,
        writes: receipts.spaces,
        idempotencyKey: receipts.act,
        settledAt: sql<string | null>`${iso(receipts.settledAt)}`,
        expiresAt: iso(receipts.expiresAt),
      })
      .from(receipts)
      // No index gives this order, so the page is chosen before any row is formatted.
      .where(
        inArray(
          receipts.id,
          db
            .select({ id: receipts.id })
            .from(receipts)
            .where(
              and(
                equals(receipts.namespace, slice.namespace),
                equals(receipts.task, task),
                wanted && inArray(receipts.state, [wanted, "running"]),
                equals(state, wanted),
                before(receipts.claimedAt, receipts.id, slice.after),
              ),
            )
            .orderBy(...latestReceipts)
            .limit(slice.limit),
        ),
      )
      .orderBy(...latestReceipts),
  )

/** The receipts that would hold back these calls in a run of this task. */
export const standingReceipts = (database: Database, task: string, calls: readonly string[]) =>
  query(database, (db) =>
    db
      .select({ call: receipts.call, state })
      .from(receipts)
      .where(
        and(
          sql`${receipts.call} in (select json_array_elements_text(${JSON.stringify(calls)}::text::json))`,
          or(eq(receipts.once, "key"), and(eq(receipts.once, "task"), eq(receipts.task, task))),
          sql`case ${receipts.state} when 'done' then ${receipts.expiresAt} > reprise._now() else ${receipts.state} <> 'retry' end`,
        ),
      ),
  )

export const listInvalidations = (database: Database, { namespace, after, limit }: Slice) =>
  query(database, (db) =>
    db
      .select({
        id: invalidations.id,
        at: iso(invalidations.at),
        namespace: sql<string | null>`nullif(${invalidations.namespace}, '')`,
        spaces: invalidations.spaces,
        source: invalidations.source,
      })
      .from(invalidations)
      .where(
        and(
          namespace === undefined
            ? undefined
            : or(eq(invalidations.namespace, namespace), eq(invalidations.namespace, "")),
          before(invalidations.at, invalidations.id, after),
        ),
      )
      .orderBy(desc(invalidations.at), desc(invalidations.id))
      .limit(limit),
  )

export const listNamespaces = (database: Database) =>
  query(database, (db) =>
    db
      .select({ namespace: t.namespace, trajectories: sql`count(*)`.mapWith(Number) })
      .from(t)
      .groupBy(t.namespace)
      .orderBy(t.namespace),
  )
