// The first report of docs/schedules.md, typed as the page has it. .ci/steps/40-cron.sh runs the page's other samples.
import { execFile } from "node:child_process"
import { symlinkSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, test } from "vitest"
import { cli } from "../cli/support.ts"
import { project } from "../support/jobs.ts"
import { samples } from "../support/samples.ts"
import { describePostgres } from "../support/stores.ts"
import { root } from "../support/tools.ts"

describePostgres("the manual's report", (store) => {
  test("is recorded, replayed, outdated by an update, backfilled and retired", { timeout: 120_000 }, async () => {
    const path = project({
      "job.ts": samples("schedules.md", "ts")[0],
      ".env": `DATABASE_URL=${store.options.databaseUrl}`,
    })
    symlinkSync(join(root, "node_modules"), path("node_modules"))
    const shell = async (script, env) => {
      const args = ["--norc", "-ec", `reprise() { "$0" "$CLI" "$@"; }\n${script}`, process.execPath]
      const options = { cwd: path(), env: { PATH: process.env.PATH, CLI: cli, ...env } }
      return (await promisify(execFile)("bash", args, options)).stdout
    }
    await store.sql("create table orders as select date '2026-03-02' as day, 'tea' as product, 450 as cents")
    const [first, , backfill, retire] = samples("schedules.md", "sh")

    expect(await shell(first)).toMatch(/tasks: 1 miss.*tasks: 1 hit.*outdated by table orders/s)
    const env = { DATABASE_URL: store.options.databaseUrl }
    expect(await shell(backfill, env)).toMatch(/product: 'tea', sum: '500'.*Backfill: 3 done/s)
    expect(await shell(retire, env)).toContain("(1 row)")
  })
})
