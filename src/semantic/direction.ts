// Whether two texts relate the same things in different ways: "Alice owes Bob" and "Bob owes Alice".
// A phrase may move as a block ("reset my password", "password reset"), but nothing may trade places across a word
// that stays between, and no term may change its role.
import * as lexicon from "./lexicon.ts"
import { isTerm, type Reading, type Word } from "./reading.ts"

/** The role that each term has from the preposition before it: in "from the old account", "from" for two terms. */
export function rolesOf({ words }: Reading): Map<string, Set<string>> {
  const found = new Map<string, Set<string>>()
  let role = ""
  for (const word of words) {
    const next = lexicon.roles.get(word.plain)
    if (next !== undefined) role = next
    else if (isTerm(word) || lexicon.parties.has(word.plain)) {
      found.set(
        word.key,
        (found.get(word.key) ?? new Set<string>()).add(word.owns && word.kind !== "time" ? "of" : role),
      )
    } else if (lexicon.clauseBreaks.has(word.plain) || lexicon.tenses.has(word.plain)) role = ""
  }
  return found
}

function changesRole(a: Reading, b: Reading): boolean {
  const inB = rolesOf(b)
  return [...rolesOf(a)].some(([key, mine]) => {
    const theirs = inB.get(key)
    if (theirs === undefined) return false
    const lost = [...mine].filter((role) => role !== "" && !theirs.has(role))
    const gained = [...theirs].filter((role) => role !== "" && !mine.has(role))
    // "to" also marks a verb ("how to pay for it"), so only another direction contradicts it.
    const pointed = [...lost, ...gained].filter((role) => lexicon.directions.has(role))
    return lost.length > 0 && gained.length > 0 && (pointed.length > 1 || pointed.some((role) => role !== "to"))
  })
}

const nounAfter = ({ words }: Reading, at: number) =>
  words[at + (lexicon.determiners.has(words[at + 1]?.plain ?? "") ? 2 : 1)]

/** "Flights to Paris" are only some "Paris flights". A "to" points somewhere only before what cannot be a verb. */
function dropsDirection(a: Reading, b: Reading): boolean {
  const inB = rolesOf(b)
  return a.words.some(({ plain }, at) => {
    const role = lexicon.roles.get(plain) ?? ""
    if (!lexicon.directions.has(role) || role === "by") return false
    const next = a.words[at + 1]
    const noun = nounAfter(a, at)
    if (noun === undefined || !isTerm(noun) || noun.kind === "time") return false
    const maybeVerb =
      plain === "to" && noun === next && /^(?:content|rare)$/.test(noun.kind) && !/[^su]s$/.test(noun.plain)
    return !maybeVerb && inB.get(noun.key)?.has(role) === false
  })
}

/** "Pay with my card" is not "pay my card". */
function meansBecomesObject(a: Reading, b: Reading): boolean {
  const hasObject = (verb: Word, noun: Word) =>
    b.words.some(
      ({ key }, at) =>
        key === verb.key && lexicon.determiners.has(b.words[at + 1]?.plain ?? "") && b.words[at + 2]?.key === noun.key,
    )
  return a.words.some(({ plain }, at) => {
    if (plain !== "with" && plain !== "by") return false
    const [verb, noun] = [a.words[at - 1], nounAfter(a, at)]
    return (
      verb !== undefined && noun !== undefined && isTerm(verb) && !lexicon.light.has(verb.key) && hasObject(verb, noun)
    )
  })
}

/** "My boss's wife" and "the boss of my wife". */
function changesOwner(a: Reading, b: Reading): boolean {
  const ownsOnlyIn = (x: Reading, y: Reading) => {
    const inY = rolesOf(y)
    return [...rolesOf(x)].some(([key, roles]) => roles.has("of") && inY.get(key)?.has("of") === false)
  }
  return ownsOnlyIn(a, b) && ownsOnlyIn(b, a)
}

/** "Who does Alice manage" asks for the object, and "who manages Alice" for the subject. */
const asksOtherEnd = (a: Reading, b: Reading) =>
  (a.asks.has("who") || a.asks.has("what")) &&
  a.words.some(({ plain }) => /^(?:do|does|did)$/.test(plain)) &&
  (b.asks.has("who") || b.asks.has("what")) &&
  !b.words.some(({ plain }) => lexicon.tenses.has(plain)) &&
  moves(a, b) > 0

/** "Alice paid Bob" and "Alice was paid by Bob" have one word order and opposite senses. */
function changesVoice(a: Reading, b: Reading): boolean {
  const agents = (reading: Reading) =>
    reading.words.flatMap((word, at) => {
      const verb = reading.words[at - 1]
      return word.plain === "by" && verb?.kind === "content" && /(?:ed|en|id|t|wn|ld)$/.test(verb.plain)
        ? [verb.key]
        : []
    })
  const flips = (x: Reading, y: Reading) => agents(x).some((verb) => y.keys.has(verb) && !agents(y).includes(verb))
  return flips(a, b) || flips(b, a)
}

/** The shared words of `a`, each with its position in `b`. The nth use of a word, from either end, goes with its nth use. */
function align(a: Reading, b: Reading, fromEnd = false): { word: Word; at: number }[] {
  const keyOf = (word: Word) => lexicon.parties.get(word.plain) ?? lexicon.roles.get(word.plain) ?? word.key
  const counts = (word: Word) =>
    isTerm(word) ||
    [lexicon.parties, lexicon.roles, lexicon.tenses, lexicon.conditions].some((table) => table.has(word.plain))
  const places = new Map<string, number[]>()
  for (const [at, word] of b.words.entries()) {
    if (counts(word)) places.set(keyOf(word), [...(places.get(keyOf(word)) ?? []), at])
  }
  const mine = a.words.filter(counts)
  const shared = (fromEnd ? mine.toReversed() : mine).flatMap((word) => {
    const at = places.get(keyOf(word))?.[fromEnd ? "pop" : "shift"]()
    return at === undefined ? [] : [{ word, at }]
  })
  return fromEnd ? shared.toReversed() : shared
}

/** A word may occur more often in one text: "to convert a to b" and "convert b to a". */
function tradesPlaces(a: Reading, b: Reading): boolean {
  return [false, true].some((fromEnd) => crosses(align(a, b, fromEnd)))
}

function crosses(shared: readonly { word: Word; at: number }[]): boolean {
  const ends = shared.map((each) => (isTerm(each.word) || lexicon.parties.has(each.word.plain) ? each.at : undefined))
  return shared.some(
    ({ at }, middle) =>
      ends.slice(0, middle).some((end) => end !== undefined && end > at) &&
      ends.slice(middle + 1).some((end) => end !== undefined && end < at),
  )
}

/** Names keep their order ("USD EUR rate") unless a direction says which is which ("to Rome from Oslo"). */
export function reordersNames(a: Reading, b: Reading): boolean {
  const [inA, inB] = [rolesOf(a), rolesOf(b)]
  const pinned = (key: string) => [...(inA.get(key) ?? [])].some((role) => role !== "" && inB.get(key)?.has(role))
  const names = align(a, b).filter(({ word }) => word.kind === "name" && !pinned(word.key))
  return names.some(({ at }, index) => at < (names[index - 1]?.at ?? -1))
}

/** Each two neighbouring words that pass `test`, as their keys. */
const neighbours = ({ words }: Reading, test: (first: Word, second: Word) => boolean) =>
  words.slice(1).flatMap((second, at) => {
    const first = words[at]
    return first && test(first, second)
      ? [[first, second].map((word) => lexicon.parties.get(word.plain) ?? word.key)]
      : []
  })
const reversed = (these: string[][], those: string[][]) =>
  these.some(([x, y]) => those.some(([p, q]) => x === q && y === p))

/** "People I follow" and "people who follow me". */
const changesSide = (a: Reading, b: Reading) =>
  reversed(
    neighbours(a, (first, second) => lexicon.parties.has(first.plain) && isTerm(second)),
    neighbours(b, (first, second) => isTerm(first) && /^(?:me|us|him|them)$/.test(second.plain)),
  )

/** "Call me" and "call you". */
function changesObject(a: Reading, b: Reading): boolean {
  const objects = (reading: Reading) =>
    neighbours(reading, (first, second) => isTerm(first) && /^(?:me|us|you|him|them)$/.test(second.plain))
  const [inA, inB] = [objects(a), objects(b)]
  return inA.some(([verb, whom]) => inB.some(([same, other]) => verb === same && whom !== other))
}

/** "Milk chocolate" is not "chocolate milk". Adjectives may swap, and so may the verb and object of a "how". */
function turnsCompound(a: Reading, b: Reading): boolean {
  const noun = ({ kind, plain }: Word) => kind === "content" && !/(?:al|ble|ive|ous|ful|ic|ly|ed|ing)$/.test(plain)
  const compounds = (reading: Reading) => neighbours(reading, (first, second) => noun(first) && noun(second))
  return !a.asks.has("how") && !b.asks.has("how") && reversed(compounds(a), compounds(b))
}

/** How often the shared terms step backwards. One block that moved makes one such step. */
export function moves(a: Reading, b: Reading): number {
  const terms = align(a, b).filter(({ word }) => isTerm(word))
  return terms.filter(({ at }, index) => at < (terms[index - 1]?.at ?? -1)).length
}

const checks = [
  changesRole,
  dropsDirection,
  meansBecomesObject,
  changesOwner,
  asksOtherEnd,
  changesVoice,
  changesSide,
  changesObject,
  turnsCompound,
  tradesPlaces,
  reordersNames,
]

export const directionDiffers = (a: Reading, b: Reading): boolean =>
  moves(a, b) > 1 || checks.some((check) => check(a, b))
