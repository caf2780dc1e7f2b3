// The rows of an export or an import wait in a staging table, because no driver holds a transaction open. That lets an
// export be one snapshot and an import one commit, while the rows travel a page at a time. Every statement is safe to repeat.
import { randomBytes } from "node:crypto"
import * as Effect from "effect/Effect"
import { StoreUnavailable } from "../../values/errors.ts"
import { DAY } from "../../values/limits.ts"
import { attempt, type Database, type Op, type StoreError } from "../database.ts"
import type { Cell, Statement } from "../driver.ts"
import { type Carried, carried } from "./carried.ts"

export const PAGE_ROWS = 5000
export const PAGE_BYTES = 4 * 1024 * 1024

export interface StagedRow {
  readonly n: number
  readonly table: string
  readonly json: string
}

export interface Scope {
  readonly namespace: string | undefined
  /** Task ids, all of `namespace`. The tasks inside them come along. */
  readonly tasks: readonly string[] | undefined
}

const quoted = (columns: readonly string[], row = "") => columns.map((column) => `${row}"${column}"`).join(", ")

const selection = ({ columns }: Carried, changed: Carried["exported"] = {}) =>
  columns.map((column) => `${changed[column] ?? `r."${column}"`} as "${column}"`).join(", ")

/** Sets `reprise.tasks` for one transaction. An inner task is a step whose one argument is its key. */
const chooseTasks = ({ namespace, tasks }: Scope): Statement => ({
  sql: `with recursive chosen (task) as (
      select unnest(reprise._strings($2::text::jsonb)) collate "C"
      union select inside.task from chosen join reprise._trajectories t using (task)
        join reprise._steps s on s.recording = t.recording and s.kind = 'task'
        join reprise._trajectories inside on inside.namespace = $1 and inside.task_key = reprise._jsonb(s.args) ->> 0
    ) select set_config('reprise.tasks', array(table chosen)::text, true) is null`,
  params: [namespace ?? null, JSON.stringify(tasks ?? [])],
})

const holdsRowsIn =
  (tables: readonly string[]) =>
  (database: Database, namespace: string): Op<boolean> => {
    const sql = tables.map((name) => `select 1 from reprise._${name} where namespace = $1`).join(" union all ")
    return attempt(
      async () => (await database.run([{ sql: `${sql} limit 1`, params: [namespace] }]))[0]?.rows.length === 1,
    )
  }

/** Whether any row is the namespace's own. Invalidations of every namespace are not. */
export const holdsNamespace = holdsRowsIn(
  carried.filter(({ columns }) => columns.includes("namespace")).map(({ name }) => name),
)

export const holdsResults = holdsRowsIn(["trajectories", "entries"])

function copyOut(staging: string, table: Carried, { namespace, tasks }: Scope): Statement {
  const { name, ofTasks = "false", ofNamespace = "r.namespace = scope.namespace" } = table
  return {
    sql: `with scope as (select $1::text collate "C" as namespace, current_setting('reprise.tasks')::text[] collate "C" as tasks)
      insert into ${staging} (name, data, size) select '${name}', data, octet_length(data) from (
        select to_json(out)::text as data from (
          select ${selection(table, table.exported)} from scope, reprise._${name} r
          where ${tasks ? ofTasks : namespace === undefined ? "true" : ofNamespace}
        ) out offset 0
      ) lines`,
    params: [namespace ?? null],
  }
}

function copyIn(staging: string, table: Carried): Statement {
  const { name, columns, key, admits = "true", replaces } = table
  const conflict = replaces
    ? `(${quoted(key)}) do update set (${quoted(columns)}) = row(${quoted(columns, "excluded.")})
      where ${replaces.replace(/\br\./g, "excluded.")}`
    : "do nothing"
  return {
    sql: `with added as (
      insert into reprise._${name} as old (${quoted(columns)}) select ${selection(table, table.imported)}
      from ${staging} staged, json_populate_record(null::reprise._${name}, staged.data::json) r
      where staged.name = '${name}' and (${admits}) on conflict ${conflict} returning 1
    ) select count(*) from added`,
  }
}

/**
 * A receipt is found again only through the steps that led to its write. Other steps could word the write differently, and
 * it would run twice. So if the file brings a new write of a task, this store's recording of that task is dropped in favour
 * of the file's steps. A recording that guards writes of its own is dropped only for a write that came after it.
 */
const makeWay = (staging: string): Statement => ({
  sql: `with new_receipts as materialized (
      select unnest(r.tasks) collate "C" as task, r.claimed_at
      from ${staging} staged, json_populate_record(null::reprise._receipts, staged.data::json) r
      where staged.name = 'receipts' and r.state <> 'retry' and (r.state <> 'done' or r.expires_at > reprise._now())
        and not exists (select from reprise._receipts old where old.id = r.id and (old.act = r.act or old.state <> 'retry'))
    ), dropped as (
      delete from reprise._trajectories where task = any (array((
        (select task from new_receipts except select unnest(tasks) from reprise._receipts where state <> 'retry')
        union select task from new_receipts where claimed_at > (select recorded_at from reprise._trajectories t where t.task = new_receipts.task)
      ) intersect select data::json ->> 'task' from ${staging} where name in ('trajectories', 'resumes')))
      returning recording, previous
    ) delete from reprise._steps where recording = any (array(select unnest(array[recording, previous]) from dropped))`,
})

/** For one transaction. The memory lets `in (select …)` be a hash on a large store. */
const settings = (own: Record<string, string>): Statement => ({
  sql: "select set_config(key, value, true) from json_each_text($1::text::json)",
  params: [JSON.stringify({ statement_timeout: "0", jit: "off", work_mem: "128MB", ...own })],
})

/** The highest place on the clock that is below every mark, and below every mark still to come. */
const FLOOR = "(select least(0, min(seq) - 1) from reprise._marks)"

function stagingIn(database: Database, staging: string) {
  const run = (...statements: Statement[]): Op<Cell[][][]> =>
    attempt(async () => (await database.run(statements)).map((table) => table.rows))
  const number = (sql: string, ...params: Cell[]): Op<number> =>
    Effect.map(run({ sql, params }), ([rows]) => Number(rows?.[0]?.[0]))
  const drop = { sql: `drop table if exists ${staging}` }
  const create = {
    sql: `create unlogged table ${staging} (
      n bigint generated by default as identity primary key, name text not null, data text not null, size integer)`,
  }

  return {
    drop: run(drop),

    /** Stages the rows of a scope as of one instant. Answers with their number and the highest settled mark's place. */
    snapshot: (scope: Scope): Op<{ rows: number; clock: number }> =>
      Effect.map(
        run(
          { sql: "set transaction isolation level repeatable read" },
          settings({ timezone: "UTC" }),
          drop,
          create,
          chooseTasks(scope),
          // The other store has none of our watches. So a watch that is broken or altered is exported as a write to its key spaces.
          {
            sql: `select count(reprise._note(namespace, spaces, reprise._watch_trouble(w)))
              from reprise._watches w where reprise._watch_trouble(w) is not null`,
          },
          ...carried.map((table) => copyOut(staging, table, scope)),
          {
            sql: `select (select count(*) from ${staging}), coalesce(max(seq), 0)
              from (select case name when 'marks' then (data::json ->> 'seq')::bigint end as seq from ${staging}) marks
              where seq < reprise._open_seq()`,
          },
        ),
        (answers) => ({ rows: Number(answers.at(-1)?.[0]?.[0]), clock: Number(answers.at(-1)?.[0]?.[1]) }),
      ),

    /** The rows after row `after`: at least one, and about `PAGE_BYTES` of them. */
    page: (after: number): Op<StagedRow[]> =>
      Effect.flatMap(
        run({
          sql: `select n, name, data from (
            select n, name, data, sum(size) over (order by n) - size as before
            from (select * from ${staging} where n > $1 order by n limit ${PAGE_ROWS}) next
          ) page where before < ${PAGE_BYTES} order by n`,
          params: [String(after)],
        }),
        ([rows = []]) =>
          rows.length === 0
            ? Effect.fail(new StoreUnavailable("it restarted during the export"))
            : Effect.succeed(rows.map(([n, table, json]) => ({ n: Number(n), table: table ?? "", json: json ?? "" }))),
      ),

    /** Starts an import. Answers with the highest place that its marks and stamps may take. */
    open: Effect.andThen(run(drop, create), number(`select ${FLOOR}`)),

    /** Recording ids that are this import's alone. */
    newRecordings: (count: number): Op<number[]> =>
      Effect.map(
        run({ sql: "select nextval('reprise._recording_ids') from generate_series(1, $1::int)", params: [`${count}`] }),
        ([rows = []]) => rows.map(([id]) => Number(id)),
      ),

    add: (rows: readonly StagedRow[]): Op<unknown> =>
      run({
        sql: `insert into ${staging} (n, name, data)
          select * from unnest($1::text::bigint[], $2::text::text[], reprise._list($3)) on conflict do nothing`,
        params: [
          `{${rows.map(({ n }) => n).join()}}`,
          `{${rows.map(({ table }) => table).join()}}`,
          rows.map(({ json }) => json).join("\x1e"),
        ],
      }),

    /** Moves all `rows` staged rows into the store, in one transaction. Answers with how many each table took. */
    apply: (rows: number, floor: number): Op<Record<string, number>> =>
      Effect.map(
        run(
          { sql: "set transaction isolation level read committed" },
          { sql: "select pg_advisory_xact_lock(8243118303933133201)" },
          settings({ enable_seqscan: "off" }),
          { sql: `analyze ${staging} (name)` },
          {
            sql: `do $$ begin
              if (select count(*) from ${staging}) <> ${rows} then raise 'it restarted during the import'; end if;
              if ${FLOOR} < ${floor} then raise 'another import finished during this one'; end if;
            end $$`,
          },
          makeWay(staging),
          // The store's tables grow as they are read, and plans made for empty ones would take quadratic time.
          settings({ enable_nestloop: "off" }),
          ...carried.map((table) => copyIn(staging, table)),
          { sql: "select reprise._mark_roots()" },
        ),
        (answers) =>
          Object.fromEntries(
            carried.map(({ name }, i) => [name, Number(answers.at(i - carried.length - 1)?.[0]?.[0])]),
          ),
      ),
  }
}

export type Staging = ReturnType<typeof stagingIn>

/** Also drops what a transfer that was killed over a day ago has left. */
export function withStaging<A, E>(
  database: Database,
  work: (staging: Staging) => Effect.Effect<A, E>,
): Effect.Effect<A, E | StoreError> {
  const staging = stagingIn(database, `reprise._transfer_${Date.now()}_${randomBytes(6).toString("hex")}`)
  const sweep = `do $$ declare stale text; begin
    for stale in select tablename from pg_tables where schemaname = 'reprise' and pg_has_role(tableowner, 'usage')
      and substring(tablename from '^_transfer_([0-9]+)_')::bigint < reprise._ms(now()) - ${DAY}
    loop execute format('drop table if exists reprise.%I', stale); end loop;
  end $$`
  return Effect.andThen(
    attempt(() => database.run([{ sql: sweep }])),
    Effect.ensuring(work(staging), Effect.ignore(staging.drop)),
  )
}
