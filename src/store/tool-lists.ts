// The discovery cache's operations. Each is one statement that is safe to repeat, and fails fast in an outage.
import * as Effect from "effect/Effect"
import { attempt, type Database, type Op } from "./database.ts"
import type { Cell } from "./driver.ts"

export interface ListKey {
  readonly namespace: string
  readonly server: string
  readonly name: string
}

export interface ListRow {
  readonly server: string
  readonly name: string
  readonly listing: string
  readonly hinted: boolean
  readonly outdated: boolean
  readonly listedAt: number
  readonly remainingMs: number
}

export interface NewList {
  readonly listing: string
  readonly toolCount: number
  readonly hinted: boolean
  readonly ttlMs: number
  /** The database's time from before the server was asked. Default: now. */
  readonly asOf: string | undefined
}

export interface CountRow {
  readonly namespace: string
  readonly name: string
  readonly tool: string
  calls: number
  hits: number
  differed: number
  savedMs: number
}

const json = <A>(database: Database, sql: string, ...params: Cell[]): Op<A[]> =>
  attempt(async () => (await database.callIfUp(sql, params)).map((row) => JSON.parse(row ?? "null") as A))

const listRow = `json_build_object('server', server, 'name', name, 'listing', listing, 'hinted', hinted,
  'outdated', coalesce(changed_at >= listed_at, false), 'listedAt', reprise._ms(listed_at),
  'remainingMs', reprise._ms(expires_at) - reprise._ms(reprise._now()))`

export const findList = (database: Database, key: ListKey): Op<{ asOf: string; row: ListRow | null } | undefined> =>
  Effect.map(
    json<{ asOf: string; row: ListRow | null }>(
      database,
      `select json_build_object('asOf', reprise._now(), 'row', (
        select ${listRow} from reprise._tool_lists where namespace = $1 and server = $2 and listing is not null))::text`,
      key.namespace,
      key.server,
    ),
    ([found]) => found,
  )

/** Latest first. */
export const allLists = (database: Database, namespace: string): Op<ListRow[]> =>
  json(
    database,
    `select ${listRow}::text from reprise._tool_lists where namespace = $1 and listing is not null order by listed_at desc`,
    namespace,
  )

/** The identities that have a list under this name. */
export const serversNamed = (database: Database, namespace: string, name: string): Op<string[]> =>
  json(
    database,
    "select to_json(server)::text from reprise._tool_lists where namespace = $1 and name = $2 and listing is not null",
    namespace,
    name,
  )

/** Answers with the list that was stored before. A list that was fetched later than this one is never replaced. */
export const saveList = (database: Database, key: ListKey, list: NewList): Op<string | undefined> =>
  Effect.map(
    json<string | null>(
      database,
      `with saved as (
        insert into reprise._tool_lists as l (namespace, server, name, listing, tool_count, hinted, listed_at, expires_at)
        select $1::text, $2::text, $3::text, $4::text, $5::text::int, $6::text::boolean, at,
          reprise._time(reprise._ms(at) + $7::text::float8)
        from coalesce($8::text::timestamptz, reprise._now()) at
        on conflict (namespace, server) do update set name = excluded.name, listing = excluded.listing,
          tool_count = excluded.tool_count, hinted = excluded.hinted, listed_at = excluded.listed_at,
          expires_at = excluded.expires_at
        where l.listing is null or l.listed_at <= excluded.listed_at
      )
      select to_json(listing)::text from reprise._tool_lists where namespace = $1::text and server = $2::text`,
      key.namespace,
      key.server,
      key.name,
      list.listing,
      String(list.toolCount),
      String(list.hinted),
      String(list.ttlMs),
      list.asOf ?? null,
    ),
    ([previous]) => previous ?? undefined,
  )

/** If this fails, it is kept and sent again before this engine's next statement. */
export function outdateList(database: Database, { namespace, server, name }: ListKey): Op<unknown> {
  const params = [namespace, server, name]
  const sql = `insert into reprise._tool_lists (namespace, server, name, tool_count, hinted, listed_at, changed_at, expires_at)
    select $1, $2, $3, 0, false, at, at, at from reprise._now() at
    on conflict (namespace, server) do update set changed_at = excluded.changed_at returning 'null'::text`
  return Effect.tapError(json(database, sql, ...params), () =>
    Effect.sync(() => database.owe(`tool list ${namespace} ${server}`, { sql, params })),
  )
}

export const saveCounts = (database: Database, run: string, rows: readonly CountRow[]): Op<unknown> =>
  json(
    database,
    `insert into reprise._mcp_counts (namespace, run, name, tool, calls, hits, differed, saved_ms, at)
    select namespace, $1::text, name, tool, calls, hits, differed, "savedMs", reprise._now()
    from json_to_recordset($2::text::json)
      r (namespace text, name text, tool text, calls bigint, hits bigint, differed bigint, "savedMs" float8)
    on conflict (namespace, run, name, tool) do update set calls = excluded.calls, hits = excluded.hits,
      differed = excluded.differed, saved_ms = excluded.saved_ms, at = excluded.at returning 'null'::text`,
    run,
    JSON.stringify(rows),
  )

export const repeatCounts = (database: Database, namespace: string): Op<Array<Omit<CountRow, "namespace">>> =>
  json(
    database,
    `select to_json(c)::text from (
      select name, tool, sum(calls) as calls, sum(hits) as hits, sum(differed) as differed, sum(saved_ms) as "savedMs"
      from reprise._mcp_counts where namespace = $1 and tool <> '' group by name, tool) c order by name, tool`,
    namespace,
  )

export interface DiscoveryTotals {
  readonly hits: number
  readonly misses: number
  readonly serversIndexed: number
  readonly toolsIndexed: number
}

/** Without a namespace, of all of them. */
export const discoveryTotals = (database: Database, namespace: string | undefined): Op<DiscoveryTotals> =>
  Effect.map(
    json<DiscoveryTotals>(
      database,
      `select to_json(t)::text from (select * from
        (select coalesce(sum(hits), 0) as hits, coalesce(sum(calls - hits), 0) as misses
          from reprise._mcp_counts where namespace = coalesce($1::text, namespace) and tool = '') c,
        (select count(*) as "serversIndexed", coalesce(sum(tool_count), 0) as "toolsIndexed"
          from reprise._tool_lists where namespace = coalesce($1::text, namespace) and listing is not null) l) t`,
      namespace ?? null,
    ),
    ([row]) => row as DiscoveryTotals,
  )
