// Small and large jobs through each interface, in median milliseconds. After a build:
//   node --import tsx test/bench/interfaces.ts [Promise Effect HTTP Embedded Delayed]
import { spawn } from "node:child_process"
import { once } from "node:events"
import { connect, createServer } from "node:net"
import { join } from "node:path"
import { Effect, ManagedRuntime } from "effect"
import { createEngine } from "reprise"
import { createClient } from "reprise/client"
import * as Fx from "reprise/effect"
import { startCluster } from "../support/cluster.ts"
import { latency, payload, printTable } from "./measure.mjs"

const results = Object.fromEntries([100, 1e3, 1e5, 1e7].map((bytes) => [bytes, payload(bytes)]))
let ran = 0
const work = (_key, _n, bytes) => (ran++, results[bytes])
const readOptions = { name: "read", kind: "read", ttl: "1 hour", reads: (key, n) => [`items/${key}/${n}`] }
const writeOptions = { name: "write", kind: "write", once: false, writes: (key, n) => [`items/${key}/${n}`] }

function throughPromises(api, close = api.close) {
  const read = api.tool(readOptions, work)
  const job = (key, steps, bytes) =>
    api.withTask(key, async () => {
      for (let n = 0; n < steps; n++) await read(key, n, bytes)
    })
  return { read, job, write: api.tool(writeOptions, () => {}), close }
}

/** Holds every answer back for a millisecond, as a network would. */
async function delayed(port) {
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true })
    client.on("error", () => {}).pipe(upstream)
    upstream.on("error", () => {}).on("data", (chunk) => setTimeout(() => client.write(chunk), 1))
    upstream.on("close", () => client.destroy())
  })
  await once(server.listen(0, "127.0.0.1").unref(), "listening")
  return server.address().port
}

const cluster = await startCluster()
const interfaces = {
  Promise: (namespace) => throughPromises(createEngine({ databaseUrl: cluster.url, namespace })),
  Effect(namespace) {
    const runtime = ManagedRuntime.make(Fx.Reprise.layer({ databaseUrl: cluster.url, namespace }))
    const read = Fx.tool(readOptions, (key, n, bytes) => Effect.sync(() => work(key, n, bytes)))
    const write = Fx.tool(writeOptions, () => Effect.void)
    const job = (key, steps, bytes) =>
      Effect.gen(function* () {
        for (let n = 0; n < steps; n++) yield* read(key, n, bytes)
      }).pipe(Fx.withTask(key))
    const run =
      (make) =>
      (...args) =>
        runtime.runPromise(make(...args))
    return { read: run(read), write: run(write), job: run(job), close: () => runtime.dispose() }
  },
  async HTTP() {
    const env = { ...process.env, REPRISE_DATABASE_URL: cluster.url, REPRISE_TOKEN: "benchmark" }
    const server = spawn(process.execPath, ["dist/cli.js", "serve", "--port", "0"], {
      env,
      stdio: ["ignore", "pipe", "inherit"],
    })
    process.on("exit", () => server.kill())
    const [url] = /http:\S+/.exec(String(await once(server.stdout, "data")))
    return throughPromises(createClient({ url, token: "benchmark" }), () => (server.kill(), once(server, "exit")))
  },
  Embedded: () => throughPromises(createEngine({ dataDir: join(cluster.home, "embedded") })),
  Delayed: async (namespace) =>
    throughPromises(
      createEngine({ databaseUrl: cluster.url.replace(cluster.port, await delayed(cluster.port)), namespace }),
    ),
}

async function counted(toolsPerCall, call, least) {
  let calls = 0
  const before = ran
  const ms = await latency(() => (calls++, call()), 700, least)
  if (ran - before !== calls * toolsPerCall) throw new Error(`${ran - before} tools ran in ${calls} calls.`)
  return ms
}

async function measure({ read, job, write }) {
  const row = {}
  let next = 0
  // Long enough that the first interface does not pay for compiling the engine.
  for (let n = 0; n < 1500; n++) await job(`warm-${n % 300}`, 10, 1e3).then(() => read("one", 0, 1e3))
  row["Hit, 1 KB"] = await counted(0, () => read("one", 0, 1e3))
  const shapes = [
    [1, 100, "100 B"],
    [10, 1e3, "1 KB"],
    [100, 1e3, "1 KB"],
    [10_000, 1e3, "1 KB"],
    [1, 1e5, "100 KB"],
    [1, 1e7, "10 MB"],
  ]
  for (const [steps, bytes, size] of shapes) {
    const shape = `${steps.toLocaleString("en-US")} × ${size}`
    row[`Record ${shape}`] = await counted(steps, () => job(`job-${++next}`, steps, bytes), steps > 100 ? 1 : 3)
    row[`Replay ${shape}`] = await counted(0, () => job(`job-${next}`, steps, bytes))
  }
  await job("mixed", 10, 1e3)
  row["Write, then a 10-step run that it reaches"] = await counted(1, () =>
    write("mixed", next++ % 10).then(() => job("mixed", 10, 1e3)),
  )
  return row
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(interfaces)
const columns = []
try {
  for (const name of names) {
    const api = await interfaces[name](name)
    columns.push(await measure(api))
    await api.close()
  }
} finally {
  cluster.destroy()
}
printTable(
  ["Median ms", ...names],
  Object.keys(columns[0]).map((title) => [title, ...columns.map((column) => column[title])]),
)
