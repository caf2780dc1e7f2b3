// Reprise beside its peers: one Postgres with default durability, one process each, interleaved rounds.
//   npm run bench [-- --rounds 10 --only Reprise,DBOS]
import { execFileSync, fork, spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { existsSync } from "node:fs"
import { cpus } from "node:os"
import { fileURLToPath } from "node:url"
import { parseArgs } from "node:util"
import { freePort, startCluster } from "../support/cluster.ts"
import { median, printTable } from "./measure.mjs"

const { values } = parseArgs({
  options: { rounds: { type: "string", default: "10" }, only: { type: "string", default: "" } },
})
const here = (path) => fileURLToPath(new URL(path, import.meta.url))
if (!existsSync(here("peers/node_modules")))
  execFileSync("npm", ["ci", "--ignore-scripts"], { cwd: here("peers"), stdio: "inherit" })

const hasRedis = !spawnSync("redis-server", ["--version"]).error
if (!hasRedis) console.log("redis-server is not installed, so the Redis row is left out.")

/** `steps`: a Postgres peer that stores each step. `value`: one that stores the job as one value. */
const contenders = [
  ["Reprise"],
  ["Reprise", "warm"],
  ["Reprise", "shared reads"],
  ["Bare driver"],
  ["DBOS", "", "steps"],
  ["LangGraph", "", "steps"],
  ["PersistedCache", "", "steps"],
  ["PersistedCache", "one value", "value"],
  ["cache-manager", "", "steps"],
  ["cache-manager", "one value", "value"],
  ["bentocache", "with tags", "steps"],
  ...(hasRedis ? [["bentocache", "on Redis"]] : []),
]
  .map(([product, variant = "", group]) => ({
    name: variant ? `${product}, ${variant}` : product,
    product,
    variant,
    group,
    samples: {},
  }))
  .filter(({ name }) => values.only.split(",").some((part) => name.includes(part)))

const cases = {
  hit: "One hit (ms)",
  replay: "First replay of 10 steps (ms)",
  record: "Record 10 steps (ms)",
  hits: "Hits/s",
  replays: "First replays/s",
  records: "Records/s",
}

const answer = ({ child, name }) =>
  new Promise((resolve, reject) => {
    const died = () => reject(new Error(`${name} stopped.`))
    child.once("exit", died).once("message", (message) => (child.off("exit", died), resolve(message.value)))
  })

const cluster = await startCluster()
const redisPort = await freePort()
const redis = hasRedis
  ? spawn("redis-server", ["--port", `${redisPort}`, "--bind", "127.0.0.1", "--save", ""], { cwd: cluster.home })
  : undefined
try {
  if (redis) await once(redis.stdout, "data")
  const psql = (sql) => cluster.run("psql", cluster.url, "-Atc", sql).trim()
  console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}, Postgres ${psql("show server_version")}`)
  for (const [index, contender] of contenders.entries()) {
    psql(`create database bench_${index}`)
    const urls = { postgres: cluster.url.replace(/postgres$/, `bench_${index}`), redisPort }
    const env = { ...process.env, LANGSMITH_TRACING: "false" }
    contender.child = fork(here("contender.mjs"), [contender.product, contender.variant, JSON.stringify(urls)], {
      execArgv: [],
      env,
    })
    await answer(contender)
  }
  // Round 0 warms up. Each round starts with another contender, so that none always follows the same one.
  for (let round = 0; round <= Number(values.rounds); round++)
    for (const name of Object.keys(cases))
      for (const index of contenders.keys()) {
        const contender = contenders[(index + round) % contenders.length]
        contender.child.send(name)
        const value = await answer(contender)
        if (round > 0 && value !== undefined) (contender.samples[name] ??= []).push(value)
      }
} finally {
  for (const { child } of contenders) child?.kill()
  redis?.kill()
  cluster.destroy()
}

const result = (contender, name) => contender.samples[name] && median(contender.samples[name])
printTable(
  ["", ...Object.values(cases)],
  contenders.map((contender) => [contender.name, ...Object.keys(cases).map((name) => result(contender, name))]),
)

const eachStep = ({ group }) => group === "steps"
const anyKind = ({ group }) => group
const comparisons = [
  ["First replay of 10 steps", "replay", eachStep],
  ["Record 10 steps", "record", eachStep],
  ["Records per second", "records", eachStep],
  ["Hits per second", "hits", anyKind],
  ["First replays per second", "replays", anyKind],
  ["One hit", "hit", anyKind],
]
const ours = contenders.filter(({ name }) => name.startsWith("Reprise"))
printTable(
  ["Times as fast", "Against", ...ours.map(({ name }) => name)],
  comparisons.flatMap(([title, name, isRival]) => {
    const speed = (contender) => (name.endsWith("s") ? result(contender, name) : 1 / result(contender, name))
    const [rival] = contenders.filter((peer) => isRival(peer) && result(peer, name)).sort((a, b) => speed(b) - speed(a))
    const ratios = rival ? ours.map((contender) => speed(contender) / speed(rival)) : []
    return rival ? [[title, rival.name, ...ratios]] : []
  }),
)
