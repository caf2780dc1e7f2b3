// Finds the task key that a person means. It may be typed whole, by its parts, by a unique beginning, or with a typo.
import * as Effect from "effect/Effect"
import type { Engine } from "../engine/index.ts"
import { keySearch } from "../store/key-search.ts"
import { NotRecorded } from "../values/errors.ts"
import { labelOf } from "../values/labels.ts"
import { oneLine } from "./output.ts"

const pairsOf = (text: string) => new Set(Array.from(text.toLowerCase().matchAll(/(?=(..))/gs), ([, pair]) => pair))

/** The names that hold the most of the typed pairs of letters, since a key may end in a digest that nobody types. */
function nearest(typed: string, keys: readonly string[]): string[] {
  const wanted = [...pairsOf(typed.slice(0, 200))] as string[]
  const likeness = (key: string) => wanted.filter((pair) => key.includes(pair)).length / wanted.length
  return keys
    .map((key) => ({ key, score: likeness(key.slice(0, 300).toLowerCase()) }))
    .filter(({ score }) => score >= 0.5)
    .sort((a, b) => b.score - a.score)
    .slice(0, 3)
    .map(({ key }) => key)
}

const offer = (problem: string, keys: readonly string[]) =>
  new NotRecorded({ message: [problem, ...keys.map((key) => `  ${oneLine(key)}`)].join("\n") })

/** The error for a key that has no recording, with what may have been meant. */
export const noRecording = Effect.fnUntraced(function* (
  engine: Engine,
  typed: string,
  words: readonly string[] = [typed],
) {
  const { namespace } = engine.root
  const search = keySearch(engine.store.database, namespace, typed)
  const problem = `Nothing is recorded under "${oneLine(typed)}" in namespace "${namespace}".`
  if (yield* search.isKnown) return yield* offer(`${problem} \`reprise why\` says how its runs ended.`, [])
  const longer = yield* search.startingWith
  const elsewhere = longer.length > 0 ? [] : yield* search.otherNamespaces(words)
  if (elsewhere.length > 0) return yield* offer(`${problem} Try --namespace with one of:`, elsewhere)
  const near = longer.length > 0 ? longer : nearest(typed, (yield* search.candidates).map(labelOf))
  return yield* offer(`${problem} ${near.length > 0 ? "Did you mean:" : "`reprise list` shows the keys."}`, near)
})

/** A key that the store knows stands for itself, even if it is also the beginning of another. */
export const wholeKey = Effect.fnUntraced(function* (
  engine: Engine,
  typed: string,
  words: readonly string[] = [typed],
) {
  const search = keySearch(engine.store.database, engine.root.namespace, typed)
  if (yield* search.isKnown) return typed
  const keys = yield* search.startingWith
  if (keys.length > 1) return yield* offer(`Several keys start with "${oneLine(typed)}". The latest are:`, keys)
  return keys[0] ?? (yield* noRecording(engine, typed, words))
})

/** For looking at a task, the words may also be its job and parts. They then stand for the one that ran last. */
export const keyOfWords = Effect.fnUntraced(function* (engine: Engine, words: readonly string[]) {
  const typed = words.join(" ")
  const search = keySearch(engine.store.database, engine.root.namespace, typed)
  if (yield* search.isKnown) return typed
  const [latest] = yield* search.latestWithParts(words)
  return latest ?? (yield* wholeKey(engine, typed, words))
})
