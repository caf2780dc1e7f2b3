// Finding the result of a request in other words. This only proposes another key: whether what is stored under it may
// be served is decided by the same rules as ever.
import * as Effect from "effect/Effect"
import type { StoreError } from "../../store/database.ts"
import { keepVector, type Neighbour, nearest } from "../../store/vectors.ts"
import { canonical, digest } from "../../values/keys.ts"
import type { Matcher } from "../../values/matcher.ts"
import { printable } from "../../values/text.ts"
import { messageOf } from "../../values/thrown.ts"
import { mayShare } from "../rules/identity.ts"
import type { Match } from "../rules/outcome.ts"
import type { Engine } from "../state/engine.ts"
import type { Frame } from "../state/frame.ts"
import { orElseInOutage } from "../state/outage.ts"
import type { Step } from "../state/step.ts"

export interface Request {
  readonly matcher: Matcher
  readonly text: string
  /** Everything that must be equal: the namespace, the tool and its version, the other arguments. */
  readonly exact: unknown
  /** The request's own entry key or task id. */
  readonly target: string
  /** The arguments as they are stored. A text that is not in them whole holds a secret, so it is neither embedded nor stored. */
  readonly shown: string
}

export interface Search<A> {
  readonly found: { readonly value: A; readonly match: Match } | undefined
  /** Makes this request findable. Run it once its result is stored. */
  readonly keep: Effect.Effect<void>
}

const NOTHING: Search<never> = { found: undefined, keep: Effect.void }

const escaped = (text: string): string => JSON.stringify(text).slice(1, -1)

/** The canonical form of a value, with the request's text cut out wherever it appears. */
export const withoutText = (value: unknown, text: string): string[] => canonical(value, "key").split(escaped(text))

/** Taken when the call is made, before its caller can edit the arguments. A match is a shared result like any other. */
export function requestOf({ engine }: Frame, step: Step, reads: readonly string[]): Request | undefined {
  const { definition, args, namespace, partition, key: target } = step.call
  const { semantic: matcher, name, version, key, store } = definition
  const free = store && mayShare(step.call) ? matcher?.split(args) : undefined
  if (!matcher || !free) return undefined
  // What a `key` leaves out, such as a call id, need not be equal here either.
  const rest = key ? withoutText(key(...args), free.text) : canonical(free.rest, "args")
  // A match is checked against its own key spaces, so it would miss a write to any that only this call declares.
  const exact = [namespace, name, partition, version, engine.version, rest, reads]
  return { matcher, text: free.text, exact, target, shown: step.shownArgs() }
}

/** `serve` gives what is stored under a neighbour's key, if that is still valid. */
export const search = Effect.fnUntraced(function* <A>(
  engine: Engine,
  { matcher, text, exact, target, shown }: Request,
  serve: (target: string) => Effect.Effect<A | undefined, StoreError>,
): Effect.fn.Return<Search<A>, StoreError> {
  if (printable(text) !== text || !shown.includes(escaped(text))) return NOTHING
  // A matcher that fails costs a hit, and never the call.
  const ask = <B>(question: () => Promise<B>) =>
    Effect.catch(Effect.tryPromise({ try: question, catch: messageOf }), (reason) =>
      Effect.succeed(engine.warn(`matcher ${matcher.id}`, `Semantic matching is off for now: ${reason}`) as undefined),
    )
  const vector = yield* ask(() => matcher.embed(text))
  if (!vector) return NOTHING

  const { database } = engine.store
  const family = digest(canonical([matcher.id, vector.length, exact], "args"))
  const keep = Effect.ignore(Effect.suspend(() => keepVector(database, family, target, text, vector)))
  const all: Neighbour[] = yield* orElseInOutage(engine, nearest(database, family, vector), [])
  const candidates = all.filter((neighbour) => neighbour.target !== target)
  while (candidates.length > 0) {
    const index = yield* ask(() => matcher.choose(text, candidates))
    const [chosen] = index === undefined ? [] : candidates.splice(index, 1)
    if (!chosen) break
    const value = yield* serve(chosen.target)
    if (value !== undefined) return { found: { value, match: { text: chosen.text, score: chosen.score } }, keep }
  }
  return { found: undefined, keep }
})
