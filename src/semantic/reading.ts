// Reads a text into classified words, which is all that the guards and the verifier look at.
import { encode } from "gpt-tokenizer/encoding/r50k_base"
import { stemmer } from "stemmer"
import * as lexicon from "./lexicon.ts"
import { type Ask, parseRequest } from "./request.ts"

export type Kind = "number" | "identifier" | "time" | "name" | "rare" | "negation" | "content" | "grammar" | "break"

export interface Word {
  /** As typed, in lower case. */
  readonly plain: string
  /** The same for a word's inflections and synonyms. */
  readonly key: string
  readonly kind: Kind
  /** Typed with "'s". */
  readonly owns?: boolean
  readonly typed?: string
  /** Its capitals may make it a code or a unit: "ABC", "5 Mg". Never in a text of capitals alone. */
  readonly code?: boolean
}

export interface Reading {
  readonly asks: ReadonlySet<Ask>
  readonly words: readonly Word[]
  /** The words that carry the subject. */
  readonly terms: readonly Word[]
  readonly keys: ReadonlySet<string>
  readonly quotes: readonly string[]
}

// A run of letters and digits with the marks that join them (a.b, 1,000, x@y, a/b, -5), or any other one character.
const token =
  /(?:(?<![\p{L}\p{N}])[-./~_]+)?[\p{L}\p{N}][\p{L}\p{M}\p{N}_]*(?:(?:[-./:@'\\]+|(?<=\d),(?=\d))[\p{L}\p{M}\p{N}_]+)*|!=|\S/gu
const hyphenated = /^\p{L}+(?:-\p{L}+)+$/u
const quoted = /"([^"]+)"|`([^`]+)`|(?<!\S)'([^']+)'(?![\p{L}\p{N}])/gu

export const isTerm = ({ kind }: Word): boolean => kind !== "grammar" && kind !== "break" && kind !== "negation"

export function keyOf(plain: string): string {
  const stem = stemmer(lexicon.irregular.get(plain) ?? plain.replace(/ifications?$/, "ify"))
  return lexicon.synonyms.get(stem) ?? stem
}

// GPT-2's vocabulary is a frequency list of English that keeps case: the lower a token's number, the more common it
// is. So "paris" is known as a name however it is typed, and a word of a trade or of another language as rare.
function rank(word: string): number {
  const [only, ...more] = encode(` ${word}`)
  return only === undefined || more.length > 0 ? Infinity : only
}
const usuallyCapital = (plain: string) => rank(plain.charAt(0).toUpperCase() + plain.slice(1)) < rank(plain)
const common = (plain: string) =>
  [plain, plain.replace(/(?:s|d|ing|ly)$/, ""), plain.replace(/(?:es|ed)$/, "")].some((form) => rank(form) < Infinity)

/** `marked` is true where the writer chose a capital: not at the start of a sentence, and not throughout. */
function classify(typed: string, marked: boolean): Word {
  const plain = typed.toLowerCase()
  const word = (kind: Kind, key = plain): Word => ({ plain, key, kind })
  if (/^[,;.?!]$/.test(typed)) return word("break")
  if (/^[-+.]?\d[\d,.]*$/.test(typed))
    return word(
      "number",
      plain.replace(/^\d{1,3}(?:,\d{3})+(?:\.\d+)?$/, (n) => n.replaceAll(",", "")),
    )
  if (!/^[\p{L}\p{M}']+$/u.test(typed) || /^\p{Ll}+\p{Lu}/u.test(typed)) {
    return word("identifier", /^\p{L}\d+$/u.test(typed) ? plain : typed)
  }
  if (lexicon.negations.has(plain)) return word("negation")
  const number = lexicon.numbers.get(plain)
  if (number !== undefined) return word("number", number)
  const time = lexicon.times.get(plain) ?? lexicon.times.get(plain.replace(/(?<!^thu)s$/, ""))
  if (time !== undefined) return word("time", time)
  if (marked && plain !== "i") return word("name", keyOf(plain))
  if (lexicon.grammar.has(plain)) return word("grammar")
  if (usuallyCapital(plain)) return word("name", keyOf(plain))
  return word(common(plain) && plain.length > 1 ? "content" : "rare", keyOf(plain))
}

/** Small words that carry the subject in some places: "sales in may", "7 am", "this week", "lights on", "plan a". */
function kindInContext(before: string, plain: string, after: string): Kind | undefined {
  const afterNumber = /\d$/.test(before)
  const stranded = /^[,;.?!]?$/.test(after) || lexicon.roles.has(after)
  if (plain === "may" && !/^(?:i|we|be|have|not)$/.test(after)) return "time"
  // "How can one" counts nothing.
  if (plain === "one" && lexicon.modals.has(before.toLowerCase())) return "grammar"
  if (/^[ap]m$/.test(plain) && afterNumber) return "time"
  if (/^th(?:is|at)$/.test(plain) && lexicon.times.has(after)) return "time"
  if (/^[kmgtp]i?b(?:ps)?$/.test(plain) && afterNumber) return "identifier"
  if (/^(?:about|exactly)$/.test(plain) && /^\d/.test(after)) return "number"
  return /^(?:on|a)$/.test(plain) && stranded ? "rare" : undefined
}

export function read(raw: string): Reading {
  const text = raw.normalize("NFC").replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/\s+/g, " ").trim()
  // Brackets and dashes are punctuation in prose, and part of the meaning in a formula.
  const punctuation = /[+*^=<>|&]|\d ?[-/] ?[\d(]/.test(text) ? /^["'`]$/ : /^["'`:()\-–—…]$/
  const { asks, subject } = parseRequest(text)
  const typed = (subject.match(token) ?? [])
    .flatMap((each) => (hyphenated.test(each) ? each.split("-") : each))
    .filter((each) => !punctuation.test(each))
  const capitalsMeanSomething = /(?:^| )\p{Ll}/u.test(text)
  const shouted = !/\p{Ll}/u.test(text)
  const words = typed.map((each, at): Word => {
    const [before = ".", plain, after = ""] = [typed[at - 1], each.toLowerCase(), typed[at + 1]]
    const kind = kindInContext(before, plain, after.toLowerCase())
    if (kind !== undefined) return { plain, key: kind === "identifier" ? each : plain, kind }
    const capital = /^[.?!]$/.test(before) ? /^\p{Lu}{2}/u.test(each) : /^\p{Lu}/u.test(each)
    const owns = plain.endsWith("'s")
    const bare = owns ? each.slice(0, -2) : each
    const unit = /\d$/.test(before) && /^\p{Lu}\p{L}?$/u.test(bare)
    // A well-known acronym after an article is a plain noun: "an API key", "my PIN".
    const noun = /^(?:an?|the|my|your|our)$/i.test(before) && rank(bare) < Infinity
    const code = !shouted && !noun && (unit || /^\p{L}+\p{Lu}/u.test(bare))
    return { ...classify(bare, capitalsMeanSomething && capital), owns, typed: bare, code }
  })
  const terms = words.filter(isTerm)
  const quotes = [...text.matchAll(quoted)].map((match) => match[0].slice(1, -1))
  return { asks, words, terms, keys: new Set(terms.map(({ key }) => key)), quotes }
}

/** The terms of `a` that `b` lacks, each once. */
export function unmatched(a: Reading, b: Reading): Word[] {
  const missing = a.terms.filter(({ key }) => !b.keys.has(key))
  return [...new Map(missing.map((word) => [word.key, word])).values()]
}

export const unhedged = (a: Reading, b: Reading): Word[] =>
  unmatched(a, b).filter(({ key }) => !lexicon.hedges.has(key))
