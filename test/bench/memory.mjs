// Memory over a million calls: hits, replays of ten steps, and now and then a write and what it reaches. After a build:
//   node --import tsx test/support/with-postgres.ts node --expose-gc test/bench/memory.mjs
import { createEngine } from "reprise"
import { tenSteps } from "./contenders/steps.mjs"
import { inParallel, payload, printTable } from "./measure.mjs"
import { serverUrl } from "./support.mjs"

const TASKS = 997
const result = payload(1000)
const engine = createEngine({ databaseUrl: serverUrl() })
const read = engine.tool({ name: "read", kind: "read", reads: (key, n) => [`items/${key}-${n}`] }, () => result)

const rows = []
for (let calls = 200_000; calls <= 1_000_000; calls += 200_000) {
  let peak = 0
  await inParallel(20_000, async (n) => {
    if (n % 100 === 0) await engine.invalidate(`items/${n % TASKS}-3`)
    if (n % 1000 === 0) peak = Math.max(peak, process.memoryUsage.rss())
    const steps = () => tenSteps((step) => read(n % TASKS, step))
    await (n % 2 ? engine.withTask(`job-${n % TASKS}`, steps) : steps())
  })
  globalThis.gc()
  rows.push([calls, process.memoryUsage().heapUsed / 1e6, peak / 1e6])
}
printTable(["Calls", "Heap after collection (MB)", "Peak resident (MB)"], rows)
