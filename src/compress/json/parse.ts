// Decides whether a text is JSON or JSON Lines. JSON.parse is the judge, since our own reader accepts more.
import { readTree } from "./read.ts"
import type { Tree } from "./tree.ts"

function parseOne(text: string): Tree | undefined {
  try {
    JSON.parse(text)
    return readTree(text)
  } catch (error) {
    if (error instanceof SyntaxError) return undefined
    throw error
  }
}

/** JSON Lines gives an array of its records. JSON nested past the reader's limit gives `undefined`, as other text does. */
export function parseJson(text: string): Tree | undefined {
  const trimmed = text.trim()
  const whole = parseOne(trimmed)
  if (whole !== undefined || !trimmed.includes("\n")) return whole
  const records: Tree[] = []
  for (const [line] of trimmed.matchAll(/\S[^\n]*/g)) {
    // Read inside brackets, so that the depth limit counts the array that the record will be part of.
    const wrapped = line.startsWith("{") ? parseOne(`[${line}]`) : undefined
    if (!Array.isArray(wrapped) || wrapped.length !== 1) return undefined
    records.push(...wrapped)
  }
  return records
}
