// How far the default estimate of result tokens is from a real tokenizer, on recorded tool results.
// Usage: node scripts/token-estimate.mjs DATA/tau-retail DATA/tau-airline
import { readFileSync } from "node:fs"
import { basename, join } from "node:path"
import { countTokens } from "gpt-tokenizer/encoding/o200k_base"

for (const folder of process.argv.slice(2)) {
  const episodes = readFileSync(join(folder, "episodes.jsonl"), "utf8").trim().split("\n")
  const results = episodes.flatMap((line) => JSON.parse(line).calls.map((call) => call.result))
  const stored = results.map((text) => JSON.stringify(/^[[{]/.test(text) ? JSON.parse(text) : text))
  const sum = (measure) => stored.reduce((total, text) => total + measure(text), 0)
  const ratio = sum((text) => text.length) / sum(countTokens)
  console.log(`${basename(folder)}: ${stored.length} results, ${ratio.toFixed(2)} characters per token`)
}
