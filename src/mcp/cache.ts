// The discovery cache: when a stored tool list may be served, and what a new one outdates. It contacts no server.
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { type Engine, markOutside } from "../engine/index.ts"
import { flushEngine } from "../runtime/engine.ts"
import type { StoreError } from "../store/database.ts"
import * as lists from "../store/tool-lists.ts"
import { HOUR } from "../values/limits.ts"
import { toSpaces } from "../values/spaces.ts"
import { printable } from "../values/text.ts"
import { countsFor } from "./counts.ts"
import type { Identity } from "./identity.ts"
import { checkListing, type Listing, versionOf } from "./listing.ts"

/** For a server that gives no hint. */
const DEFAULT_TTL = HOUR

/** What misses are counted under when no server has the name, so that clients cannot add rows without end. */
const UNKNOWN_SERVER = "(unknown)"

/** One server identity in one namespace of one engine. */
export interface Place {
  readonly engine: Engine
  readonly namespace: string
  readonly identity: Identity
}

export interface Found {
  /** Present only if it may be served. */
  readonly fresh?: { listing: Listing; listedAt: number; remainingMs: number; hinted: boolean }
  /** Why it may not. */
  readonly reason?: string
  /** The store's time, to be passed to `save`. A change that is announced while the server is being asked then outdates its answer. */
  readonly asOf?: string | undefined
}

const keyOf = ({ namespace, identity }: Place): lists.ListKey => ({
  namespace,
  server: identity.id,
  name: identity.name,
})

/** Outdated when the tool's definition changes. */
export const definitionSpace = ({ id }: Identity, tool: string): string => `mcp-tools/${id}/${tool}`

/** Marks a stored list in which a credential was masked. It can be searched, but is never served in place of the server's. */
const ALTERED = "reprise/altered"

/** Masks the credentials in a list. That may change a tool's name, since a password can be an ordinary word. */
export function storable(text: string, mask: (json: string) => string): Listing {
  const masked = mask(text)
  return { ...(JSON.parse(masked) as Listing), ...(masked !== text && { [ALTERED]: true }) }
}

/** Undefined for a damaged row. */
export const parseListing = (text: string): Listing | undefined =>
  Result.getOrUndefined(Result.try(() => checkListing(JSON.parse(text))))

/** `ttl` is the caller's own limit on the list's age, which replaces the server's hint and the default. */
export const find = Effect.fnUntraced(function* (place: Place, ttl?: number) {
  const { asOf, row } = (yield* lists.findList(place.engine.store.database, keyOf(place))) ?? {}
  const miss = (reason: string): Found => ({ reason, asOf })
  if (!row || !asOf) return miss("new")
  if (row.outdated) return miss("the server announced a change")
  const listing = parseListing(row.listing)
  if (!listing) return miss("its stored list is damaged")
  if (ALTERED in listing) return miss("its list holds one of its credentials, which is not stored")
  const remainingMs = ttl === undefined ? row.remainingMs : row.listedAt + ttl - Date.parse(asOf)
  if (remainingMs <= 0) return miss(ttl === undefined && listing.ttlMs === 0 ? "the server's ttlMs is 0" : "expired")
  return { fresh: { listing, listedAt: row.listedAt, remainingMs, hinted: row.hinted }, asOf } satisfies Found
})

/** For a client that knows a server by name alone. Identities that share a name may list other tools, so that is a miss. */
export const findByName = Effect.fnUntraced(function* (engine: Engine, namespace: string, name: string) {
  const [id, another] = yield* lists.serversNamed(engine.store.database, namespace, printable(name))
  const isKnown = id !== undefined && another === undefined
  const place = { engine, namespace, identity: { id: id ?? "", name: id === undefined ? UNKNOWN_SERVER : name } }
  const found: Found = isKnown ? yield* find(place) : {}
  countLookUp(place, found.fresh !== undefined)
  return found.fresh?.listing
})

export function countLookUp({ engine, namespace, identity }: Place, isHit: boolean): void {
  const counts = countsFor(engine, namespace, identity.name, "")
  counts.calls++
  if (isHit) counts.hits++
}

/** Stores a list. It outdates the results of the tools that changed or were removed, and answers with their names. */
export const save = Effect.fnUntraced(function* (place: Place, listing: Listing, asOf?: string, ageMs = 0) {
  const { engine, namespace, identity } = place
  const text = JSON.stringify(listing)
  const before = yield* lists.saveList(engine.store.database, keyOf(place), {
    listing: text,
    toolCount: listing.tools.length,
    hinted: listing.ttlMs !== undefined,
    ttlMs: (listing.ttlMs ?? DEFAULT_TTL) - ageMs,
    asOf,
  })
  if (before === undefined || before === text) return []
  const versions = new Map(listing.tools.map((tool) => [tool.name, versionOf(tool)]))
  const changed = (parseListing(before)?.tools ?? []).filter((tool) => versions.get(tool.name) !== versionOf(tool))
  const spaces = changed.map(({ name }) => definitionSpace(identity, name))
  yield* markOutside(engine, namespace, toSpaces(spaces, "tools"), `a new definition at ${identity.name}`)
  return changed.map(({ name }) => name)
})

export const outdate = (place: Place) => Effect.asVoid(lists.outdateList(place.engine.store.database, keyOf(place)))

/** What a TTL of five minutes would have done for a read that the proxy ran live. */
export interface RepeatStats {
  readonly server: string
  readonly tool: string
  readonly calls: number
  /** Calls that would have been answered from the cache. */
  readonly repeats: number
  /** Those among them whose live result differed from the one that would have been served. */
  readonly differed: number
  readonly savedMs: number
}

export interface DiscoveryStats extends lists.DiscoveryTotals {
  readonly repeats: readonly RepeatStats[]
}

export const statistics = Effect.fnUntraced(function* (
  engine: Engine,
  namespace: string,
): Effect.fn.Return<DiscoveryStats, StoreError> {
  yield* flushEngine(engine)
  const counts = yield* lists.repeatCounts(engine.store.database, namespace)
  return {
    ...(yield* lists.discoveryTotals(engine.store.database, namespace)),
    repeats: counts.map(({ name, hits, ...rest }) => ({ server: name, ...rest, repeats: hits })),
  }
})
