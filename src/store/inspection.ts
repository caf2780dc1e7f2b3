// The queries behind the command and the inspector. This file loads drizzle, so import it lazily.
import { and, asc, desc, eq, inArray, isNotNull, or, sql } from "drizzle-orm"
import type { PgRemoteDatabase } from "drizzle-orm/pg-proxy"
import type { Database } from "./database.ts"
import { before, contains, equals, hasWords, iso, named, partsOfTask } from "./inspection/terms.ts"
import type { ReceiptState, Slice, Status } from "./inspection-types.ts"
import { query } from "./orm.ts"
import { receipts, steps, trajectories } from "./schema/core.ts"
import { listed } from "./schema/marks.ts"

export * from "./inspection/mismatches.ts"
export * from "./inspection/plans.ts"
export * from "./inspection/runs.ts"

const t = trajectories
/** The store's clock as the one bound for every tag. Building `_mark_bounds` (see views.sql) is worth it only for many rows. */
const oneBound = sql`(select jsonb_build_object('', jsonb_build_array(top, '')) from reprise._top)`

const head = {
  id: t.task,
  at: iso(t.recordedAt),
  namespace: t.namespace,
  key: t.taskKey,
  ...named(t.taskKey, t.keyParts),
  status: sql<Status>`reprise._status_of(_trajectories, ${oneBound})`,
  stepCount: t.stepCount,
  hits: t.hits,
  replayable: t.replayable,
  durationMs: t.durationMs,
  expiresAt: iso(t.expiresAt),
  recording: t.recording,
  previous: t.previous,
}

const selectHeads = (db: PgRemoteDatabase, known?: Status) =>
  db.select(known ? { ...head, status: sql<Status>`${known}::text` } : head).from(t)

/**
 * A page of recordings, newest first. Finding a status is costly, so the rows are sorted first, and their statuses are found
 * only until the page is full. `offset 0` keeps the planner from doing it the other way round.
 */
export const listHeads = (database: Database, slice: Slice, words: readonly string[], wanted: Status | undefined) => {
  const isCandidate = and(
    equals(t.namespace, slice.namespace),
    before(t.recordedAt, t.task, slice.after),
    hasWords(t.taskKey, t.keyParts, words),
    wanted && sql`${t.expiresAt} ${sql.raw(wanted === "expired" ? "<=" : ">")} reprise._now()`,
  )
  const status = sql`case when reprise._is_surely_fresh(t.whole, (select tags from marked), (select since from marked)) then 'fresh'
    else (select status from (select (table bounds) as bounds) b, reprise._recording_status(t.whole, b.bounds)) end`
  const page = sql`with marked as materialized (table reprise._marked_tags), bounds as materialized (table reprise._mark_bounds)
    select task from (
      select task, recorded_at, _trajectories as whole from ${t} where ${isCandidate ?? sql`true`} order by recorded_at desc, task desc
      ${wanted ? sql`offset 0` : undefined}
    ) t where ${equals(status, wanted) ?? sql`true`}
    order by recorded_at desc, task desc limit ${slice.limit}`
  return query(database, (db) =>
    selectHeads(db, wanted).where(sql`${t.task} = any (array(${page}))`).orderBy(desc(t.recordedAt), desc(t.task)),
  )
}

export const findHead = (database: Database, task: string) =>
  query(database, async (db) => (await selectHeads(db).where(eq(t.task, task)))[0])

export const findResult = (database: Database, task: string, position: number) =>
  query(database, async (db) => {
    const [step] = await db
      .select({ recording: steps.recording, value: steps.value })
      .from(t)
      .innerJoin(steps, eq(steps.recording, t.recording))
      .where(and(eq(t.task, task), sql`${steps.position} = ${position}::bigint`))
    return step
  })

export const stepsOf = (database: Database, recording: number) =>
  query(database, async (db) => {
    const rows = await db
      .select({ meta: steps.meta, args: steps.args, value: steps.value })
      .from(steps)
      .where(eq(steps.recording, recording))
      .orderBy(asc(steps.position))
    return rows
  })

const state = sql<ReceiptState>`reprise._receipt_state(${receipts.state}, ${receipts.holder})`
const latestReceipts = [desc(receipts.claimedAt), desc(receipts.id)]

export interface ReceiptFilter {
  readonly task: string | undefined
  readonly wanted: ReceiptState | undefined
  readonly isResolved: boolean
}

export const listReceipts = (database: Database, slice: Slice, { task, wanted, isResolved }: ReceiptFilter) =>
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
        ...named(receipts.taskKey, partsOfTask(sql`_receipts.task`)),
        try: receipts.tries,
        error: receipts.error,
        businessKey: receipts.businessKey,
        resolvedAt: sql<string | null>`${iso(receipts.resolvedAt)}`,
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
                isResolved ? isNotNull(receipts.resolvedAt) : undefined,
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

/** An invalidation of all namespaces may name any tenant's data. So a list for one namespace leaves out its key spaces. */
export function listInvalidations(database: Database, { namespace, after, limit }: Slice, words: readonly string[]) {
  const i = listed
  const isShown =
    namespace === undefined ? sql`true` : sql`${i.namespace} <> '' or (select reprise._is_alone(${namespace}))`
  const spaces = sql`case when ${isShown} then ${i.spaces} else '{}' end`
  return query(database, (db) =>
    db
      .select({
        id: i.id,
        at: iso(i.at),
        namespace: sql<string | null>`nullif(${i.namespace}, '')`,
        spaces: sql`${spaces}`.mapWith(i.spaces),
        source: i.source,
      })
      .from(i)
      .where(
        and(
          namespace === undefined ? undefined : inArray(i.namespace, [namespace, ""]),
          ...words.map((word) => contains(sql`${i.source} || ' ' || array_to_string(${spaces}, ' ')`, word)),
          before(i.at, i.id, after),
        ),
      )
      .orderBy(desc(i.at), desc(i.id))
      .limit(limit),
  )
}

/** Every namespace that has a row in some list. Only failed runs are searched, since any other left a recording or counts. */
export const listNamespaces = (database: Database) =>
  query(database, (db) =>
    db
      .select({ namespace: sql<string>`namespace`, trajectories: sql`sum(n)`.mapWith(Number) })
      .from(
        sql`(select namespace, count(*) as n from ${t} group by 1
          union all select distinct namespace, 0 from reprise._tool_counts where grain = 'all'
          union all select distinct namespace, 0 from reprise._all_runs where outcome = 'failed'
          union all select distinct namespace, 0 from ${receipts}
          union all select distinct namespace, 0 from ${listed} where namespace <> '') used`,
      )
      .groupBy(sql`namespace`)
      .orderBy(sql`namespace`),
  )
