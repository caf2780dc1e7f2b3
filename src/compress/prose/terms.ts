// Abbreviates long terms that recur, by their initials. A term is plain words only, so a number, an identifier, a
// negation or a quotation is never part of one.

import { groupBy } from "../../values/groups.ts"
import { isFunctionWord, isNegation } from "../words.ts"
import { type Edit, legendSaving } from "./edit.ts"
import { type Segment, VERBATIM } from "./segments.ts"

const MIN_USES = 3
const MAX_WORDS = 6
/** A longer legend is more than a reader keeps in mind. */
const MAX_TERMS = 20
const MAX_CANDIDATES = 400
const MIN_SAVING_PER_USE = 1
/** The search holds a few hundred bytes for each word, so the rest of a longer text keeps its terms in full. */
const MAX_WORDS_SEARCHED = 1_000_000

const PLAIN_WORD = /(?<=^|\s)\p{L}\p{Ll}{0,39}(?=[,.;:!?]?(?:[\s\]]|$))/gu
const LINKS = new Set(["of", "for", "and", "the"])

interface Word {
  readonly text: string
  readonly segment: number
  readonly start: number
  /** The word after this one, if a single space is all that is between them. */
  next?: Word
  taken?: true
}

/** One use of a term. */
type Span = readonly [first: Word, last: Word]

function wordsOf(segments: readonly Segment[]): Word[] {
  const words: Word[] = []
  const verbatim = new RegExp(VERBATIM, "g")
  for (const [segment, { kind, text }] of segments.entries()) {
    if (kind !== "sentence") continue
    let previous: Word | undefined
    for (const match of text.replace(verbatim, (quoted) => "_".repeat(quoted.length)).matchAll(PLAIN_WORD)) {
      if (isNegation(match[0]) || (isFunctionWord(match[0]) && !LINKS.has(match[0]))) continue
      const word: Word = { text: match[0], segment, start: match.index }
      if (previous && endOf(previous) + 1 === word.start && text[word.start - 1] === " ") previous.next = word
      if (words.push(word) === MAX_WORDS_SEARCHED) return words
      previous = word
    }
  }
  return words
}

const endOf = (word: Word): number => word.start + word.text.length

function wordsIn([first, last]: Span): Word[] {
  return first === last || !first.next ? [first] : [first, ...wordsIn([first.next, last])]
}

/** The uses of each recurring phrase. Only a phrase that recurs is extended by a word, which keeps this linear. */
function recurringPhrases(words: readonly Word[]): Span[][] {
  const recurring = (spans: Span[]) =>
    [...groupBy(spans, ([, last]) => last.text).values()].filter((uses) => uses.length >= MIN_USES)
  const extend = (uses: Span[]) => uses.flatMap(([first, last]): Span[] => (last.next ? [[first, last.next]] : []))
  const levels: Span[][][] = []
  let level = recurring(words.filter((word) => word.next && !LINKS.has(word.text)).map((word) => [word, word]))
  for (let length = 2; length <= MAX_WORDS; length++) {
    level = level.flatMap((uses) => recurring(extend(uses)))
    levels.push(level)
  }
  return levels.flat()
}

export function abbreviateTerms(segments: readonly Segment[], edit: Edit): Segment[] {
  const candidates = recurringPhrases(wordsOf(segments))
    .flatMap((uses) => {
      const [use] = uses
      if (!use || LINKS.has(use[1].text)) return []
      return [{ use, uses, weight: (uses.length - 1) * (endOf(use[1]) - use[0].start - 8) }]
    })
    .sort((a, b) => b.weight - a.weight)
    .slice(0, MAX_CANDIDATES)

  const inUse = new Set(edit.original.match(/\p{Lu}{2,6}/gu))
  const replacements: { span: Span; short: string }[] = []
  let terms = 0
  for (const { use, uses } of candidates) {
    const words = wordsIn(use).map((word) => word.text)
    const short = words.map((word) => (LINKS.has(word) ? "" : word.charAt(0).toUpperCase())).join("")
    if (!/^\p{Lu}{2,6}$/u.test(short) || inUse.has(short) || isNegation(short) || isFunctionWord(short)) continue
    // Uses may overlap a chosen term, or each other ("very very very").
    let previous: Word | undefined
    const free = uses.filter((span) => {
      const overlaps = previous?.segment === span[0].segment && previous.start >= span[0].start
      if (overlaps || wordsIn(span).some((word) => word.taken)) return false
      previous = span[1]
      return true
    })
    const long = words.join(" ")
    if (free.length < MIN_USES || legendSaving(edit, short, long, free.length) < MIN_SAVING_PER_USE * free.length)
      continue
    for (const span of free) {
      for (const word of wordsIn(span)) word.taken = true
      replacements.push({ span, short })
    }
    inUse.add(short)
    edit.legend.set(short, long)
    if (++terms === MAX_TERMS) break
  }

  const bySegment = groupBy(replacements, ({ span }) => span[0].segment)
  return segments.map((segment, i) => {
    let text = ""
    let at = 0
    for (const { span, short } of bySegment.get(i)?.sort((a, b) => a.span[0].start - b.span[0].start) ?? []) {
      text += segment.text.slice(at, span[0].start) + short
      at = endOf(span[1])
    }
    return at === 0 ? segment : { ...segment, text: text + segment.text.slice(at) }
  })
}
