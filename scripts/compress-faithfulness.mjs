// How well a scorer tells faithful rewrites from unfaithful ones, beside plain word overlap. Fails if a rewrite gets
// no score or the scorer is little better than chance.
// Usage: node scripts/compress-faithfulness.mjs DATA/begin-faithfulness [MODEL or SIDECAR_URL]
import assert from "node:assert/strict"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { checkQuality, hhemScorer, nliScorer } from "reprise/compress"

const MIN_AUC = 0.75
const [folder, model] = process.argv.slice(2)
assert(folder, "Name the folder that holds dev.jsonl.")
const scorer = /^https?:/.test(model ?? "") ? hhemScorer({ url: model }) : nliScorer({ model })
const lines = readFileSync(join(folder, "dev.jsonl"), "utf8").trim().split("\n")

/** The share of the rewrite's words that the source has. */
function overlap(source, rewrite) {
  const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []
  const known = new Set(wordsOf(source))
  const words = wordsOf(rewrite)
  return words.filter((word) => known.has(word)).length / Math.max(words.length, 1)
}

const rows = []
for (const { source, rewrite, label } of lines.map((line) => JSON.parse(line))) {
  const { faithfulness, qualityReason } = await checkQuality(source, rewrite, { scorer })
  assert.notEqual(faithfulness, null, qualityReason)
  rows.push({ faithful: label === "faithful", scorer: faithfulness, overlap: overlap(source, rewrite) })
}

/** The chance that a faithful rewrite scores above an unfaithful one; a tie counts half. */
function auc(method) {
  const [good, bad] = [true, false].map((label) => rows.filter((row) => row.faithful === label))
  const wins = good.flatMap((a) => bad.map((b) => (Math.sign(a[method] - b[method]) + 1) / 2))
  return wins.reduce((sum, win) => sum + win) / wins.length
}
const accuracy = (method, cut) => rows.filter((row) => row[method] >= cut === row.faithful).length / rows.length

console.log(`${rows.length} rewrites, scored by ${scorer.id}`)
for (const method of ["scorer", "overlap"]) {
  const best = Math.max(...rows.map((row) => accuracy(method, row[method])))
  console.log(
    `  ${method.padEnd(8)} AUC ${auc(method).toFixed(3)}, accuracy ${accuracy(method, 0.5).toFixed(3)} at 0.5, ` +
      `${best.toFixed(3)} at the best cut for these rows`,
  )
}
assert(auc("scorer") >= MIN_AUC, `The scorer's AUC is under ${MIN_AUC}.`)
