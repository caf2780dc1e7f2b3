// Whether a large store is slower than a small one. After a build:
//   node --import tsx test/bench/scale.ts
import { createEngine } from "reprise"
import { startCluster } from "../support/cluster.ts"
import { tenSteps } from "./contenders/steps.mjs"
import { inParallel, latency, median, payload, printTable } from "./measure.mjs"

const ROUNDS = 7
const result = payload(1000)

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
  return { engine, cases, times: {} }
}

const cluster = await startCluster({ settings: { max_wal_size: "8GB" } })
try {
  const small = await filled(cluster, 1000)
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
