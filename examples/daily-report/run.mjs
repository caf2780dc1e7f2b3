// `npm start`: a first run, a replay, a write, a run that repeats only what the write reached, and later days.
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createEngine } from "reprise"
import { dailyReport, dollars, REMOTE_MS } from "./report.mjs"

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
  const inDays = (days) => new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10)
  const today = inDays(0)
  console.log(`hours_of waits ${REMOTE_MS} ms, to simulate a remote service.`)

  async function show(title, day = today) {
    const { text, task } = await report.run(day)
    const { liveSteps, replayedSteps, durationMs, savedMs } = await task.ended
    console.log(`\n${title}`)
    for (const { source, tool, args, ahead, reason = "" } of task.steps) {
      const call = `${tool}(${tool === "summary" ? "…" : args.join(", ")})`
      console.log(`   ${source.padEnd(7)} ${call.padEnd(30)} ${reason}${ahead ? "; read ahead" : ""}`.trimEnd())
    }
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
  await show("5. The second day: a new key, and only what depends on the day runs", inDays(1))
  await show("6. The third day: three runs agree, so a plan starts those reads together", inDays(2))
} finally {
  await engine.close()
  await rm(home, { recursive: true })
}
