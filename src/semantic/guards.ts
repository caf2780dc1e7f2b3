// Differences that forbid a match whatever the embedder says. Embeddings place texts by topic, and are nearly blind
// to each of these. Every guard is symmetric, and when in doubt refuses: a miss costs one live call.
import { directionDiffers } from "./direction.ts"
import * as lexicon from "./lexicon.ts"
import { isTerm, type Kind, keyOf, type Reading, unhedged, unmatched, type Word } from "./reading.ts"
import type { Ask } from "./request.ts"

export type Guard = (a: Reading, b: Reading) => boolean

export const eitherWay =
  (guard: Guard): Guard =>
  (a, b) =>
    guard(a, b) || guard(b, a)
export const differ =
  (pick: (reading: Reading, other: Reading) => readonly string[]): Guard =>
  (a, b) =>
    pick(a, b).join("\n") !== pick(b, a).join("\n")
const lookUp = (table: ReadonlyMap<string, string>, { words }: Reading) =>
  [...new Set(words.flatMap(({ plain }) => table.get(plain) ?? []))].sort()
/** Both texts say something of this sort, and they agree on none of it. */
const conflict =
  (pick: (reading: Reading) => readonly string[]): Guard =>
  (a, b) =>
    pick(a).length > 0 && pick(b).length > 0 && !pick(a).some((each) => pick(b).includes(each))
export const inOrder = (kind: Kind): Guard =>
  differ(({ terms }) => terms.filter((word) => word.kind === kind).map(({ key }) => key))

/** The ending of "closed" and "agreed", which "need" and "speed" only seem to have. */
const hasEd = (plain: string) => /.(?:[^e]|re|nte)ed$/.test(plain)

/** A name is spelt alike in both texts. */
export const lacksName: Guard = (a, b) => {
  const spelt = new Set(b.terms.flatMap(({ plain }) => [plain, `${plain}s`, plain.replace(/s$/, "")]))
  return a.terms.some(({ kind, plain }) => kind === "name" && !spelt.has(plain))
}

/** A rare word may be a name too, but may also be inflected. */
export const lacksRareWord: Guard = (a, b) => unmatched(a, b).some(({ kind }) => kind === "rare")

export const otherOwner: Guard = conflict((reading) => lookUp(lexicon.owners, reading))

/** "Order ABC" is not "order abc". */
export const recased: Guard = eitherWay((a, b) =>
  a.terms.some(({ plain, typed, code }) => {
    const theirs = b.words.filter((word) => word.plain === plain)
    return code === true && theirs.length > 0 && !theirs.some((word) => word.typed === typed)
  }),
)

function formsOnlyIn(a: Reading, b: Reading): Word[] {
  const theirs = new Set(b.terms.map(({ plain }) => plain))
  return a.terms.filter(({ plain }) => !theirs.has(plain))
}

const isPluralOf = (one: string, many: string) =>
  [`${one}s`, `${one}es`, one.replace(/y$/, "ies"), lexicon.plurals.get(one)].includes(many) && many !== one

/** In "how do I restart a pod", the singular stands for the kind. It means one in a command, and in "the pod" or "my pod". */
function generic({ asks, words }: Reading, word: Word): boolean {
  const opener = words.slice(0, words.indexOf(word)).findLast((each) => !isTerm(each) || each.owns)
  const before = opener?.plain ?? ""
  if (asks.has("want")) return false
  if (/^an?$/.test(before)) return true
  if (opener?.owns || lexicon.determiners.has(before)) return false
  // "Which pod" and "who is owner" ask for one.
  return lexicon.roles.has(before) || !(asks.has("what") || asks.has("who"))
}

const following = ({ words }: Reading, word: Word) => words[words.indexOf(word) + 1]

/** A noun before another has no number of its own: "reminder list" is "list of reminders". */
function modifies(a: Reading, one: Word, b: Reading, many: Word): boolean {
  const head = following(a, one)
  return head?.kind === "content" && b.words.slice(0, b.words.indexOf(many)).some(({ key }) => key === head.key)
}

/** "Delete the backup" is not "delete the backups". */
const pluralised = eitherWay((a, b) => {
  const theirs = formsOnlyIn(b, a)
  return formsOnlyIn(a, b).some(
    (one) => !generic(a, one) && theirs.some((many) => isPluralOf(one.plain, many.plain) && !modifies(a, one, b, many)),
  )
})

/** The word after a number may be its unit. */
export const lacksUnit: Guard = (a, b) => {
  const missing = unmatched(a, b)
  return a.words.some((word, at) => a.words[at - 1]?.kind === "number" && missing.includes(word))
}

/** "In 5 minutes" is not "for 5 minutes". */
export const otherPreposition: Guard = conflict(({ words }) =>
  words.flatMap(({ plain }, at) => (lexicon.roles.has(plain) && words[at + 1]?.kind === "number" ? plain : [])),
)

/** One entry for each negation: the shared terms that it covers, which are those of its clause. */
function negated({ words }: Reading, other: Reading): string[] {
  const clauses: Word[][] = [[]]
  for (const word of words) {
    const excludes = word.kind === "negation" && word.plain !== "not" && word.plain !== "never"
    if (lexicon.clauseBreaks.has(word.plain) || /^(?:that|with)$/.test(word.plain) || excludes) clauses.push([])
    clauses.at(-1)?.push(word)
  }
  return clauses
    .flatMap((clause) => {
      const covered = [...new Set(clause.map(({ key }) => key))].filter((key) => other.keys.has(key)).sort()
      return clause.filter(({ kind }) => kind === "negation").map(() => `not ${covered.join(" ")}`)
    })
    .sort()
}

const poles = lexicon.opposites.map((pair) => pair.map((pole) => pole.map(keyOf)))
const keysOf = ({ words }: Reading) => new Set(words.map(({ plain }) => keyOf(plain)))

export const opposed: Guard = (a, b) => {
  const [inA, inB] = [keysOf(a), keysOf(b)]
  const only = (pole: readonly string[], mine: Set<string>, theirs: Set<string>) =>
    pole.some((key) => mine.has(key) && !theirs.has(key))
  return poles.some(([one = [], other = []]) => only(one, inA, inB) && only(other, inB, inA))
}

/** What is left of a word without a prefix or suffix that may turn its sense. */
const roots = (plain: string) =>
  [
    ...lexicon.prefixes.filter((prefix) => plain.startsWith(prefix)).map((prefix) => plain.slice(prefix.length)),
    ...(/^(.+)(?:less|ful|in|out|on|off)$/.exec(plain)?.slice(1) ?? []),
  ]
    .filter((root) => root.length > 2)
    .map(keyOf)

const opposedByAffix: Guard = (a, b) => {
  const theirs = new Set([...b.keys, ...unmatched(b, a).flatMap(({ plain }) => roots(plain))])
  return unmatched(a, b).some(
    ({ plain }) => /^(?:un|non)(?!der|til|i)./.test(plain) || roots(plain).some((root) => theirs.has(root)),
  )
}

/** No list holds every opposite, and one word put in place of another is how most of them show. */
const swapsOneWord: Guard = (a, b) => unhedged(a, b).length === 1 && unhedged(b, a).length === 1

/** One text is the other with a word put before one of its terms: "open tickets" are fewer than "tickets". */
const narrows: Guard = (a, b) =>
  unmatched(b, a).length === 0 &&
  a.words.some((word, at) => {
    const next = a.words[at + 1]
    return (
      isTerm(word) &&
      !b.keys.has(word.key) &&
      (!lexicon.light.has(word.key) || hasEd(word.plain)) &&
      next !== undefined &&
      b.keys.has(next.key)
    )
  })

/** "Refunded orders" are a set of orders, and "refund orders" is something to do. */
const describesOrActs: Guard = (a, b) =>
  a.asks.has("want") &&
  a.terms.some(({ plain, key }) => hasEd(plain) && b.terms.some((word) => word.key === key && !hasEd(word.plain)))

/** "Need to" is "must". */
const modalsOf = ({ words }: Reading) =>
  words.flatMap(({ plain, key }, at) =>
    key === "need" && words[at + 1]?.plain === "to" ? "should" : (lexicon.modals.get(plain) ?? []),
  )

const isPastForm = (plain: string) => hasEd(plain) || lexicon.pastForms.has(plain)

function tensesOf({ words }: Reading): string[] {
  // "It will not start" speaks of the present.
  const refusal = words.some(({ plain }) => plain === "not")
  const marked = words.flatMap(({ plain }) => (plain === "will" && refusal ? [] : (lexicon.tenses.get(plain) ?? [])))
  // A bare "closed" may be a past tense or a present state.
  return marked.length === 0 && words.some(({ plain }) => isPastForm(plain)) ? ["past", "present"] : marked
}

export const otherTense: Guard = conflict(tensesOf)

/** "Who approved it" is not "who approves it". */
const pastAndPresent = eitherWay((a, b) => {
  const present = formsOnlyIn(b, a).filter(({ plain }) => /[^s]s$/.test(plain))
  return formsOnlyIn(a, b).some(({ plain, key }) => hasEd(plain) && present.some((word) => word.key === key))
})

/** "Where did I park" is about what happened, and "where can I park" about what may. */
const doneAndPossible = eitherWay(
  (a, b) =>
    tensesOf(a).includes("past") &&
    modalsOf(a).length === 0 &&
    modalsOf(b).length > 0 &&
    !b.words.some(({ plain }) => lexicon.tenses.get(plain) === "past") &&
    !(b.words.some(({ plain }) => isPastForm(plain)) && !a.words.some(({ plain }) => plain === "did")),
)

/** "How do I", "how can I" and "how should I" are one question. "How much do I", "can I" and "should I" are three. */
const otherModal: Guard = (a, b) => {
  const both = (...asks: Ask[]) => asks.some((ask) => a.asks.has(ask) && b.asks.has(ask))
  if (both("whether", "amount")) return differ((reading) => [...new Set(modalsOf(reading))].sort())(a, b)
  return !both("how", "where", "advice") && conflict(modalsOf)(a, b)
}

const pointed: readonly Ask[] = ["how", "why", "when", "duration", "where", "who", "amount"]

const guards = {
  number: (a, b) => inOrder("number")(a, b) || eitherWay(lacksUnit)(a, b) || otherPreposition(a, b),
  time: (a, b) => inOrder("time")(a, b) || otherTense(a, b) || pastAndPresent(a, b) || doneAndPossible(a, b),
  identifier: (a, b) => inOrder("identifier")(a, b) || differ(({ quotes }) => quotes)(a, b) || recased(a, b),
  negation: differ(negated),
  opposite: eitherWay((a, b) => opposed(a, b) || opposedByAffix(a, b)),
  name: eitherWay((a, b) => lacksName(a, b) || lacksRareWord(a, b) || otherOwner(a, b)),
  quantity: (a, b) => differ((reading) => lookUp(lexicon.quantifiers, reading))(a, b) || pluralised(a, b),
  direction: eitherWay(directionDiffers),
  question: (a, b) =>
    conflict(({ asks }) => pointed.filter((ask) => asks.has(ask)))(a, b) ||
    otherModal(a, b) ||
    eitherWay((x, y) => x.asks.has("whether") && (y.asks.has("want") || y.asks.has("can")))(a, b),
} satisfies Record<string, Guard>

/** Whether the texts differ in a way that forbids a match. */
export const difference: Guard = (a, b) => Object.values(guards).some((guard) => guard(a, b))

/** Without a scorer, nothing can tell whether an added or replaced word matters. */
export const otherSubject: Guard = eitherWay(
  (a, b) => a.keys.size === 0 || swapsOneWord(a, b) || narrows(a, b) || describesOrActs(a, b),
)
