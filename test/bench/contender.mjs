// One contender in a process of its own. Its module's `open(urls, work, variant)` gives `task(key)`, which runs ten
// steps, and perhaps `call(key)`, which runs one. Every case checks how many tools ran and what came back.
// A replay is the first of its recording, as in a cron job or a fleet. Only the variant "warm" replays the same ones again.
import assert from "node:assert"
import { latency, payload, throughput } from "./measure.mjs"

// Behind a computed import, Reprise would keep its default version to this process, and warn.
const modules = {
  Reprise: () => import("./contenders/reprise.mjs"),
  "Bare driver": () => import("./contenders/floor.mjs"),
  DBOS: () => import("./peers/dbos.mjs"),
  LangGraph: () => import("./peers/langgraph.mjs"),
  PersistedCache: () => import("./peers/persisted-cache.mjs"),
  "cache-manager": () => import("./peers/cache-manager.mjs"),
  bentocache: () => import("./peers/bentocache.mjs"),
}

const STORED_CALLS = 1000
const WARM_TASKS = 300
const [product, variant, urls] = process.argv.slice(2)
const results = Array.from({ length: 10 }, (_, n) => payload(1000, n))

let ran = 0
const work = async (step) => (ran++, results[step])
const contender = await (await modules[product]()).open(JSON.parse(urls), work, variant)

let next = 0
const lastId = (result) => result.rows.at(-1).id
const checked = (answer, step) => assert.strictEqual(lastId(answer), lastId(results[step]))
const hit = async () => checked(await contender.call(`call-${next++ % STORED_CALLS}`), 0)
const task = async (key) => checked((await contender.task(key))[9], 9)
const record = () => task(`new-${next++}`)

/** Records tasks for about `ms`, untimed, and lets unrelated writes follow. It gives a function that replays the next one. */
async function recorded(ms) {
  const keys = []
  await throughput(() => task(keys[keys.push(`once-${next++}`) - 1]), ms)
  await contender.write?.()
  await contender.flush?.()
  if (variant === "warm") return { replay: () => task(`warm-${next++ % WARM_TASKS}`) }
  return { replay: () => (next++, task(keys.pop())), hasMore: () => keys.length > 0 }
}

const perSecond = (call, hasMore) => throughput(call, undefined, contender.flush, hasMore)
const cases = {
  hit: { measure: contender.call && (() => latency(hit)), tools: 0 },
  replay: {
    prepare: () => recorded(300),
    measure: ({ replay, hasMore }) => latency(replay, 300, 3, hasMore),
    tools: 0,
  },
  record: { measure: () => latency(record), tools: 10 },
  hits: { measure: contender.call && (() => perSecond(hit)), tools: 0 },
  replays: { prepare: () => recorded(1000), measure: ({ replay, hasMore }) => perSecond(replay, hasMore), tools: 0 },
  records: { measure: () => perSecond(record), tools: 10 },
}

for (let n = 0; contender.call && n < STORED_CALLS; n++) await hit()
for (let n = 0; variant === "warm" && n < WARM_TASKS; n++) await task(`warm-${n}`)
for (let n = 0; n < 10; n++) await contender.write?.()

async function run(name) {
  const { prepare, measure, tools } = cases[name]
  const prepared = await prepare?.()
  const [ranBefore, callsBefore] = [ran, next]
  const value = await measure?.(prepared)
  assert.strictEqual(ran - ranBefore, (next - callsBefore) * tools, `tools that ran in "${name}"`)
  await contender.flush?.()
  return value
}

process.on("message", (name) => void run(name).then((value) => process.send({ value })))
process.on("disconnect", () => process.exit())
process.send({})
