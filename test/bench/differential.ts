// A long run of the differential test of tracked SQL: `tsx test/bench/differential.ts [operations] [seed]`, with
// REPRISE_TEST_DATABASE_URL naming a server on which it may make a database and a role.

import { differential } from "../sql/differential.ts"
import { withDatabase } from "./support.mjs"

const [operations = "200000", seed = "long"] = process.argv.slice(2)

function print({ operations, reads, stale, avoided, baseline, onceWrites, doubled, refused }) {
  const share = (count) => `${((100 * count) / (reads || 1)).toFixed(1)}%`
  console.log(
    `${operations} operations, ${reads} reads, ${stale.length} stale, ${share(avoided)} avoided, ${share(baseline)} by whole tables;`,
    `${onceWrites} once writes, ${doubled} doubled, ${refused} re-runs refused`,
  )
}

const tally = await withDatabase((url) => differential(url, seed, Number(operations), print))
const { stale } = tally
print(tally)
for (const answer of stale.slice(0, 5)) console.log(JSON.stringify(answer))
process.exitCode = stale.length + tally.doubled > 0 ? 1 : 0
