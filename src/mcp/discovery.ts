// The discovery cache as promises. Each function works in the scope's engine and namespace unless it is given others.

import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { ambient, describe, namespaceIn, orElseInOutage, surrounding } from "../engine/index.ts"
import { toPromise } from "../promise/bridge.ts"
import { coreOf, defaultEngine, type Engine } from "../promise/engine.ts"
import { allLists } from "../store/tool-lists.ts"
import { type DurationInput, toMillisOr } from "../values/duration.ts"
import { InvalidInput } from "../values/errors.ts"
import type { Matcher } from "../values/matcher.ts"
import { checkOptions } from "../values/options.ts"
import { checkName } from "../values/text.ts"
import { messageOf } from "../values/thrown.ts"
import { listOnce, listThrough, type McpClient, onListChanged } from "./ask.ts"
import * as cache from "./cache.ts"
import { credentialMask } from "./credentials.ts"
import { identify, type KnownServer, type ServerDescription, type StdioServer, type UrlServer } from "./identity.ts"
import { checkListing, compare, type Listing, type McpTool, merge, versionOf } from "./listing.ts"
import { byMeaning, byWords } from "./search.ts"

export interface CacheOptions {
  readonly engine?: Engine | undefined
  readonly namespace?: string | undefined
}

export interface LookupOptions extends CacheOptions {
  /** The oldest list to accept. Default: the server's `ttlMs`, or an hour if it gives none. */
  readonly ttl?: DurationInput | undefined
}

export interface DiscoverOptions extends LookupOptions {
  /** Asks the server whatever is stored. */
  readonly refresh?: boolean | undefined
}

export interface SearchOptions extends CacheOptions {
  /** Default: 10. */
  readonly limit?: number | undefined
  /** Only the tools of these identities. Default: every one in the namespace. */
  readonly servers?: readonly ServerDescription[] | undefined
  /** `semantic()` from `reprise/semantic`, to rank by meaning as well. */
  readonly semantic?: Matcher | undefined
}

export interface ConnectedServer extends KnownServer {
  readonly client: McpClient
}

export interface Discovery {
  /** The server's name. */
  readonly server: string
  /** Sorted by name. */
  readonly tools: McpTool[]
  readonly servedFromCache: boolean
  /** Why the server was asked. */
  readonly reason?: string | undefined
}

export interface ToolMatch extends McpTool {
  readonly server: string
  /** Above 0 and at most 1. */
  readonly score: number
}

function scopeOf(options: CacheOptions, operation: string, ...more: string[]) {
  checkOptions(options, operation, new Set(["engine", "namespace", ...more]))
  const engine = coreOf(options.engine ?? defaultEngine)
  const around = Result.getOrThrow(surrounding(ambient.getStore(), options.namespace, operation))
  return { engine, namespace: checkName(namespaceIn(engine, around, options.namespace), "namespace") }
}

const placeOf = (
  server: ServerDescription,
  options: CacheOptions,
  operation: string,
  ...more: string[]
): cache.Place => ({
  ...scopeOf(options, operation, ...more),
  identity: identify(server),
})

const answer = ({ identity }: cache.Place, { tools }: Listing, reason?: string): Discovery => ({
  server: identity.name,
  tools: structuredClone([...tools]).sort((a, b) => compare(a.name, b.name)),
  servedFromCache: reason === undefined,
  ...(reason !== undefined && { reason }),
})

/** What this process is doing about one list: announcing a change, and asking its server. */
interface Activity {
  readonly outdating: Map<string, Promise<unknown>>
  readonly asking: Map<string, Promise<Listing>>
}

const activities = new WeakMap<object, Activity>()

function follow(place: cache.Place, server: StdioServer | UrlServer | ConnectedServer) {
  const key = `${place.namespace}\n${place.identity.id}`
  const activity: Activity = activities.get(place.engine) ?? { outdating: new Map(), asking: new Map() }
  activities.set(place.engine, activity)
  if ("client" in server)
    onListChanged(server.client, `${String(place.engine.location())}\n${key}`, () => {
      activity.asking.delete(key)
      void during(
        activity.outdating,
        key,
        toPromise(() => Effect.ignore(cache.outdate(place))),
      )
    })
  return { key, ...activity }
}

function during<A>(running: Map<string, Promise<A>>, key: string, work: Promise<A>): Promise<A> {
  const tracked = work.finally(() => running.get(key) === tracked && running.delete(key))
  running.set(key, tracked)
  return tracked
}

/** A server's tools, from the store if any process has listed them. A hit starts no server and opens no connection. */
export async function discoverTools(
  server: StdioServer | UrlServer | ConnectedServer,
  options: DiscoverOptions = {},
): Promise<Discovery> {
  if (server instanceof Object && ("listTools" in server || "client" in server !== "identity" in server))
    throw new InvalidInput(
      "A connected client",
      "is given as { client, identity }, where identity is its configuration, or other data that tells the server and its credentials apart.",
    )
  const place = placeOf(server, options, "discoverTools()", "ttl", "refresh")
  const ttl = toMillisOr(options.ttl, "ttl", undefined)
  const { key, outdating, asking } = follow(place, server)
  await outdating.get(key)
  const found: cache.Found = await toPromise(() =>
    orElseInOutage(place.engine, cache.find(place, ttl), { reason: describe({ _tag: "Outage" }) }),
  )
  const fresh = options.refresh ? undefined : found.fresh
  cache.countLookUp(place, fresh !== undefined)
  if (fresh) return answer(place, fresh.listing)

  const ask = async () => {
    const listing = await ("client" in server ? listThrough(server.client) : listOnce(server))
    const masked = "client" in server ? listing : cache.storable(JSON.stringify(listing), credentialMask(server))
    if (found.asOf) await toPromise(() => orElseInOutage(place.engine, cache.save(place, masked, found.asOf), []))
    return listing
  }
  const listing = await ((!options.refresh && asking.get(key)) || during(asking, key, ask()))
  return answer(place, listing, found.reason ?? "refresh")
}

/** The stored list if it is fresh, else undefined. */
export async function lookupTools(
  server: ServerDescription,
  options: LookupOptions = {},
): Promise<Discovery | undefined> {
  const place = placeOf(server, options, "lookupTools()", "ttl")
  const { fresh }: cache.Found = await toPromise(() => cache.find(place, toMillisOr(options.ttl, "ttl", undefined)))
  cache.countLookUp(place, fresh !== undefined)
  return fresh && answer(place, fresh.listing)
}

/** Stores a whole `tools/list` result. Resolves to the tools whose definition changed, and whose results it outdated. */
export async function storeTools(
  server: ServerDescription,
  listing: Listing,
  options: CacheOptions = {},
): Promise<{ server: string; changed: string[] }> {
  const place = placeOf(server, options, "storeTools()")
  if (typeof checkListing(listing).nextCursor === "string")
    throw new InvalidInput("nextCursor", "shows that this is one page. Store the tools of all pages together.")
  return { server: place.identity.name, changed: await toPromise(() => cache.save(place, merge([listing]))) }
}

/** For a caller that has received `list_changed` by itself. */
export const outdateTools = (server: ServerDescription, options: CacheOptions = {}): Promise<void> =>
  toPromise(() => cache.outdate(placeOf(server, options, "outdateTools()")))

/** Ranks the tools of each server's latest list, however old, best first. */
export async function searchTools(query: string, options: SearchOptions = {}): Promise<ToolMatch[]> {
  const { engine, namespace } = scopeOf(options, "searchTools()", "limit", "servers", "semantic")
  const { limit = 10, servers, semantic } = options
  if (typeof query !== "string") throw new InvalidInput("The query", "must be a string.")
  if (!Number.isInteger(limit) || limit < 1) throw new InvalidInput("limit", "must be a whole number, 1 or more.")
  if (servers !== undefined && !Array.isArray(servers)) throw new InvalidInput("servers", "must be an array.")
  if (semantic !== undefined && typeof semantic?.embedAll !== "function")
    throw new InvalidInput("semantic", `must be what semantic() from "reprise/semantic" returns.`)
  const wanted = servers && new Set(servers.map((server: ServerDescription) => identify(server).id))

  // One server under several credentials offers most of its tools several times.
  const tools = new Map<string, McpTool & { server: string }>()
  for (const { server, name, listing } of await toPromise(() => allLists(engine.store.database, namespace)))
    if (wanted?.has(server) ?? true)
      for (const tool of cache.parseListing(listing)?.tools ?? [])
        tools.set(JSON.stringify([name, tool.name, versionOf(tool)]), { ...tool, server: name })

  const all = [...tools.values()]
  const withMeaning =
    semantic &&
    (await byMeaning(query, all, semantic).catch((error: unknown) =>
      engine.warn(`search ${semantic.id}`, `searchTools() ranks by words alone for now: ${messageOf(error)}`),
    ))
  const scores = withMeaning || byWords(query, all)
  return all
    .map((tool, index) => ({ ...tool, score: scores[index] ?? 0 }))
    .filter((match) => match.score > 0)
    .sort((a, b) => b.score - a.score || compare(a.server, b.server) || compare(a.name, b.name))
    .slice(0, limit)
}

/** Totals of every process, for one namespace. */
export const discoveryStats = (options: CacheOptions = {}): Promise<cache.DiscoveryStats> =>
  toPromise(() => {
    const { engine, namespace } = scopeOf(options, "discoveryStats()")
    return cache.statistics(engine, namespace)
  })
