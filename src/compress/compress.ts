// Picks the shortest form of a text in real tokens. The original is always a candidate, so nothing ever grows.
import { InvalidInput } from "../values/errors.ts"
import { MAX_TEXT_LENGTH, requireText } from "./input.ts"
import { pack } from "./json/pack.ts"
import { parseJson } from "./json/parse.ts"
import { expandJson } from "./json/read.ts"
import { toJson } from "./json/tree.ts"
import { applyLegend, compressProse, type Prose } from "./prose/compress.ts"
import { withoutCounts } from "./prose/repeats.ts"
import { type Quality, type QualityOptions, scoreRewrite } from "./quality/check.ts"
import { shareOfFactsKept } from "./quality/facts.ts"
import { loadTokenCounter } from "./tokens.ts"

export interface Compressed extends Quality, Prose {
  /** With `"json"`, `expandJson(text)` recovers every value. */
  readonly format: "json" | "text"
  /** `originalTokens / compressedTokens`, never below 1. */
  readonly compressionRatio: number
  readonly originalTokens: number
  readonly compressedTokens: number
}

const asIs = (text: string): Prose => ({ text, dropped: [], legend: {} })

async function shortest(original: string) {
  const countTokens = await loadTokenCounter()
  const tree = parseJson(original)
  const json = tree === undefined ? undefined : toJson(tree)
  const candidates = [asIs(original)]
  if (json === undefined) candidates.push(compressProse(original, countTokens))
  else if (typeof tree === "object") candidates.push(asIs(json), asIs(pack(tree)))

  const originalTokens = countTokens(original)
  const best = candidates
    .map((form) => ({ form, tokens: form.text === original ? originalTokens : countTokens(form.text) }))
    .reduce((a, b) => (b.tokens < a.tokens ? b : a))
  return { form: best.form, json, originalTokens, compressedTokens: best.tokens }
}

export async function compressText(text: string, options: QualityOptions = {}): Promise<Compressed> {
  requireText(text)
  const { form, json, originalTokens, compressedTokens } = await shortest(text)
  // Both checks expand the actual output again, so that they also catch a mistake in the compression.
  const before = json ?? text
  const after = json === undefined ? applyLegend(form) : expandJson(form.text)
  return {
    ...form,
    format: json === undefined ? "text" : "json",
    compressionRatio: compressedTokens === 0 ? 1 : originalTokens / compressedTokens,
    originalTokens,
    compressedTokens,
    factsKept: shareOfFactsKept(before, after),
    ...(await scoreRewrite(before, json === undefined ? withoutCounts(after) : after, options)),
  }
}

const isIterator = (value: object) => Symbol.iterator in value && "next" in value

// JSON.stringify would turn these into `{}` or `null`, or throw.
function spellOut(key: string, value: unknown): unknown {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value)
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value
  if (value instanceof RegExp) return String(value)
  if (value instanceof ArrayBuffer) return [...new Uint8Array(value)]
  // An iterator has no `entries`, and reading it would use it up.
  if (Symbol.iterator in value && "entries" in value) return [...(value as Iterable<unknown>)]
  if (value instanceof Error) return Object.assign({ name: value.name, message: value.message }, value)
  // Written as `{}`, it would tell the model that the tool found nothing.
  if (value instanceof Promise || value instanceof Response || Symbol.asyncIterator in value || isIterator(value))
    throw new InvalidInput(key || "The result", "has not been read yet. Await it, or pass what you read from it.")
  return value
}

/**
 * The text to show a model for a tool's result, which is a string or a JSON value. The result itself is not changed.
 * One past the size limit goes through whole, since a saving is never worth a failed call.
 */
export async function compressToolResult(result: unknown): Promise<string> {
  const text = typeof result === "string" ? result : (JSON.stringify(result, spellOut) ?? "")
  return text.length > MAX_TEXT_LENGTH ? text : (await shortest(text)).form.text
}
