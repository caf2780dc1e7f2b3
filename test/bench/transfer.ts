// The time and memory of `reprise export` and `reprise import`, on a large store. Fails if a row goes missing.
//   npm run build && node --import tsx test/bench/transfer.ts [STEPS]
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import { mkdtempSync, rmSync, statSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import postgres from "postgres"
import { startCluster } from "../support/cluster.ts"
import { seed } from "./seed.ts"

const steps = Number(process.argv[2] ?? 1_000_000)
const folder = mkdtempSync(join(tmpdir(), "reprise-bench-"))
const file = join(folder, "export.jsonl")
const reportUsage = `data:text/javascript,process.on("exit", () => console.log(JSON.stringify(process.resourceUsage())))`

function measure(label, url, ...args) {
  const began = performance.now()
  const output = execFileSync(process.execPath, ["--import", reportUsage, "dist/cli.js", ...args, "--json"], {
    env: { ...process.env, REPRISE_DATABASE_URL: url },
    encoding: "utf8",
  })
  const [, answer, usage] = /^(.*)\n(.+?)\n$/s.exec(output)
  const seconds = ((performance.now() - began) / 1000).toFixed(1)
  console.log(`${label}: ${seconds} s, ${Math.round(JSON.parse(usage).maxRSS / 1024)} MB of memory`)
  return JSON.parse(answer)
}

const cluster = await startCluster()
try {
  const sql = postgres(cluster.url, { max: 1 })
  await sql`create database target`.finally(() => sql.end())
  const target = Object.assign(new URL(cluster.url), { pathname: "target" }).href
  await seed(cluster.url, steps)

  const exported = measure("export", cluster.url, "export", file)
  console.log(`${exported.steps} steps, ${Math.round(statSync(file).size / 1e6)} MB`)
  const imported = measure("import", target, "import", file)
  for (const [table, rows] of Object.entries(exported))
    if (table !== "upkeep") assert.equal(imported[table].added, rows)
  const again = measure("import again", target, "import", file)
  assert(Object.values(again).every(({ added }) => added === 0))
} finally {
  cluster.destroy()
  rmSync(folder, { recursive: true })
}
