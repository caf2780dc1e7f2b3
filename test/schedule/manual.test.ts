// The commands of docs/schedules.md, on the job of the cron guide. .ci/steps/40-cron.sh runs the page's other samples.
import { execFile } from "node:child_process"
import { readFileSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, test } from "vitest"
import { cli } from "../cli/support.ts"
import { project } from "../support/jobs.ts"
import { samples } from "../support/samples.ts"
import { describePostgres } from "../support/stores.ts"
import { root, slow } from "../support/tools.ts"

describePostgres("the manual's report", (store) => {
  test("is backfilled with an email for each day, and retired", slow, async () => {
    const path = project({ "job.ts": samples("guides/cron-report.md", "ts")[0] })
    symlinkSync(join(root, "node_modules"), path("node_modules"))
    const shell = async (script, env) => {
      const args = ["--norc", "-ec", `reprise() { "$0" "$CLI" "$@"; }\n${script}`, process.execPath]
      const options = { cwd: path(), env: { PATH: process.env.PATH, CLI: cli, ...env } }
      return (await promisify(execFile)("bash", args, options)).stdout
    }
    await store.sql("create table demo_orders as select date '2026-03-01' as day, 'tea' as product, 450 as cents")
    const [backfill, retire] = samples("schedules.md", "sh")

    const env = { DATABASE_URL: store.options.databaseUrl }
    expect(await shell(backfill, env)).toContain("Backfill: 3 done")
    expect(readFileSync(path("outbox.txt"), "utf8").match(/\d+ cents/g)).toEqual(["0 cents", "450 cents", "0 cents"])
    expect(await shell(retire, env)).toContain("(1 row)")
  })
})
