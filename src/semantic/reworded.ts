// The guards that run before a scorer. Word order and word forms tell much about two short texts, and about two that
// use the same words. Between sentences that are really reworded they tell little, because a passive or a moved clause
// looks like a swap. There the guards compare only the hard facts, and look for two things that have changed places.
import { reordersNames, rolesOf } from "./direction.ts"
import {
  differ,
  difference,
  eitherWay,
  type Guard,
  inOrder,
  lacksName,
  lacksRareWord,
  lacksUnit,
  opposed,
  otherOwner,
  otherPreposition,
  otherTense,
  recased,
} from "./guards.ts"
import * as lexicon from "./lexicon.ts"
import { isTerm, type Kind, type Reading, unmatched } from "./reading.ts"

/** A text of no more terms is never taken for reworded. */
const SHORT_TERMS = 3
/** How many terms must occur in one text alone. */
const CHANGED_TERMS = 3

function isReworded(a: Reading, b: Reading): boolean {
  const [onlyA, onlyB] = [unmatched(a, b).length, unmatched(b, a).length]
  const isLong = Math.min(a.terms.length, b.terms.length) > SHORT_TERMS
  return isLong && onlyA > 0 && onlyB > 0 && onlyA + onlyB >= CHANGED_TERMS
}

const distinct = (items: readonly string[]) => [...new Set(items)].sort()
const inAnyOrder = (kind: Kind) =>
  differ(({ terms }) => distinct(terms.flatMap((word) => (word.kind === kind ? word.key : []))))

type Places = ReadonlyMap<string, ReadonlySet<string>>

/** Where each term stands, named by the words at these distances from it. */
function placesOf({ words }: Reading, distances: readonly number[]): Places {
  const spoken = words.filter(({ kind, plain }) => kind !== "break" && !lexicon.determiners.has(plain))
  const places = new Map<string, Set<string>>()
  for (const [at, word] of spoken.entries()) {
    const place = distances.map((distance) => spoken[at + distance]?.key).join(" ")
    if (isTerm(word)) places.set(word.key, (places.get(word.key) ?? new Set<string>()).add(place))
  }
  return places
}

/** Each shared term that has left one place for another. */
const movesBetween = (before: Places, after: Places) =>
  [...before].flatMap(([key, old]) => {
    const now = after.get(key) ?? old
    const gained = [...now].filter((place) => !old.has(place))
    return [...old].flatMap((from) => (now.has(from) ? [] : gained.map((to) => ({ from, to }))))
  })

/** The moves that another term makes the other way. */
function exchanges(before: Places, after: Places) {
  const moves = movesBetween(before, after)
  const made = new Set(moves.map(({ from, to }) => `${from}\n${to}`))
  return moves.filter(({ from, to }) => made.has(`${to}\n${from}`))
}

/** "The buyer pays the agent" and "the agent pays the buyer": each of two terms follows what the other followed. */
const exchangesTerms: Guard = (a, b) => exchanges(placesOf(a, [-1]), placesOf(b, [-1])).length > 0

/** "From savings to checking" and "into savings from checking". A "by" comes and goes with the passive. */
const exchangesRoles: Guard = (a, b) =>
  exchanges(rolesOf(a), rolesOf(b)).some(({ from }) => from !== "by" && lexicon.directions.has(from))

/** A shared term stands between the very words that another shared term stood between. */
function displacesTerm(a: Reading, b: Reading): boolean {
  const moves = movesBetween(placesOf(a, [-1, 1]), placesOf(b, [-1, 1]))
  const left = new Set(moves.map(({ from }) => from))
  return moves.some(({ to }) => left.has(to))
}

const hardFacts: readonly Guard[] = [
  inOrder("number"),
  (a, b) => lacksUnit(a, b) && lacksUnit(b, a),
  otherPreposition,
  inAnyOrder("time"),
  otherTense,
  inAnyOrder("identifier"),
  differ(({ quotes }) => distinct(quotes)),
  recased,
  differ(({ words }) => words.flatMap(({ kind }) => (kind === "negation" ? kind : []))),
  eitherWay(lacksName),
  (a, b) => lacksRareWord(a, b) && lacksRareWord(b, a),
  otherOwner,
  eitherWay(opposed),
  eitherWay(reordersNames),
  exchangesRoles,
]

/** Whether a match is forbidden whatever a scorer would say. Whether two words mean the same is left to the scorer. */
export function isForbidden(a: Reading, b: Reading): boolean {
  if (a.keys.size === 0 || b.keys.size === 0) return true
  if (!isReworded(a, b)) return difference(a, b) || exchangesTerms(a, b)
  return [...hardFacts, exchangesTerms, displacesTerm].some((guard) => guard(a, b))
}
