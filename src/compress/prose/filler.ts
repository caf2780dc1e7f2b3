// Removes English filler. A phrase goes only where its position shows that it says nothing: "Basically, it works"
// loses a word, "basically zero" and "not really" lose none. No phrase holds a number or a negation.
import { isFunctionWord } from "../words.ts"
import type { Edit } from "./edit.ts"
import { type Segment, VERBATIM } from "./segments.ts"

const ASIDE =
  "basically|actually|essentially|honestly|frankly|obviously|of course|in fact|as a matter of fact|to be honest|" +
  "needless to say|as you (?:may |might |probably )?know|as you can see|for what it['’]s worth|um|uh"
const PREAMBLE =
  "(?:please|kindly) (?:note|be advised|be aware) that|it(?: is|['’]s) (?:important to (?:note|mention)|" +
  "worth (?:noting|mentioning)) that|it should be (?:noted|mentioned) that|" +
  "(?:i|we) (?:just )?(?:wanted|would like) to let you know that"

// "Please note that down" asks for a note to be made.
const OPENER = new RegExp(`^(?:(?:${ASIDE}), |(?:${PREAMBLE}) (?!(?:\\S+ )?down\\b))(?=\\S+ \\S)`, "i")
/** These can be a whole answer, to a question that the text need not hold: "Of course, but there is a fee." */
const ASSENT =
  /^(?:of course|obviously|(?:basically|essentially)(?=, (?:but|yet|(?:al)?though|except|if|unless|provided|once|when|(?:as|so) long as)\b)), /i
/** Removing an opener copies the sentence, so only this many are removed. */
const MAX_OPENERS = 4
const PLEASANTRY = new RegExp(
  "^(?:i hope (?:this (?:e-?mail |message )?finds you well|(?:this|that) helps|you(?: are|['’]re) (?:doing )?well)|" +
    "(?:please )?(?:feel free to (?:reach out|ask)|let (?:me|us) know) if you have any (?:other |further |more )?questions|" +
    "(?:that['’]s a |that is a )?great question)[.!]$",
  "i",
)
// Only after a verb such as "is" are both commas the aside's own; elsewhere one of them may separate two clauses.
const INNER_ASIDE = new RegExp(`(?<=\\b(?:is|are|was|were|has|have|will|can)), (?:${ASIDE}),(?= )`, "g")
const SHORTER: Readonly<Record<string, string>> = {
  "due to the fact that": "because",
  "owing to the fact that": "because",
  "in spite of the fact that": "although",
  "despite the fact that": "although",
  "at this point in time": "now",
  "has the ability to": "can",
  "have the ability to": "can",
  "on a daily basis": "daily",
  "on a regular basis": "regularly",
}
// Not after a negation or a helping verb ("not due to the fact that", "will have the ability to"), where the short
// form reads differently.
const WORDY = new RegExp(
  `(?<=^| )(?<!(?:not|n['’]t|never|to|will|would|may|might|must|should|do|does|did|it|them|is|are) )` +
    `(?:${Object.keys(SHORTER).join("|")})(?=[ ,.]|$)`,
  "gi",
)

// Only at the start: inside a sentence the words may be meant, as in "run the migrations in order to avoid conflicts".
const PURPOSE = /^In order to(?= [a-z])/

const capitalise = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1)

function trimSentence(sentence: string, edit: Edit): string {
  const drop = (phrase: string, instead = "") => {
    edit.drop("filler", phrase.replace(/^[ ,]+|[ ,]+$/g, ""), 1)
    return instead
  }
  if (PLEASANTRY.test(sentence)) return drop(sentence)
  let text = sentence
  // Only a capital shows that this is a sentence's start and not a wrapped line. After an opener is removed, the next word
  // is capitalised only if it is a function word, because `npm` must stay `npm`.
  for (let round = 0; round < MAX_OPENERS && /^[A-Z]/.test(text) && OPENER.test(text) && !ASSENT.test(text); round++) {
    text = text.replace(OPENER, (phrase) => drop(phrase))
    text = text.replace(/^[a-z]+(?= )/, (word) => (isFunctionWord(word) ? capitalise(word) : word))
  }
  text = text.replace(PURPOSE, (phrase) => drop(phrase, "To"))
  const shorten = (phrase: string) => {
    const short = SHORTER[phrase.charAt(0).toLowerCase() + phrase.slice(1)]
    // Other capitals mark a title or a name.
    return short === undefined ? phrase : drop(phrase, /^[A-Z]/.test(phrase) ? capitalise(short) : short)
  }
  return text
    .split(VERBATIM)
    .map((part, i) => (i % 2 ? part : part.replace(INNER_ASIDE, (phrase) => drop(phrase)).replace(WORDY, shorten)))
    .join("")
}

export function removeFiller(segments: readonly Segment[], edit: Edit): Segment[] {
  const kept: Segment[] = []
  for (const segment of segments) {
    const text = segment.kind === "sentence" ? trimSentence(segment.text, edit) : segment.text
    const previous = kept.at(-1)
    if (text !== "" || segment.text === "") kept.push({ ...segment, text })
    // A sentence that goes leaves behind the line break that followed it.
    else if (previous && !previous.gap.includes("\n")) kept[kept.length - 1] = { ...previous, gap: segment.gap }
  }
  return kept
}
