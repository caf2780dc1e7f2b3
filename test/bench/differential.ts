// A long run of the differential test of tracked SQL: `tsx test/bench/differential.ts [operations] [seed]`, with
// REPRISE_TEST_DATABASE_URL naming a server on which it may make a database and a role.

import { differential } from "../sql/differential.ts"
import { withDatabase } from "./support.mjs"

const [operations = "200000", seed = "long"] = process.argv.slice(2)
const progress = ({ operations, stale }) => console.error(`${operations} operations, ${stale.length} stale`)
const { stale, reads, avoided, baseline, ...rest } = await withDatabase((url) =>
  differential(url, seed, Number(operations), progress),
)
const share = (count) => `${((100 * count) / reads).toFixed(1)}%`
for (const answer of stale.slice(0, 5)) console.log(JSON.stringify(answer))
console.log({ ...rest, reads, stale: stale.length, avoided: share(avoided), avoidedByTable: share(baseline) })
process.exitCode = stale.length > 0 ? 1 : 0
