// Checks JSON text from outside before `JSON.parse` sees it: how many values it would build, and which numbers it would
// change. The parser of lossless-json is not used, because it needs 32 bytes for each character of a string.
import { isNumber } from "lossless-json"
import { limits } from "./limits.ts"

/** Calls `onStretch` with each stretch of the text that is outside strings, until it returns false. */
function outsideStrings(text: string, onStretch: (start: number, end: number) => boolean): void {
  const isEscaped = (quote: number) => {
    let before = quote - 1
    while (text[before] === "\\") before--
    return (quote - before) % 2 === 0
  }
  for (let start = 0; start < text.length; ) {
    const opening = text.indexOf('"', start)
    if (!onStretch(start, opening === -1 ? text.length : opening) || opening === -1) return
    let closing = text.indexOf('"', opening + 1)
    while (closing !== -1 && isEscaped(closing)) closing = text.indexOf('"', closing + 1)
    if (closing === -1) return
    start = closing + 1
  }
}

/** An object or an array takes about as much memory as this many numbers or short strings. */
const CONTAINER_VALUES = 4

/** Roughly how many values the text holds, with an object or an array counted as four. It stops just past `most`. */
export function countValues(text: string, most: number = limits.jsonValues): number {
  let count = 0
  outsideStrings(text, (start, end) => {
    for (let at = start; at < end && count <= most; at++) {
      const character = text[at]
      if (character === ",") count++
      else if (character === "{" || character === "[") count += CONTAINER_VALUES - 1
    }
    return count <= most
  })
  return count
}

/** A few megabytes of `{},` would take a hundred times as much memory once they are parsed and stored. */
export const hasTooManyValues = (text: string, most: number = limits.jsonValues): boolean =>
  text.length * CONTAINER_VALUES > most && countValues(text, most) > most

export const TOO_MANY_VALUES = `has more than ${limits.jsonValues} values, where an object or an array counts as ${CONTAINER_VALUES}`

/** Every number that a double may change has many digits, a large exponent, or is a negative zero. */
const SUSPECT = /(?:^|[:,[\s])(?:-?[\d.]{16}|-?[\d.]{1,15}[eE][+-]?\d{3}|-0(?:\.0+)?(?![\d.]))/
const NUMBER = /[-\d][\d.eE+-]*(?:\s*:)?/g

/** Turns each number that `isChanged` picks into a string that starts with `mark`, so that it keeps its digits. */
export function quoteNumbers(text: string, mark: string, isChanged: (literal: string) => boolean): string {
  if (!SUSPECT.test(text)) return text
  const opening = JSON.stringify(mark).slice(0, -1)
  const pieces: string[] = []
  let copied = 0
  outsideStrings(text, (start, end) => {
    const stretch = text.slice(start, end)
    if (!SUSPECT.test(stretch)) return true
    for (const { 0: literal, index } of stretch.matchAll(NUMBER)) {
      // Quoting must not turn invalid JSON into valid JSON, as it would for a key without quotes.
      if (!isNumber(literal) || !isChanged(literal)) continue
      pieces.push(`${text.slice(copied, start + index)}${opening}${literal}"`)
      copied = start + index + literal.length
    }
    return true
  })
  return copied === 0 ? text : pieces.join("") + text.slice(copied)
}
