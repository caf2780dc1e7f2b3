// JSON that keeps long integers. Other languages send 64-bit ids as numbers, and rounding would give two of them one
// key, so here they are BigInts, and go back out with the digits that they came with.
import { randomUUID } from "node:crypto"
import { readableJson } from "../values/readable.ts"
import { shapeOf } from "../values/shape.ts"

/** Starts a string that stands for an integer while `JSON` handles it. No client can know it. */
const MARK = randomUUID()
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g")
/** Reading digits into a BigInt takes quadratic time. */
const MAX_DIGITS = 4300

export function fromJson(text: string): unknown {
  // A body is an object, so each of its numbers follows one of these marks. Digits in an id seldom do.
  if (!/[:,[\s]-?\d{16}/.test(text)) return JSON.parse(text)
  let isInString = false
  let hasLong = false
  const marked = text.replace(/\\.|"|[-\d][\d.eE+-]*/g, (token) => {
    if (token === '"') isInString = !isInString
    if (isInString || !/^-?[1-9]\d{15,}$/.test(token) || Number.isSafeInteger(Number(token))) return token
    if (token.length > MAX_DIGITS) throw new SyntaxError(`a number has more than ${MAX_DIGITS} digits`)
    hasLong = true
    return `"${MARK}${token}"`
  })
  if (!hasLong) return JSON.parse(text)
  // Parsed as it came first, so that an error quotes the client's text and not the mark.
  JSON.parse(text)
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  )
}

/** What JSON has no form for, such as a Map that a TypeScript program recorded, is given as the SQL views show it. */
export function toJson(root: unknown): string {
  const text = JSON.stringify(root, (_, value: unknown) => {
    if (typeof value === "bigint") return MARK + value
    const shape = typeof value === "object" && value ? shapeOf(value) : "record"
    return shape === "record" || shape === "array" || shape === "opaque" ? value : JSON.parse(readableJson(value))
  })
  return text.includes(MARK) ? text.replace(MARKED, "$1") : text
}
