// Tokens in recorded tool results: as recorded, as compact JSON, as TOON and compressed. Fails if a value cannot be
// recovered or less than 35% is saved.
// Usage: npm ci --prefix test/compress/peers && node scripts/compress-tokens.mjs DATA/tau-retail DATA/tau-airline
import assert from "node:assert/strict"
import { readFileSync } from "node:fs"
import { basename, join } from "node:path"
import { countTokens as countOlderTokens } from "gpt-tokenizer/encoding/cl100k_base"
import { countTokens } from "gpt-tokenizer/encoding/o200k_base"
import { compressText, expandJson } from "reprise/compress"
import { toon } from "../test/compress/peers/index.mjs"

const TARGET = 0.35
const folders = process.argv.slice(2)
assert(folders.length > 0, "Name at least one folder that holds an episodes.jsonl.")

for (const folder of folders) {
  const episodes = readFileSync(join(folder, "episodes.jsonl"), "utf8").trim().split("\n")
  const results = episodes.flatMap((line) => JSON.parse(line).calls.map((call) => call.result))
  const forms = { "compact JSON": [], TOON: [], Reprise: [] }
  for (const result of results) {
    const { text, format } = await compressText(result)
    const isJson = format === "json"
    const compact = isJson ? JSON.stringify(JSON.parse(result)) : result
    assert.equal(isJson ? JSON.stringify(JSON.parse(expandJson(text))) : text, compact)
    forms["compact JSON"].push(compact)
    forms.TOON.push(isJson ? toon(JSON.parse(result)) : result)
    forms.Reprise.push(text)
  }

  const total = (texts, count) => texts.reduce((sum, text) => sum + count(text), 0)
  const saving = (texts, count) => 1 - total(texts, count) / total(results, count)
  const percent = (share) => `${(share * 100).toFixed(1)}%`
  console.log(`${basename(folder)}: ${results.length} results, ${total(results, countTokens)} tokens, all recovered`)
  for (const [name, texts] of Object.entries(forms)) {
    const [current, older] = [countTokens, countOlderTokens].map((count) => percent(saving(texts, count)))
    console.log(`  ${name.padEnd(13)} ${current} fewer (cl100k_base: ${older})`)
  }
  assert(saving(forms.Reprise, countTokens) >= TARGET, `${folder} is under the target of ${percent(TARGET)}.`)
}
