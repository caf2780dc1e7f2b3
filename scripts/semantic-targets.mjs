// Measures semantic() with the word rules and with an NLI model beside plain cosine at 0.95, and fails when a target is missed.
// Usage: node scripts/semantic-targets.mjs DATA [NLI_MODEL], after a build, with transformers.js installed. DATA holds
// banking77/utterances.jsonl ({ text, intent }) and paws/dev.jsonl ({ a, b, same }).
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { calibrate, nliScorer, readPairs, semantic } from "../dist/semantic.js"

const [data, model] = process.argv.slice(2)
if (!data) throw new Error("Usage: node scripts/semantic-targets.mjs DATA [NLI_MODEL]")
const matcher = semantic()
const verify = nliScorer({ model })
const plain = { threshold: 0.95, choose: async (_, candidates) => (candidates.length > 0 ? 0 : undefined) }

/** Feeds the queries to a cache in order. A miss is stored, and a hit is right if it has the query's intent. */
async function feed(queries, { threshold, choose }) {
  const stored = []
  const tally = { right: 0, wrong: 0 }
  for (const query of queries) {
    const nearest = stored
      .map((entry) => ({ ...entry, score: entry.vector.reduce((sum, value, at) => sum + value * query.vector[at], 0) }))
      .filter(({ score }) => score >= threshold)
      .sort((a, b) => b.score - a.score)
      .slice(0, 5)
    const hit = nearest[await choose(query.text, nearest)]
    if (hit) tally[hit.intent === query.intent ? "right" : "wrong"]++
    else stored.push(query)
  }
  return tally
}

const queries = []
for (const line of readFileSync(join(data, "banking77/utterances.jsonl"), "utf8").trim().split("\n")) {
  const query = JSON.parse(line)
  const vector = await matcher.embed(query.text)
  if (vector) queries.push({ ...query, vector })
}
const banking = {
  rules: await feed(queries, matcher),
  scorer: await feed(queries, semantic({ verify })),
  "cosine 0.95": await feed(queries, plain),
}
console.log(`banking77: hits among ${queries.length} queries`)
console.table(banking)

const pairs = await readPairs(join(data, "paws/dev.jsonl"))
const thresholds = [matcher.threshold, 0.95]
const [report, scored] = [await calibrate(pairs, { thresholds }), await calibrate(pairs, { thresholds, verify })]
const outcome = ({ hits, wrongHits }) => ({ right: hits - wrongHits, wrong: wrongHits })
const paws = {
  rules: outcome(report.rows[0]),
  scorer: outcome(scored.rows[0]),
  "cosine 0.95": outcome(report.rows[1].cosineAlone),
}
console.log(`paws: matches among ${report.same} same and ${report.pairs - report.same} different pairs`)
console.table(paws)

const { right, wrong } = banking.rules
const targets = {
  "banking77: at most 1% of hits cross intents": wrong <= 0.01 * (right + wrong),
  "banking77: at least twice the right hits of plain cosine": right > 0 && right >= 2 * banking["cosine 0.95"].right,
  "paws: at most 5% of different pairs match":
    Math.max(paws.rules.wrong, paws.scorer.wrong) <= 0.05 * (report.pairs - report.same),
  "paws: the scorer has at least twice the right hits of the word rules": paws.scorer.right >= 2 * paws.rules.right,
}
for (const [target, met] of Object.entries(targets)) console.log(met ? "met   " : "MISSED", target)
process.exitCode = Object.values(targets).every(Boolean) ? 0 : 1
