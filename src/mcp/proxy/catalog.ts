// The tools of one connection. Calls are classified only by a list that this connection's server gave, since a server
// that has restarted may have changed without a word. Each such list goes to the discovery cache.
import * as Effect from "effect/Effect"
import { toPromise } from "../../promise/bridge.ts"
import { MINUTE, SECOND } from "../../values/limits.ts"
import * as cache from "../cache.ts"
import { checkListing, type Listing, listAll, type McpTool, merge, versionOf } from "../listing.ts"
import { within } from "../within.ts"
import { adviceOn } from "./advice.ts"
import { markedIn } from "./headers.ts"
import { type Call, envelopeOf, type Fields, type Id, isStateless, type Message, SUBSCRIPTION } from "./messages.ts"
import { unshield } from "./numbers.ts"
import type { Setup } from "./setup.ts"
import type { RequestOptions, Upstream } from "./upstream.ts"

/** The longest that a client's `tools/list` waits for the store, which may be starting or down. */
const STORE_WAIT_MS = 100
const LIST_TIMEOUT_MS = 10 * SECOND
/** A list is fetched again after this long at most, since a notification can be lost. The minimum keeps calls cheap. */
const LONGEST_MS = MINUTE
const SHORTEST_MS = SECOND

export interface Entry {
  readonly tool: McpTool
  readonly version: string
}

interface Known {
  readonly entries: ReadonlyMap<string, Entry>
  readonly ttlMs: number | undefined
  readonly at: number
}

export class Catalog {
  private readonly setup: Setup
  private readonly upstream: Upstream
  private known: Known | undefined
  /** Counts the announced changes. A list is not kept if a change was announced while it was being fetched. */
  private changes = 0
  private listing: Promise<Known | undefined> | undefined
  /** The pages that the client has fetched so far. */
  private walk: { pages: Listing[]; changes: number } | undefined
  private subscription: { id: Id; isHeard: boolean } | undefined
  private saved: { text: string; at: number } | undefined
  /** This connection's statements about its list, in order. Never rejects. */
  stored: Promise<unknown> = Promise.resolve()
  private isStoring = false

  constructor(setup: Setup, upstream: Upstream) {
    this.setup = setup
    this.upstream = upstream
  }

  private enqueue(work: Effect.Effect<unknown, unknown>): void {
    const stored = this.stored.then(() => toPromise(() => Effect.ignoreCause(work)))
    this.stored = stored
    this.isStoring = true
    void stored.then(() => (this.isStoring = this.stored !== stored))
  }

  /** Waits a little for the list to be stored, and with it the invalidation that a new definition brings. */
  async settled(): Promise<void> {
    if (this.isStoring) await within(STORE_WAIT_MS, this.stored)
  }

  forget(): void {
    this.changes++
    this.known = this.listing = this.saved = undefined
  }

  /** True for a message of the proxy's own subscription, which the client has not asked for. */
  hear({ method, params }: Message): boolean {
    const { subscription } = this
    const isOwn = subscription !== undefined && (params?._meta?.[SUBSCRIPTION] ?? params?.requestId) === subscription.id
    if (method === "notifications/tools/list_changed") {
      this.forget()
      this.enqueue(cache.outdate(this.setup))
    } else if (isOwn) subscription.isHeard = (params?.notifications as Fields | undefined)?.toolsListChanged === true
    return isOwn
  }

  /** A stateless server announces changes only to a subscriber. What a dropped stream missed is not sent again. */
  private subscribe(cause: Call): void {
    if (this.subscription || !isStateless(cause)) return
    const listen = this.upstream.call("subscriptions/listen", {
      ...envelopeOf(cause),
      notifications: { toolsListChanged: true },
    })
    const subscription = { id: listen.id, isHeard: false }
    this.subscription = subscription
    const ended = () => {
      if (!subscription.isHeard) return
      this.subscription = undefined
      this.forget()
    }
    this.upstream.request(listen).then(ended, ended)
  }

  private adopt(listing: Listing, changes: number): Known {
    const entries = new Map(listing.tools.map((tool) => [tool.name, { tool, version: versionOf(tool) }]))
    const known = { entries, ttlMs: listing.ttlMs, at: performance.now() }
    if (changes !== this.changes) return known
    this.known = known
    const text = unshield(JSON.stringify(listing))
    if (this.saved?.text === text && known.at - this.saved.at < Math.min(LONGEST_MS, listing.ttlMs || LONGEST_MS))
      return known
    this.saved = { text, at: known.at }
    for (const advice of adviceOn(this.setup.policy, listing.tools)) this.setup.engine.warn(advice, advice)
    const tell = (changed: string[]) => {
      if (changed.length > 0) this.setup.log(`new definition of ${changed.join(", ")}: earlier results are outdated.`)
    }
    const masked = cache.storable(text, this.setup.mask)
    // The look-up waits for a store that is starting. That time counts against the list's lifetime.
    const save = cache.find(this.setup).pipe(
      Effect.flatMap(({ asOf }) => cache.save(this.setup, masked, asOf, performance.now() - known.at)),
      Effect.map(tell),
    )
    this.enqueue(Effect.tapError(save, () => Effect.sync(() => (this.saved = undefined))))
    return known
  }

  private current(): Known | undefined {
    const { known, subscription } = this
    const promised = subscription?.isHeard ? LONGEST_MS : (known?.ttlMs ?? LONGEST_MS)
    return known && performance.now() - known.at < Math.max(SHORTEST_MS, Math.min(LONGEST_MS, promised))
      ? known
      : undefined
  }

  private async list(cause: Call): Promise<Known | undefined> {
    const { changes } = this
    const signal = AbortSignal.timeout(LIST_TIMEOUT_MS)
    const page = (cursor?: string) =>
      this.upstream.request(this.upstream.call("tools/list", { ...envelopeOf(cause), cursor }), { signal })
    return listAll(page)
      .then((listing) => this.adopt(listing, changes))
      .catch(() => undefined)
      .finally(() => changes === this.changes && (this.listing = undefined))
  }

  /** Undefined if the server does not list the tool, or cannot list at all. */
  async find(name: string, cause: Call): Promise<Entry | undefined> {
    this.subscribe(cause)
    return (this.current() ?? (await (this.listing ??= this.list(cause))))?.entries.get(name)
  }

  /** The stored list, if it may be served. That needs a `ttlMs` from the server, and the client gets only what is left of it. */
  private async recall(call: Call): Promise<Fields | undefined> {
    const isFirstPage = Object.keys(call.params ?? {}).every((field) => field === "_meta")
    if (!isStateless(call) || !isFirstPage || (this.known && !this.known.ttlMs)) return undefined
    const { changes } = this
    const finding = this.stored.then(() => toPromise<cache.Found>(() => cache.find(this.setup)))
    const fresh = (await within(STORE_WAIT_MS, finding).catch(() => undefined))?.fresh
    const isServable = fresh?.hinted && "resultType" in fresh.listing && changes === this.changes
    return isServable ? { ...fresh.listing, ttlMs: fresh.remainingMs } : undefined
  }

  /** Answers the client's `tools/list`. */
  async answer(call: Call, options: RequestOptions): Promise<Fields> {
    const cursor = call.params?.cursor ?? undefined
    this.subscribe(call)
    const recalled = await this.recall(call)
    if (cursor === undefined) cache.countLookUp(this.setup, recalled !== undefined)
    const { changes } = this
    const page = recalled ?? (await this.upstream.request(call, options))
    try {
      const listing = checkListing(page)
      if (!recalled) await this.collect(listing, cursor, changes)
      return this.upstream.isHttp && isStateless(call) ? { ...page, tools: listing.tools.filter(markedIn) } : page
    } catch {
      // A list that the proxy cannot read is passed on as it is.
      return page
    }
  }

  private async collect(page: Listing, cursor: unknown, changes: number): Promise<void> {
    if (cursor === undefined) this.walk = { pages: [], changes }
    const { walk } = this
    if (!walk || walk.pages.at(-1)?.nextCursor !== cursor) return
    walk.pages.push(page)
    if (typeof page.nextCursor === "string") return
    this.walk = undefined
    this.adopt(merge(walk.pages), walk.changes)
    await this.settled()
  }
}
