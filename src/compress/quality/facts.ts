// A faithfulness scorer asks whether a rewrite adds anything, so it is content with one that leaves things out.
// This is the other half: how many of the original's hard facts the rewrite still has.
import { isFunctionWord, isNegation, WORD } from "../words.ts"

const NUMBER_OR_IDENTIFIER = /[\p{N}_@/]|.[.\p{Lu}]/u
const INLINE_CODE = /`[^`\n]+`/g

interface Reading {
  /** Numbers, identifiers, names, inline code, and each negation with the word that it governs. */
  readonly facts: Set<string>
  /** Every word: a name is still there when it has moved to the start of a sentence. */
  readonly words: Set<string>
}

function read(text: string): Reading {
  const facts = new Set(text.match(INLINE_CODE))
  const words = new Set<string>()
  let negation: string | undefined
  let previousEnd = -1
  for (const { 0: word, index } of text.matchAll(WORD)) {
    words.add(word)
    const follows = previousEnd >= 0 && index === previousEnd + 1 && text[previousEnd] === " "
    if (negation && follows) facts.add(`${negation} ${word}`)
    negation = isNegation(word) ? word.toLowerCase() : undefined
    const isName = follows && /^\p{Lu}/u.test(word) && !isFunctionWord(word)
    if (negation) facts.add(negation)
    else if (isName || NUMBER_OR_IDENTIFIER.test(word)) facts.add(word)
    const sign = text[index - 1]
    if (sign && "-$€£".includes(sign) && /^\d/.test(word)) facts.add(sign + word)
    previousEnd = index + word.length
  }
  return { facts, words }
}

/** From 0 to 1. An original with no facts has lost none. */
export function shareOfFactsKept(original: string, rewrite: string): number {
  if (original === rewrite) return 1
  const { facts } = read(original)
  const after = read(rewrite)
  let kept = 0
  for (const fact of facts) if (after.facts.has(fact) || after.words.has(fact)) kept++
  return facts.size === 0 ? 1 : kept / facts.size
}
