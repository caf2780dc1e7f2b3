// Ranks tools by their text: BM25 over name, description and parameters, joined by embeddings when a matcher is given.
import MiniSearch from "minisearch"
import { stemmer } from "stemmer"
import { BoundedMap } from "../values/bounded.ts"
import type { Matcher } from "../values/matcher.ts"
import type { McpTool } from "./listing.ts"

const NAME_WEIGHT = 3
/** Below this cosine, common embedding models see no relation. */
const UNRELATED = 0.2
/** Short enough for every embedder. What a tool is for comes first in its description. */
const EMBEDDED_LENGTH = 400
/** For a description in a script that takes many tokens. */
const SHORT_LENGTH = 100
/** The share of a score that comes from the embeddings. */
const MEANING = 0.75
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

function documentOf({ name, title, description, inputSchema }: McpTool, id: number) {
  const parameters = Object.entries((inputSchema?.properties ?? {}) as Record<string, { description?: unknown } | null>)
  const details = parameters.map(([name, schema]) => `${name} ${textOf(schema?.description)}`)
  return { id, name, text: [textOf(title), textOf(description), ...details].join(" ") }
}

/** One score per tool. The best tool gets the share of the query's words that it has, and a tool with none gets 0. */
export function byWords(query: string, tools: readonly McpTool[]): number[] {
  const asked = new Set(termsOf(query))
  // The index serves one query, so it holds only that query's words.
  const index = new MiniSearch({
    fields: ["name", "text"],
    tokenize: termsOf,
    processTerm: (term) => asked.has(term) && term,
  })
  index.addAll(tools.map(documentOf))
  const found = index.search(query, { boost: { name: NAME_WEIGHT } })
  const scores = tools.map(() => 0)
  const [best] = found
  if (!best) return scores
  for (const { id, score } of found) scores[id as number] = ((score / best.score) * best.queryTerms.length) / asked.size
  return scores
}

const vectors = new BoundedMap<string, Float32Array>(VECTORS)

/** Embeds those texts that this process has not embedded before. One that the model cannot read gets an empty vector. */
async function vectorsOf(matcher: Matcher, texts: readonly string[]): Promise<Float32Array[]> {
  const keyOf = (text: string) => `${matcher.id}\n${text}`
  const found = new Map(texts.map((text) => [text, vectors.get(keyOf(text))]))
  for (const length of [EMBEDDED_LENGTH, SHORT_LENGTH]) {
    const missing = [...found.keys()].filter((text) => !found.get(text))
    const embedded = await matcher.embedAll(missing.map((text) => text.slice(0, length)))
    for (const [at, text] of missing.entries()) {
      const vector = embedded[at] && Float32Array.from(embedded[at])
      found.set(text, vector)
      if (vector) vectors.set(keyOf(text), vector)
    }
  }
  return texts.map((text) => found.get(text) ?? new Float32Array())
}

/** One score per tool, 0 for one that does not match. A search serves no result, so a matcher's guards do not apply. */
export async function byMeaning(query: string, tools: readonly McpTool[], matcher: Matcher): Promise<number[]> {
  if (tools.length === 0) return []
  const scores = byWords(query, tools)
  const texts = tools.map(({ name, description }) => `${wordsOf(name).join(" ")}: ${textOf(description)}`)
  const [asked, ...described] = await vectorsOf(matcher, [query, ...texts])
  if (!asked?.length) return scores
  return described.map((vector, at) => {
    const cosine = vector.reduce((sum, value, i) => sum + value * (asked[i] ?? 0), 0)
    return MEANING * (cosine < UNRELATED ? 0 : Math.min(cosine, 1)) + (1 - MEANING) * (scores[at] ?? 0)
  })
}
