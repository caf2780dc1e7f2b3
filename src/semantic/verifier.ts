// The word rules, which run after the guards for the default model. That model scores neighbouring questions ("do I need to
// renew it", "how do I renew it") as high as two wordings of one question, so no threshold separates them. These rules
// refuse any difference in a word of substance, whatever the score. Each lesser difference needs a higher score.
import { moves } from "./direction.ts"
import * as lexicon from "./lexicon.ts"
import { isTerm, type Reading, unhedged, unmatched } from "./reading.ts"

/** The least score that is needed with no lesser difference, with one, and with more. The threshold applies as well. */
const demands = [-1, 0.84, 0.91] as const

/** Pairs of different asks that one answer can serve. "Can I" and "how" are no such pair, nor are a complaint and "why". */
const kindred = new Set(["how want", "can want", "want what", "amount what", "advice statement"])

/** Past this many terms, a phrase that moved has too often attached itself to something else. */
const movableTerms = 6

const phrase = ({ words }: Reading, pattern: RegExp) => pattern.exec(words.map(({ plain }) => plain).join(" "))?.[0]
const speaker = ({ words }: Reading) => words.map(({ plain }) => lexicon.parties.get(plain)).find(Boolean)
/** "What is it", "what does it do" and "what can I do with it" differ in their verb alone. */
const whatVerb = (reading: Reading) => reading.asks.has("what") && phrase(reading, /\b(?:can|could|should|do|does)\b/)
const unable = (reading: Reading) => phrase(reading, /\bcan not\b/)
const unwilling = (reading: Reading) => phrase(reading, /\b(?:i|we) (?:will not|do not want)\b/) !== undefined
/** A bare "this" after a preposition stands for something that the other text may not mean. */
const pointsOutside = ({ words }: Reading) =>
  words.some(({ plain }, at) => {
    const [before, after] = [words[at - 1], words[at + 1]]
    return /^th(?:is|at|ese|ose)$/.test(plain) && lexicon.roles.has(before?.plain ?? "") && !(after && isTerm(after))
  })

export function verified(a: Reading, b: Reading, score: number): boolean {
  const differs = (feature: (reading: Reading) => unknown) => feature(a) !== feature(b)
  const [onlyA, onlyB] = [unmatched(a, b), unmatched(b, a)]
  const added = [...onlyA, ...onlyB]
  const addsVerb = unhedged(a, b).length + unhedged(b, a).length > 0
  // In "how many do I have" and "how many do I need", even a light verb is the question.
  if (addsVerb && ((onlyA.length > 0 && onlyB.length > 0) || a.asks.has("amount") || b.asks.has("amount"))) return false
  if (!added.every(({ key }) => lexicon.light.has(key)) || a.keys.size === onlyA.length) return false
  if (differs(unwilling) || differs(pointsOutside)) return false
  if (Math.min(a.terms.length, b.terms.length) > movableTerms && moves(a, b) + moves(b, a) > 0) return false

  const asks = [...new Set([...a.asks, ...b.asks])].sort()
  const sameAsk = asks.length === a.asks.size && asks.length === b.asks.size
  // "Is there a limit" is answered by "what is the limit".
  const exists = asks.join(" ") === "what whether" && [a, b].some((each) => phrase(each, /^(?:is|are) there\b/))
  if (!sameAsk && !exists && !kindred.has(asks.join(" "))) return false
  const otherSpeaker = differs(speaker) && speaker(a) !== undefined && speaker(b) !== undefined
  const reframed = exists ? 2 : Number(!sameAsk || otherSpeaker || differs(whatVerb) || differs(unable))
  return score >= (demands[reframed + Number(added.length > 0)] ?? demands[2])
}
