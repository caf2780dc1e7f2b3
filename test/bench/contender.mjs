// One contender in a process of its own. Its module's `open(urls, work, variant)` gives `task(key)`, which runs ten
// steps, and perhaps `call(key)`, which runs one. Every case checks how many tools ran and what came back.
import assert from "node:assert"
import { latency, payload, throughput } from "./measure.mjs"

const STORED_CALLS = 1000
const STORED_TASKS = 300
const [module, variant, urls] = process.argv.slice(2)
const results = Array.from({ length: 10 }, (_, n) => payload(1000, n))

let ran = 0
const work = async (step) => (ran++, results[step])
const contender = await (await import(module)).open(JSON.parse(urls), work, variant)

let next = 0
const lastId = (result) => result.rows.at(-1).id
const checked = (answer, step) => assert.strictEqual(lastId(answer), lastId(results[step]))
const hit = async () => checked(await contender.call(`call-${next++ % STORED_CALLS}`), 0)
const replay = async () => checked((await contender.task(`task-${next++ % STORED_TASKS}`))[9], 9)
const record = async () => checked((await contender.task(`new-${next++}`))[9], 9)

const perSecond = (call) => throughput(call, undefined, contender.flush)
const cases = {
  hit: [contender.call && (() => latency(hit)), 0],
  replay: [() => latency(replay), 0],
  record: [() => latency(record), 10],
  hits: [contender.call && (() => perSecond(hit)), 0],
  replays: [() => perSecond(replay), 0],
  records: [() => perSecond(record), 10],
}

for (let n = 0; contender.call && n < STORED_CALLS; n++) await hit()
for (let n = 0; n < STORED_TASKS; n++) await replay()
await contender.stored?.()

async function run(name) {
  const [measure, toolsPerCall] = cases[name]
  const [ranBefore, callsBefore] = [ran, next]
  const value = await measure?.()
  assert.strictEqual(ran - ranBefore, (next - callsBefore) * toolsPerCall, `tools that ran in "${name}"`)
  await contender.flush?.()
  return value
}

process.on("message", (name) => void run(name).then((value) => process.send({ value })))
process.on("disconnect", () => process.exit())
process.send({})
