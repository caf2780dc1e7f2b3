// JSON that keeps long integers and negative zero. Other languages send 64-bit ids as numbers. Rounded, two such ids
// could become equal, so they are read as BigInts and written back with the same digits.
import { randomUUID } from "node:crypto"
import { isInteger, isSafeNumber, stringify } from "lossless-json"
import { quoteNumbers } from "../values/json.ts"
import { readableJson } from "../values/readable.ts"
import { shapeOf } from "../values/shape.ts"

/** Starts a string that stands for an integer while `JSON.parse` handles it. No client can know it. */
const MARK = randomUUID()
/** Reading digits into a BigInt takes quadratic time. */
const MAX_DIGITS = 4300

function isLongInteger(literal: string): boolean {
  if (literal.length > MAX_DIGITS) throw new SyntaxError(`a number has more than ${MAX_DIGITS} digits`)
  if (isInteger(literal)) return !isSafeNumber(literal)
  if (!Number.isFinite(Number(literal))) throw new SyntaxError(`${literal.slice(0, 40)} is too large for a double`)
  return false
}

export function fromJson(text: string): unknown {
  const marked = quoteNumbers(text, MARK, isLongInteger)
  if (marked === text) return JSON.parse(text)
  try {
    return JSON.parse(marked, (_, value: unknown) =>
      typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
    )
  } catch (error) {
    // The error should quote the client's text and not the mark.
    JSON.parse(text)
    throw error
  }
}

/** It is written as `-0.0`, because Python reads `-0` as the integer 0. */
const negativeZero = { test: (value: unknown) => Object.is(value, -0), stringify: () => "-0.0" }

/** A TypeScript program may have recorded a value that JSON lacks, such as a Map. It is sent as the SQL views show it. */
function plain(_: string, value: unknown): unknown {
  const shape = typeof value === "object" && value ? shapeOf(value) : "record"
  return shape === "record" || shape === "array" || shape === "opaque" ? value : JSON.parse(readableJson(value))
}

export const toJson = (root: unknown): string => stringify(root, plain, undefined, [negativeZero]) ?? "null"
