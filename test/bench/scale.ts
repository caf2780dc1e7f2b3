// Whether a large store is slower than a small one, and whether memory stays flat. After a build:
//   node --expose-gc --import tsx test/bench/scale.ts
import { createEngine } from "reprise"
import { startCluster } from "../support/cluster.ts"
import { tenSteps } from "./contenders/steps.mjs"
import { latency, median, payload, printTable } from "./measure.mjs"

const ROUNDS = 7
const result = payload(1000)

async function inParallel(count, call) {
  let next = 0
  const loop = async () => {
    while (next < count) await call(next++)
  }
  await Promise.all(Array.from({ length: 32 }, loop))
}

/** A store that the engine itself has filled. The first step of each task also reads one key space that all share. */
async function filled(cluster, tasks) {
  cluster.run("psql", cluster.url, "-c", `create database store_${tasks}`)
  const databaseUrl = cluster.url.replace(/postgres$/, `store_${tasks}`)
  const engine = createEngine({ databaseUrl })
  const reads = (key, n) => (n === 0 ? ["everyone"] : [`items/${key}-${n}`])
  const read = engine.tool({ name: "read", kind: "read", ttl: "1 day", reads }, () => result)
  const job = (key) => engine.withTask(`job-${key}`, () => tenSteps((n) => read(key, n)))
  await inParallel(tasks, job)
  await engine.flush()
  cluster.run("psql", databaseUrl, "-c", "vacuum analyze", "-c", "checkpoint")
  let next = tasks
  const any = () => Math.floor(Math.random() * tasks)
  const cases = {
    Hit: () => read(any(), 1),
    "Record 10 steps": () => job(next++),
    "Invalidate one reader": () => engine.invalidate(`items/${any()}-2`),
    "Invalidate a reader in every task": () => engine.invalidate("everyone"),
  }
  return { engine, read, job, cases, times: {} }
}

const cluster = await startCluster({ settings: { max_wal_size: "8GB" } })
try {
  const small = await filled(cluster, 1000)

  // A million calls: hits, replays of ten steps, and now and then a write and the run that it reaches.
  const memory = []
  for (let calls = 200_000; calls <= 1_000_000; calls += 200_000) {
    let peak = 0
    await inParallel(20_000, async (n) => {
      if (n % 100 === 0) await small.engine.invalidate(`items/${n % 997}-3`)
      if (n % 1000 === 0) peak = Math.max(peak, process.memoryUsage.rss())
      await (n % 2 ? small.job(n % 997) : tenSteps((step) => small.read(n % 997, step)))
    })
    globalThis.gc()
    memory.push([calls, process.memoryUsage().heapUsed / 1e6, peak / 1e6])
  }
  printTable(["Calls", "Heap after collection (MB)", "Peak resident (MB)"], memory)

  const large = await filled(cluster, 100_000)
  for (let round = 0; round < ROUNDS; round++)
    for (const name of Object.keys(small.cases))
      for (const { cases, times } of [small, large]) (times[name] ??= []).push(await latency(cases[name], 100))
  printTable(
    ["Median ms", "10,000 steps", "1,000,000 steps", "Ratio"],
    Object.keys(small.cases).map((name) => {
      const [a, b] = [small, large].map(({ times }) => median(times[name]))
      return [name, a, b, b / a]
    }),
  )
  await Promise.all([small.engine.close(), large.engine.close()])
} finally {
  cluster.destroy()
}
