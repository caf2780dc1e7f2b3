// What every inspection has in common: checked options, a namespace, and pages.
import * as Effect from "effect/Effect"
import type { Engine } from "../engine/index.ts"
import { type StoreError, toStoreError } from "../store/database.ts"
import type { Position, Slice } from "../store/inspection-types.ts"
import { InvalidInput } from "../values/errors.ts"
import { checkName, printable } from "../values/text.ts"

/** An inspection never throws. On bad input it fails with `InvalidInput`. */
export type Inspection<A> = Effect.Effect<A, StoreError>

/** Turns an error that `build` throws while it checks its options into a failure. */
export const checked = <A>(build: () => Inspection<A>): Inspection<A> =>
  Effect.flatten(Effect.try({ try: build, catch: toStoreError }))

export interface InNamespace {
  /** Default: the engine's. */
  readonly namespace?: string | undefined
}

export interface Scope extends InNamespace {
  readonly allNamespaces?: boolean | undefined
}

export const namespaceOf = (engine: Engine, { namespace }: InNamespace): string =>
  checkName(namespace ?? engine.root.namespace, "namespace")

/** Undefined stands for all namespaces. A named one wins over `allNamespaces`, so the server can confine a token to it. */
export const scopeOf = (engine: Engine, scope: Scope): string | undefined =>
  scope.allNamespaces === true && scope.namespace === undefined ? undefined : namespaceOf(engine, scope)

export function wholeNumber(value: number | undefined, field: string, fallback: number, most: number): number {
  if (value === undefined) return fallback
  if (Number.isInteger(value) && value >= 1 && value <= most) return value
  throw new InvalidInput(field, `must be a whole number from 1 to ${most}.`)
}

export interface Search {
  /** Words that must all be found, in any order and any case. No character is special. */
  readonly search?: string | undefined
}

const MAX_WORDS = 100

export function wordsOf({ search = "" }: Search): string[] {
  const words = [...new Set(printable(search).match(/\S+/g))]
  if (words.length > MAX_WORDS) throw new InvalidInput("search", `has more than ${MAX_WORDS} words.`)
  return words
}

export interface Paging extends Scope {
  /** Default: 50. At most 10,000. */
  readonly limit?: number | undefined
  /** The `next` of the page before. */
  readonly cursor?: string | undefined
}

/** Newest first. */
export interface Page<Item> {
  readonly items: Item[]
  /** Null on the last page. */
  readonly next: string | null
}

function positionOf(cursor: string): Position {
  const [, at, id] = /^(\d{4}-[\d-]{5}T[\d:.]{15}Z) ([!-~]+)$/.exec(Buffer.from(cursor, "base64url").toString()) ?? []
  if (at && id && new Date(at).toJSON()?.startsWith(at.slice(0, 19))) return [at, id]
  throw new InvalidInput("cursor", "is not the `next` of an earlier page.")
}

/** Asks for one row more than it shows, to learn whether there is another page. */
export function paged<Row extends { at: string; id: string }, Item>(
  engine: Engine,
  paging: Paging,
  fetch: (slice: Slice) => Inspection<Row[]>,
  show: (row: Row) => Item,
): Inspection<Page<Item>> {
  const limit = wholeNumber(paging.limit, "limit", 50, 10_000)
  const after = paging.cursor ? positionOf(paging.cursor) : undefined
  return Effect.map(fetch({ namespace: scopeOf(engine, paging), after, limit: limit + 1 }), (rows) => {
    const last = rows.length > limit ? rows[limit - 1] : undefined
    const next = last ? Buffer.from(`${last.at} ${last.id}`).toString("base64url") : null
    return { items: rows.slice(0, limit).map(show), next }
  })
}

export const isoOf = (time: string | number): string => new Date(time).toISOString()
