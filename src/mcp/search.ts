// Ranks tools by their text: BM25 over name, description and parameters, joined by embeddings when a matcher is given.
import { stemmer } from "stemmer"
import { BoundedMap } from "../values/bounded.ts"
import type { Matcher } from "../values/matcher.ts"
import type { McpTool } from "./listing.ts"

const SATURATION = 1.2
const LENGTH_WEIGHT = 0.75
const NAME_WEIGHT = 3
/** Below this cosine, common embedding models see no relation. */
const UNRELATED = 0.2
/** Short enough for every embedder. What a tool is for comes first in its description. */
const EMBEDDED_LENGTH = 400
const VECTORS = 20_000

const filler = new Set(
  "a an and are as at be by can do for from how i in is it me my of on or that the to with".split(" "),
)

/** `readTextFile`, `read_text_file` and "read text file" are the same words. Scripts without spaces go by character. */
const wordsOf = (text: string): string[] =>
  text
    .normalize("NFKC")
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
    .replace(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu, " $& ")
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu) ?? []

const termsOf = (text: string): string[] => wordsOf(text).flatMap((word) => (filler.has(word) ? [] : stemmer(word)))

const textOf = (value: unknown): string => (typeof value === "string" ? value : "")

function documentOf({ name, title, description, inputSchema }: McpTool): string[] {
  const parameters = Object.entries((inputSchema?.properties ?? {}) as Record<string, { description?: unknown } | null>)
  const details = parameters.map(([name, schema]) => `${name} ${textOf(schema?.description)}`)
  return termsOf([`${name} `.repeat(NAME_WEIGHT), textOf(title), textOf(description), ...details].join(" "))
}

/** From 0, for no word in common, towards 1. */
function byWords(query: string, tools: readonly McpTool[]): number[] {
  const asked = new Set(termsOf(query))
  const holders = new Map<string, number>()
  const documents = tools.map((tool) => {
    const terms = documentOf(tool)
    const counts = new Map<string, number>()
    for (const term of terms) if (asked.has(term)) counts.set(term, (counts.get(term) ?? 0) + 1)
    for (const term of counts.keys()) holders.set(term, (holders.get(term) ?? 0) + 1)
    return { counts, length: terms.length }
  })
  const average = documents.reduce((sum, { length }) => sum + length, 0) / tools.length
  const rarity = (term: string) => Math.log((tools.length + 1) / ((holders.get(term) ?? 0) + 0.5))
  const best = [...asked].reduce((sum, term) => sum + rarity(term), 0)
  return documents.map(({ counts, length }) => {
    const damping = SATURATION * (1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * length) / average)
    return [...counts].reduce((sum, [term, count]) => sum + (rarity(term) * count) / (count + damping) / best, 0)
  })
}

const vectors = new BoundedMap<string, Float32Array>(VECTORS)

async function vectorOf(matcher: Matcher, tool: McpTool): Promise<Float32Array> {
  const text = `${wordsOf(tool.name).join(" ")}: ${textOf(tool.description)}`.slice(0, EMBEDDED_LENGTH)
  const key = `${matcher.id}\n${text}`
  const known = vectors.get(key)
  if (known) return known
  const vector = Float32Array.from((await matcher.embed(text)) ?? (await matcher.embed(text.slice(0, 100))) ?? [])
  vectors.set(key, vector)
  return vector
}

/** One score per tool, 0 for one that does not match. A search serves no result, so a matcher's guards do not apply. */
export async function score(query: string, tools: readonly McpTool[], matcher?: Matcher): Promise<number[]> {
  const scores = byWords(query, tools)
  const asked = tools.length > 0 && (await matcher?.embed(query.slice(0, EMBEDDED_LENGTH)))
  if (!matcher || !asked) return scores
  const joined: number[] = []
  for (const [index, tool] of tools.entries()) {
    const cosine = (await vectorOf(matcher, tool)).reduce((sum, value, i) => sum + value * (asked[i] ?? 0), 0)
    joined.push(0.75 * (cosine < UNRELATED ? 0 : cosine) + 0.25 * (scores[index] ?? 0))
  }
  return joined
}
