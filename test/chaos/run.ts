// The chaos run: eight workers on a Postgres server of its own, while faults are dealt out. docs/verification.md has
// the method. Needs the build:  node --import tsx test/chaos/run.ts [--operations N] [--faults N] [--minutes N] [--seed N]
import { fork } from "node:child_process"
import { once } from "node:events"
import { createReadStream, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { parseArgs } from "node:util"
import { build } from "esbuild"
import postgres from "postgres"
import { createEngine } from "reprise"
import { startCluster } from "../support/cluster.ts"
import { startProxy } from "../support/proxy.ts"
import { check } from "./checker.ts"
import { seeded } from "./random.ts"

const WORKERS = 8
/** These are never killed, so that their memory can be followed from start to end. */
const SURVIVORS = 2
const CELLS = 128
const LEASE_MS = 1500
const MAX_HEAP_GROWTH = 1.25

const goal = { operations: 1_000_000, faults: 200, minutes: 30, seed: 1 }
const options = Object.fromEntries(Object.keys(goal).map((name) => [name, { type: "string" }]))
for (const [name, text] of Object.entries(parseArgs({ options }).values)) {
  goal[name] = Number(text)
  if (!(goal[name] > 0)) throw new Error(`--${name} must be a number above 0.`)
}

const now = () => Number(process.hrtime.bigint()) / 1e6
const { below, pick, weighted } = seeded(goal.seed)
const folder = mkdtempSync(join(tmpdir(), "reprise-chaos-"))
for (const name of ["history", "cells"]) mkdirSync(join(folder, name))
for (let cell = 0; cell < CELLS; cell++) writeFileSync(join(folder, "cells", String(cell)), "")

// Plain JavaScript, so that a worker needs no loader, whose memory would count as its own. It lies outside dist/, because
// the default version leaves out Reprise's own files.
const program = fileURLToPath(new URL("worker.built.js", import.meta.url))
const source = fileURLToPath(new URL("worker.ts", import.meta.url))
await build({
  entryPoints: [source],
  outfile: program,
  bundle: true,
  packages: "external",
  platform: "node",
  format: "esm",
})

const cluster = await startCluster()
const slots = []
process.on("SIGINT", () => process.exit(130)).on("SIGTERM", () => process.exit(143))
process.on("exit", () => {
  for (const { child } of slots) child?.kill("SIGKILL")
  cluster.destroy()
  rmSync(program, { force: true })
})

const history = []
const done = { operations: 0, requests: 0 }
const began = now()
let started = 0

function start(slot) {
  const name = `w${started++}`
  const databaseUrl = slot.proxy?.url ?? cluster.url
  const settings = { name, folder, databaseUrl, seed: `${goal.seed}/${name}`, leaseMs: LEASE_MS, cells: CELLS, began }
  const child = fork(program, [JSON.stringify(settings)], { execArgv: ["--expose-gc"] })
  child.on("message", ({ operations, requests }) => {
    done.operations += operations
    done.requests += requests
  })
  const exited = once(child, "exit").then(([code]) => {
    if (code) history.push({ type: "error", name: `${name} crashed` })
  })
  Object.assign(slot, { name, child, exited })
}

/** Runs a fault on a worker that has no other, without holding up the next fault. */
function afflict(candidates, fault) {
  const slot = pick(candidates.filter(({ busy }) => !busy))
  if (slot) slot.busy = fault(slot).finally(() => (slot.busy = undefined))
  return slot !== undefined
}
const proxied = () => slots.filter(({ proxy }) => proxy)

async function restart(mode) {
  cluster.stop(mode)
  await sleep(below(500))
  cluster.start()
  return true
}

const faults = {
  kill: () =>
    afflict(slots.slice(SURVIVORS), async (slot) => {
      slot.child.kill("SIGKILL")
      await slot.exited
      history.push({ type: "killed", worker: slot.name, at: now() })
      start(slot)
    }),
  freeze: () =>
    afflict(slots, async ({ child }) => {
      child.kill("SIGSTOP")
      await sleep(LEASE_MS + below(LEASE_MS))
      child.kill("SIGCONT")
    }),
  cut: () => afflict(proxied(), async ({ proxy }) => proxy.cut()),
  silence: () =>
    afflict(proxied(), async ({ proxy }) => {
      proxy.state = "silent"
      await sleep(500 + below(2 * LEASE_MS))
      // Bytes have vanished from these connections, so none of them may go on.
      proxy.cut()
      proxy.state = "up"
    }),
  terminate: async () => {
    const sql = postgres(cluster.url, { max: 1 })
    await sql`select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'reprise'`
    await sql.end()
    return true
  },
  restart: () => restart("fast"),
  crash: () => restart("immediate"),
}
const kinds = Object.keys(faults)
const weights = { kill: 6, freeze: 5, cut: 3, silence: 2, terminate: 2, restart: 1, crash: 1 }
const anyKind = weighted(Object.entries(weights).map(([kind, weight]) => [weight, kind]))

for (let i = 0; i < WORKERS; i++) slots.push({ proxy: i % 2 ? await startProxy(cluster.url) : undefined })
slots.forEach(start)

// Faults are spread evenly over the operations, and the first ones are one of each kind.
const dealt = Object.fromEntries(kinds.map((kind) => [kind, 0]))
let count = 0
const isShort = () => done.operations < goal.operations || count < goal.faults
while (isShort() && now() - began < goal.minutes * 60_000) {
  await sleep(200)
  if (count >= goal.faults || done.operations < (goal.operations * (count + 1)) / (goal.faults + 1)) continue
  const kind = kinds[count] ?? anyKind()
  if (!(await faults[kind]())) continue
  dealt[kind]++
  if (++count % 10 === 0) console.error(`${count} faults, ${done.operations} operations`)
}

for (const { busy } of slots) await busy
for (const { child } of slots) if (child.connected) child.send("stop")
const ending = Promise.all(slots.map(({ exited }) => exited))
if (!(await Promise.race([ending, sleep(90_000)]))) history.push({ type: "error", name: "a worker hangs" })
const seconds = Math.round((now() - began) / 1000)

for (const name of readdirSync(join(folder, "history")))
  for await (const line of createInterface(createReadStream(join(folder, "history", name))))
    if (line.endsWith("}")) history.push(JSON.parse(line))

// After one more crash, a new client reads every recording back.
await restart("immediate")
const auditor = createEngine({ databaseUrl: cluster.url })
for (const key of new Set(history.flatMap(({ type, key }) => (type === "run" ? [key] : []))))
  history.push({ type: "audit", key, parts: (await auditor.lookup(key))?.steps.map(({ result }) => result) })
await auditor.close()

/** Medians in MB, for each quarter of a survivor's life. The heap is measured after a collection. */
const memory = slots.slice(0, SURVIVORS).map(({ name }) => {
  const samples = history.filter(({ type, worker }) => type === "memory" && worker === name)
  const quarters = (field) =>
    [0, 1, 2, 3].map((quarter) => {
      const part = samples.slice((samples.length * quarter) / 4, (samples.length * (quarter + 1)) / 4)
      const sorted = part.map((sample) => sample[field]).sort((a, b) => a - b)
      return Math.round(sorted[sorted.length >> 1] / 1e5) / 10
    })
  return { heap: quarters("heapUsed"), rss: quarters("rss") }
})

const { violations, exercised, errors } = check(history, { leaseMs: LEASE_MS })
const found = Object.fromEntries(Object.entries(violations).map(([kind, list]) => [kind, list.length]))
console.dir({ seconds, ...done, faults: dealt, exercised, errors, memory, violations: found }, { depth: null })

const problems = [
  ...Object.entries(violations).flatMap(([kind, list]) => list.slice(0, 3).map((v) => `${kind}: ${JSON.stringify(v)}`)),
  ...Object.entries(exercised).flatMap(([kind, n]) => (n > 0 ? [] : [`The run had no ${kind}.`])),
  ...(memory.some(({ heap }) => heap[3] > heap[1] * MAX_HEAP_GROWTH) ? ["A worker's heap grew."] : []),
  ...(isShort() ? [`The goal was not reached in ${goal.minutes} minutes.`] : []),
]
if (problems.length > 0) console.error(`${problems.join("\n")}\nThe history is in ${folder}`)
else rmSync(folder, { recursive: true })
process.exit(problems.length > 0 ? 1 : 0)
