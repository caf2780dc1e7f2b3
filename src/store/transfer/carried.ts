// Which tables an export carries, and how each one's rows enter another store. A new table needs an entry in one of
// the two lists; a test fails otherwise.
import { getTableConfig, type PgTable } from "drizzle-orm/pg-core"
import { defaults } from "../../values/limits.ts"
import * as core from "../schema/core.ts"
import { pending } from "../schema/marks.ts"
import { mcpCounts, toolLists } from "../schema/mcp.ts"
import { mismatches } from "../schema/mismatches.ts"
import { plans } from "../schema/plans.ts"
import { runSteps, runs } from "../schema/runs.ts"
import { toolCounts } from "../schema/savings.ts"
import { slots } from "../schema/slots.ts"
import { upkeep } from "../schema/upkeep.ts"

/** Each string is SQL about the table's row `r`. An export's SQL may use `scope`, its namespace and its tasks. */
interface Rules {
  /** Which rows belong to `scope.namespace`. Default: by the column `namespace`. */
  readonly ofNamespace?: string
  /** Which rows belong to `scope.tasks`. Default: none. */
  readonly ofTasks?: string
  /** Columns that are exported with another value. */
  readonly exported?: Readonly<Record<string, string>>
  /** Columns that are imported with another value. */
  readonly imported?: Readonly<Record<string, string>>
  /** Which rows are imported. Default: all. */
  readonly admits?: string
  /** Which rows take the place of the store's own row `old`. Default: none. */
  readonly replaces?: string
}

export interface Carried extends Rules {
  /** As in the file: the table's name without its underscore. */
  readonly name: string
  readonly columns: readonly string[]
  readonly key: readonly string[]
}

function carry(table: PgTable, rules: Rules = {}): Carried {
  const { name, columns, primaryKeys } = getTableConfig(table)
  const key = primaryKeys[0]?.columns ?? columns.filter((column) => column.primary)
  const names = (list: ReadonlyArray<{ name: string }>) => list.map((column) => column.name)
  // An import may give a row other probes or another namespace, which its `mark_keys` would not fit.
  const carriedColumns = names(columns).filter((column) => column !== "mark_keys")
  return { name: name.slice(1), columns: carriedColumns, key: names(key), ...rules }
}

const ofTasks = "r.task = any (scope.tasks)"
const recordingsWhere = (condition: string) =>
  `select unnest(array[recording, previous]) from reprise._trajectories where ${condition}`
const chosenRecordings = recordingsWhere("task = any ((select tasks from scope)::text[])")

/** A mark for every namespace is exported as a mark for the exported namespace alone. */
const reachesNamespace = "r.namespace in (scope.namespace, '')"
const narrowed = "coalesce(scope.namespace, r.namespace)"

/** The horizon is the mark on everything that pruning leaves. Each store moves its own, so an exported one gets another id. */
const ownId = (column: string) => `case ${column} when 'horizon' then 'horizon at ' || (
  select coalesce(max(seq), 0) from reprise._marks where namespace = '' and tag in ('>', '=') and invalidation = 'horizon') else ${column} end`

/** An export of schema 1 has these columns of a mark in its invalidation alone. */
const orFromInvalidation = (column: string, fallback: string) =>
  `coalesce(r.${column}, (select i.${column} from reprise._invalidations i where i.id = r.invalidation), ${fallback})`

const chosenProbes = `select probes from reprise._steps where recording in (${chosenRecordings})
  union select probes from reprise._trajectories where task = any ((select tasks from scope)::text[])`

/** Picks only the marks that outdate the chosen steps, so a fixture reveals no others. An attempt has no probes, and needs all. */
const outdatesTasks = (mark: string) => `${mark}.namespace in (scope.namespace, '') and (
  exists (select from reprise._resumes where task = any (scope.tasks)) or (${mark}.tag, ${mark}.seq) in (
    select m.tag, m.seq from (${chosenProbes}) s, json_each_text(s.probes::json) p
    join reprise._marks m on m.tag = p.key collate "C" and m.seq > p.value::bigint
    where m.namespace in ((select namespace from scope), '')))`

const namespacesInUse = `select namespace from reprise._trajectories union select namespace from reprise._entries
  union select namespace from reprise._receipts`

const tasksOfReceipts = (condition: string) => `select unnest(tasks) from reprise._receipts where ${condition}`

const recordedSince = (time: string) =>
  `select recording from reprise._trajectories t where t.task = r.task and t.recorded_at > ${time}`

/** In the order in which they are imported. The order matters, because the first six rules must see the old recordings. */
export const carried: readonly Carried[] = [
  carry(core.invalidations, {
    ofNamespace: reachesNamespace,
    ofTasks: `r.id in (select mark.invalidation from scope, reprise._marks mark where ${outdatesTasks("mark")})`,
    exported: { namespace: narrowed, id: ownId("r.id") },
    imported: { open: "false", outside: "coalesce(r.outside, false)" },
  }),
  // A mark goes above every stamp if its write was still in flight, or if it reaches results that are already here,
  // since nothing says whether those were read before it or after.
  carry(core.marks, {
    ofNamespace: reachesNamespace,
    ofTasks: outdatesTasks("r"),
    exported: { namespace: narrowed, invalidation: ownId("r.invalidation") },
    imported: {
      seq: `case when r.seq = reprise._open_seq() or r.namespace in (${namespacesInUse})
        or (r.namespace = '' and exists (${namespacesInUse})) then (select reprise._tick()) else r.seq end`,
      source: orFromInvalidation("source", "'a write'"),
      at: orFromInvalidation("at", "reprise._now()"),
    },
    admits: `not exists (select from reprise._marks m
      where m.invalidation = r.invalidation and m.namespace = r.namespace and m.tag = r.tag)`,
  }),
  // These have no place on either clock yet. They are settled here like any change that has just been committed.
  carry(pending, {
    ofNamespace: reachesNamespace,
    ofTasks: `${reachesNamespace} and (exists (select from reprise._resumes where task = any (scope.tasks))
      or reprise._tags(r.path) && array(select json_object_keys(probes::json) from (${chosenProbes}) s))`,
    exported: { namespace: narrowed, xid: "'0'::xid8" },
    imported: { xid: "pg_current_xact_id()", leads: "true" },
    admits: `not exists (select from reprise._marks m
      where m.invalidation = r.invalidation and m.namespace = r.namespace and m.tag = '=' || btrim(r.path, '/'))`,
  }),
  carry(core.receipts, {
    ofTasks: `${ofTasks} or r.tasks && scope.tasks`,
    // A write that was running at the export ends in the other store, if at all.
    imported: {
      state: "case r.state when 'running' then 'doubt' else r.state end",
      tries: "coalesce(r.tries, 1)",
      was_resolved: "r.was_resolved is true",
    },
    // A receipt that is in doubt is replaced only by the known outcome of the same act. A receipt that lets its write run
    // again is replaced by one that does not. The exception is a doubt that has already been settled in this store.
    replaces: `case when old.state = 'doubt' then r.state = 'done' and r.act = old.act
      when old.state = 'retry' or (old.state = 'done' and old.expires_at <= reprise._now()) then
        (r.state = 'done' and r.expires_at > reprise._now())
        or (r.state = 'doubt' and (r.act <> old.act or r.claimed_at > old.claimed_at))
      else false end`,
  }),
  // An attempt's steps are served however stale they are. So they are left out if their task has committed since, unless
  // one of its writes is still in doubt. They are also left out if none of the task's writes took effect.
  carry(core.resumes, {
    ofNamespace: `r.task in (${tasksOfReceipts("namespace = (select namespace from scope)")})`,
    ofTasks,
    admits: `(not exists (${recordedSince("r.saved_at")}) or r.task in (${tasksOfReceipts("state = 'doubt'")}))
      and r.task not in (${tasksOfReceipts("state = 'retry'")} except ${tasksOfReceipts("state <> 'retry'")})`,
  }),
  // Format 1 has entries without a result, which pointed to a step.
  carry(core.entries, { admits: "r.meta is not null" }),
  carry(core.trajectories, { ofTasks }),
  carry(core.steps, {
    ofNamespace: `r.recording in (${recordingsWhere("namespace = (select namespace from scope)")})`,
    ofTasks: `r.recording in (${chosenRecordings})`,
    admits: `r.recording in (${recordingsWhere("true")})`,
  }),
  carry(runs),
  carry(runSteps),
  carry(slots, { replaces: "r.state = 'done' and old.state in ('waiting', 'failed', 'missed', 'retired')" }),
  carry(toolLists, {
    replaces: "r.changed_at >= old.listed_at and r.changed_at > coalesce(old.changed_at, '-infinity')",
  }),
  carry(plans),
  carry(mismatches),
  carry(mcpCounts, { replaces: "r.at > old.at" }),
  // Adding two stores' counts would count a second import twice, so the larger row is kept.
  carry(toolCounts, { replaces: "r.hits + r.misses + r.uncached > old.hits + old.misses + old.uncached" }),
  // A longer retention comes along, or the first sweep would drop what the other store meant to keep.
  carry(upkeep, {
    ofNamespace: "false",
    exported: { swept_at: "null", compacted_seq: "0", compacted_id: "''" },
    replaces: `r.retention_ms > coalesce(old.retention_ms, ${defaults.retention})`,
  }),
]

export const leftOut: Readonly<Record<string, string>> = {
  count_writers: "They belong to processes of the other store.",
  leases: "They belong to processes of the other store.",
  migrations: "Each store keeps its own ledger.",
  ticks: "Each store keeps its own clock.",
  watches: "They belong to the tables of the other database.",
  vectors: "They need an extension that the other store may lack, and only find reworded requests.",
}
