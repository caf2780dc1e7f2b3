// How long calls take through reprise/client, with the server in a process of its own.
// Usage, after a build: node --import tsx test/support/with-postgres.ts node --import tsx test/bench/http.ts
import { spawn } from "node:child_process"
import { once } from "node:events"
import { createClient } from "reprise/client"
import { latency, payload, printTable } from "./measure.mjs"

const databaseUrl = process.env.REPRISE_TEST_DATABASE_URL
const token = "benchmark"
const server = spawn(process.execPath, ["dist/cli.js", "serve", "--port", "0"], {
  env: { ...process.env, REPRISE_DATABASE_URL: databaseUrl, REPRISE_TOKEN: token },
  stdio: ["ignore", "pipe", "inherit"],
})
process.on("exit", () => server.kill())
const url = String(await once(server.stdout, "data"))
  .trim()
  .split(" ")
  .at(-1)

const { tool, withTask } = createClient({ url, token })
const result = payload(1000)
const read = tool({ name: "read", kind: "read", reads: (id) => [`rows/${id}`] }, () => result)
const job = (key) =>
  withTask(key, async () => {
    for (let i = 0; i < 10; i++) await read(`${key}/${i}`)
  })
let recorded = 0
const calls = {
  "One hit": () => read("one"),
  "Replay 10 steps": () => job("same"),
  "Record 10 steps": () => job(`new-${recorded++}`),
}
const rows = []
for (const [name, call] of Object.entries(calls)) {
  await latency(call, 1000)
  rows.push([name, await latency(call, 3000)])
}
printTable(["Through reprise/client, 1 KB results", "Median ms"], rows)
process.exit()
