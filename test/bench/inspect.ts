// How long inspection takes on a large store. Fails if a median is over a second.
//   npm run build && node --import tsx test/bench/inspect.ts [--steps 1000000] [--rounds 5] [--keep FOLDER]
// With --keep, the first run leaves its database in that folder, and later runs use it without seeding again.
// Its recordings expire after 12 hours. Delete the folder then, or when a table has changed.
import assert from "node:assert/strict"
import { execFileSync, spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { existsSync, readFileSync, symlinkSync } from "node:fs"
import { cpus, loadavg } from "node:os"
import { resolve } from "node:path"
import { fileURLToPath } from "node:url"
import { parseArgs } from "node:util"
import postgres from "postgres"
import { freePort, startCluster } from "../support/cluster.ts"
import { latency, printTable } from "./measure.mjs"
import { keyOf, STALE_EVERY, seed } from "./seed.ts"

const TARGET_MS = 1000
const { values } = parseArgs({
  options: {
    steps: { type: "string", default: "1000000" },
    rounds: { type: "string", default: "5" },
    keep: { type: "string" },
  },
})
const cli = fileURLToPath(new URL("../../dist/cli.js", import.meta.url))
const stale = keyOf(STALE_EVERY)
const hasItems = (count) => (page) => page.items.length === count

/** What is asked: as a command, as the inspector's request, and what a right answer looks like. */
const cases = (tasks) => [
  ["list", ["list"], "trajectories", hasItems(50)],
  ["list, one match", ["list", keyOf(tasks - 1)], `trajectories?search=${keyOf(tasks - 1)}`, hasItems(1)],
  ["list, stale", ["list", "--status", "stale"], "trajectories?status=stale", hasItems(50)],
  ["list, expired (none)", ["list", "--status", "expired"], "trajectories?status=expired", hasItems(0)],
  [
    "list, all stale",
    ["list", "--status", "stale", "--limit", "10000"],
    "trajectories?status=stale&limit=10000",
    hasItems(Math.min(10_000, Math.floor((tasks - 1) / STALE_EVERY))),
  ],
  ["show", ["show", stale], `trajectory?key=${stale}`, ({ steps }) => steps.length === 10],
  ["why", ["why", stale], `trajectory/why?key=${stale}`, ({ steps }) => steps[0].cause.source === "refund"],
  ["diff", ["diff", keyOf(1)], `trajectory/diff?key=${keyOf(1)}`, ({ counts }) => counts.changed === 9],
  ["stats", ["stats"], "stats", ({ toolCount }) => toolCount > 100],
  ["stats, 3 days", ["stats", "--since", "3d"], "stats?since=3d", ({ series }) => series.length === 73],
  ["stats, 30 days", ["stats", "--since", "30d"], "stats?since=30d", ({ series }) => series.length === 31],
  ["runs", ["runs"], "runs", hasItems(50)],
  ["runs, no match", ["runs", "nothing"], "runs?search=nothing", hasItems(0)],
  ["receipts", undefined, "receipts", hasItems(50)],
  ["writes in doubt", undefined, "receipts?state=doubt", ({ items }) => items[0].state === "doubt"],
  ["invalidations", undefined, "invalidations", hasItems(50)],
]

const kept = values.keep && resolve(values.keep)
const isSeeded = kept && existsSync(kept)
const cluster = await startCluster({ init: isSeeded ? ({ data }) => symlinkSync(kept, data) : undefined })
let server
try {
  if (!isSeeded) {
    await seed(cluster.url, Number(values.steps))
    cluster.run("psql", cluster.url, "-c", "vacuum")
    cluster.stop("fast")
    if (kept) execFileSync("cp", ["-a", cluster.data, kept])
    cluster.start()
  }
  const script = execFileSync(process.execPath, [cli, "migrate", "--print"], { encoding: "utf8" })
  // A kept database gets today's routines. They end the script, and storage.sql is the first of them.
  const start = script.indexOf(readFileSync(new URL("../../migrations/routines/storage.sql", import.meta.url), "utf8"))
  const sql = postgres(cluster.url, { max: 1, onnotice() {} })
  const old = await sql`select oid::regprocedure::text from pg_proc where pronamespace = 'reprise'::regnamespace`
  await sql.unsafe(`drop routine ${old.map(({ oid }) => oid).join()} cascade`)
  await sql.unsafe(script.slice(start, script.lastIndexOf("$migration$")))
  const [{ tasks }] = await sql`select count(*)::int as tasks from reprise._trajectories`
  const countStale = async () =>
    (await sql`select count(*)::int from reprise.trajectories where status = 'stale'`)[0].count
  const env = { ...process.env, REPRISE_DATABASE_URL: cluster.url, REPRISE_TOKEN: randomUUID() }
  const port = await freePort()
  server = spawn(process.execPath, [cli, "serve", "--port", String(port)], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  })
  await once(server.stdout, "data")

  const command = (args) =>
    JSON.parse(execFileSync(process.execPath, [cli, ...args, "--json"], { env, maxBuffer: 1e9 }))
  const headers = { authorization: `Bearer ${env.REPRISE_TOKEN}`, connection: "close" }
  const request = async (path) => (await fetch(`http://127.0.0.1:${port}/v1/${path}`, { headers })).json()
  const time = (name, ask, isRight) => latency(async () => assert(isRight(await ask()), name), 0, Number(values.rounds))

  const rows = []
  for (const [name, args, path, isRight] of cases(tasks))
    rows.push([
      name,
      args && (await time(name, () => command(args), isRight)),
      await time(name, () => request(path), isRight),
    ])
  const isAllStale = (count) => count === Math.floor((tasks - 1) / STALE_EVERY)
  rows.push(["count stale, in the SQL view", undefined, await time("view", countStale, isAllStale)])
  await sql.end()
  console.log(`${tasks} recordings, Node ${process.version}, ${cpus().length} cores, load ${loadavg()[0].toFixed(1)}`)
  printTable(["Median ms", "Command, from start to exit", "Request"], rows)
  const slow = rows.filter(([, ...times]) => times.some((ms) => ms > TARGET_MS)).map(([name]) => name)
  assert.deepEqual(slow, [], `Over ${TARGET_MS} ms.`)
} finally {
  server?.kill()
  cluster.stop("fast")
  cluster.destroy()
}
