// One tracked client's way from a query's text to a step's key spaces. Each text is analysed once.
//
// An analysis may be out of date, and that is safe: the step gets the definitions that the analysis saw, and the store
// never serves a result whose definitions have changed. When the store says so, the text is analysed again.
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import type { Reader } from "../engine/index.ts"
import type { Store } from "../store/store.ts"
import { BoundedMap } from "../values/bounded.ts"
import { MB, SECOND } from "../values/limits.ts"
import { messageOf } from "../values/thrown.ts"
import { mayNameTheClock } from "./analysis/built-ins.ts"
import { Catalog, type Relation } from "./analysis/catalog.ts"
import { Reading, type Session } from "./analysis/reading.ts"
import { spacesOf } from "./analysis/spaces.ts"
import type { SessionMemo } from "./session.ts"
import { statementsOf } from "./statements.ts"

export interface TrackOptions {
  /** Installs a watch on each table that a step reads and that has none. */
  readonly watch?: boolean | undefined
}

export interface Query {
  readonly text: string
  readonly parameters: readonly unknown[]
  /** False if the driver may send another value, or another type, than the one that it was given. */
  readonly areParametersPlain: boolean
}

/** Runs SQL on the query's own connection, untracked, and answers with the first value as text. */
export type Ask = (text: string) => Promise<string | undefined>

/** Undefined if the query could not be analysed. */
export type Found = Reading | undefined

interface Via {
  readonly ask: Ask
  readonly session: SessionMemo
  readonly isInTransaction: boolean
}

interface Analysis {
  /** Undefined if the client is connected to another database than the store. */
  readonly reading: Reading | undefined
  /** The store's clock and this process's time, from before it was made. */
  readonly stamp: number
  readonly at: number
}

/** A step with a doubt is not stored, so the store will never say that its cause is gone. */
const DOUBT_LASTS_MS = SECOND
const WATCH_RETRY_MS = 60 * SECOND

const literal = (text: string): string => `E'${text.replaceAll("\\", "\\\\").replaceAll("'", "''")}'`

/** The tables' bare names are still added, so that a write tool which declares one outdates the step. */
export function cannotFollow({ text }: Query, reader: Reader, where: string): undefined {
  const { tables } = statementsOf(text)
  reader.read(tables)
  reader.limitToTtl(
    `it ${tables.length > 0 ? `reads ${tables.join(", ")}` : "runs a query"} ${where}, or give it a \`ttl\``,
  )
}

/** The field in which a tracked client has its `TrackedDatabase`. */
export const DATABASE = Symbol("database")

/** By text, and then by session. Nothing else bears on an analysis, so the clients of a process share them. */
const analysesOf = new WeakMap<Store, BoundedMap<string, Map<string, Analysis>>>()

export class TrackedDatabase {
  private installsWatches = false
  /** By table, the latest try to watch it. It answers with why it failed, if it did. */
  private readonly watching = new Map<string, { readonly at: number; readonly failure: Promise<string | undefined> }>()

  /** A client may be tracked more than once, as a pool and again through drizzle. Any of the calls may ask for watches. */
  configure({ watch = false }: TrackOptions): void {
    this.installsWatches ||= watch
  }

  /** Tells the step what the query reads. If that is not known yet, the query must wait for the promise. */
  read(query: Query, reader: Reader, via: Via): Found | Promise<Found> {
    const known = this.standing(query, reader, via.session.known, via)
    if (!known)
      return this.learn(query, reader, via).catch((error: unknown) =>
        cannotFollow(query, reader, `and its tables could not be looked up (${messageOf(error)}). Fix that`),
      )
    return report(known, query, reader, via)
  }

  private standing({ text }: Query, { frame }: Reader, session: string | undefined, via: Via): Analysis | undefined {
    const { store } = frame.engine
    const known = session === undefined ? undefined : analysesOf.get(store)?.get(text)?.get(session)
    return known && this.stands(known, store, via) ? known : undefined
  }

  private stands({ reading, stamp, at }: Analysis, store: Store, via: Via): boolean {
    for (const space of reading?.definitions ?? []) if (store.redefinedAt(space) > at) return false
    const unwatched = reading?.unwatched ?? []
    // A new watch moves the clock.
    if (unwatched.length > 0 && (stamp !== store.stamp() || unwatched.some((table) => this.mayWatch(table, via))))
      return false
    const isProven = reading?.doubts.size === 0 && unwatched.length === 0
    return isProven || performance.now() - at < DOUBT_LASTS_MS
  }

  private async learn(query: Query, reader: Reader, via: Via): Promise<Found> {
    const { store } = reader.frame.engine
    const session = await via.session.ask(via.ask, via.isInTransaction)
    const known = this.standing(query, reader, session, via)
    if (known) return report(known, query, reader, via)
    let analysis = await analyse(query.text, store, session)
    let stamp: number | undefined
    const missing = this.installsWatches && !via.isInTransaction ? (analysis.reading?.unwatched ?? []) : []
    for (const table of missing) {
      const failure = await this.watch(table, via)
      if (failure) reader.limitToTtl(`it reads ${table.label}, which could not be watched (${failure})`)
    }
    if (missing.length > 0) {
      // A new watch outdates whatever was stamped before it.
      stamp = await Effect.runPromise(reader.freshStamp())
      analysis = await analyse(query.text, store, session)
    }
    const analyses = analysesOf.get(store) ?? new BoundedMap(16 * MB)
    analysesOf.set(store, analyses)
    const bySession = new Map(analyses.get(query.text)).set(session, analysis)
    const bytes = query.text.length + 4000 * (1 + (analysis.reading?.tables.length ?? 0))
    analyses.set(query.text, bySession, bytes * bySession.size)
    return report(analysis, query, reader, via, stamp)
  }

  private mayWatch({ root }: Relation, via: Via): boolean {
    const failedAt = this.watching.get(root)?.at ?? Number.NEGATIVE_INFINITY
    return this.installsWatches && !via.isInTransaction && performance.now() - failedAt > WATCH_RETRY_MS
  }

  /** It needs a lock that holds up the table's writers while it waits, so it gives up soon. */
  private watch(table: Relation, via: Via): Promise<string | undefined> | undefined {
    const { root } = table
    if (this.mayWatch(table, via)) {
      const sql = `select pg_catalog.set_config('lock_timeout', '2s', true), reprise.watch(${literal(root)})`
      const failure = via.ask(sql).then(() => void this.watching.delete(root), messageOf)
      this.watching.set(root, { at: performance.now(), failure })
    }
    return this.watching.get(root)?.failure
  }
}

async function analyse(text: string, store: Store, described: string): Promise<Analysis> {
  const made = { stamp: store.stamp(), at: performance.now() }
  const identity = await Effect.runPromise(store.identity)
  const session = JSON.parse(described) as Session & { readonly database: string }
  if (session.database !== identity) return { ...made, reading: undefined }
  const catalog = new Catalog()
  for (;;) {
    const reading = new Reading(text, session, catalog)
    if (!(await catalog.learn((names) => Effect.runPromise(store.describeNames(names))))) return { ...made, reading }
  }
}

function report({ reading }: Analysis, query: Query, reader: Reader, via: Via, stamp?: number): Found {
  if (!reading) return cannotFollow(query, reader, "in another database than the store's. Keep the store in that one")
  if (reading.mayChangeSession) via.session.forget()
  for (const doubt of reading.doubts) reader.limitToTtl(`it ${doubt}`)
  if (query.parameters.some(mayNameTheClock))
    reader.limitToTtl("it may read the clock through a parameter such as 'today'. Pass the date itself")
  reader.restOn(reading.definitions, stamp)
  for (const read of reading.tables) {
    const { label, root, name, watches } = read.table
    const spaces = spacesOf(read, query.areParametersPlain ? query.parameters : [], reader.frame.namespace)
    reader.read(spaces ?? [name], stamp)
    if (watches.some(({ namespace, namespaceColumn }) => namespace ?? namespaceColumn)) reader.keepToNamespace()
    if (spaces) continue
    const lack = watches.length === 0 ? "has no watch" : "is not watched for every row that this namespace reads"
    reader.limitToTtl(`it reads ${label}, which ${lack}. Run \`select reprise.watch('${root}')\`, or give it a \`ttl\``)
  }
  return reading
}
