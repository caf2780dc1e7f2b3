// `npm start`: a first run, a replay, a write, and a run that repeats only what the write reached.
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createEngine } from "reprise"
import { dailyReport, dollars } from "./report.mjs"

const ORDERS = 200_000
const shops = ["harbour", "market", "station", "uptown"]
const products = ["coffee", "tea", "bread", "cheese", "apples"]

const home = await mkdtemp(join(tmpdir(), "reprise-example-"))
const folder = join(home, "orders")
const engine = createEngine({ dataDir: join(home, "store") })

try {
  console.log(
    `Writing ${ORDERS.toLocaleString("en-US")} made-up orders for each of ${shops.length} shops, and starting an embedded store…`,
  )
  await mkdir(folder)
  for (const [s, shop] of shops.entries()) {
    const order = (n) => `${n},${products[(n * n + s) % products.length]},${100 + ((n * 7919) % (900 + 50 * s))}\n`
    await writeFile(join(folder, `${shop}.csv`), Array.from({ length: ORDERS }, (_, n) => order(n)).join(""))
  }
  await engine.lookup("start")

  const report = dailyReport(engine, folder)
  const today = new Date().toLocaleDateString("sv")

  async function show(title) {
    const { text, task } = await report.run(today)
    const { liveSteps, replayedSteps, durationMs, savedMs } = await task.ended
    console.log(`\n${title}`)
    for (const { source, tool, args, reason = "" } of task.steps)
      console.log(`   ${source.padEnd(7)} ${`${tool}(${args.join(", ")})`.padEnd(18)} ${reason}`.trimEnd())
    console.log(`   → ${text}`)
    console.log(
      `   ${liveSteps} live calls in ${Math.round(durationMs)} ms; ${replayedSteps} calls and ${Math.round(savedMs)} ms of tool time saved`,
    )
  }

  await show("1. First run")
  await show("2. The same task again")
  const { cents } = await report.refund("market", 17)
  console.log(`\n3. A write: refund(market, 17) gives back ${dollars(cents)}`)
  await show("4. After the write")
} finally {
  await engine.close()
  await rm(home, { recursive: true })
}
