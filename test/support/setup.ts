// Once per run: the build that child processes import, a Postgres server, and a store of each kind for tests to copy.

import { execFile, execFileSync } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { findBinaries, startCluster } from "./cluster.ts"
import { createDatabase } from "./database.ts"
import { nodeFlags } from "./node.ts"

/** Makes the store that these variables name. */
function firstUse(store) {
  const args = [...nodeFlags, "--input-type=module", "-e", `import { lookup } from "reprise"; await lookup("none")`]
  return promisify(execFile)(process.execPath, args, { env: { ...process.env, ...store } })
}

export default async function setup() {
  const { env } = process
  // A developer's own store must never be written to.
  for (const name of ["DATABASE_URL", "REPRISE_DATABASE_URL", "REPRISE_DATA_DIR"]) delete env[name]
  // No test needs them, and each new process would take longer to read these certificates than to start.
  delete env.NODE_EXTRA_CA_CERTS
  execFileSync(process.execPath, ["scripts/build.mjs"], { stdio: "inherit" })
  env.REPRISE_TEST_HOME = mkdtempSync(join(tmpdir(), "reprise-test-"))

  const cluster =
    !env.REPRISE_TEST_DATABASE_URL && findBinaries() ? await startCluster({ settings: { fsync: "off" } }) : undefined
  if (cluster) env.REPRISE_TEST_DATABASE_URL = cluster.url
  if (!env.REPRISE_TEST_DATABASE_URL) {
    const message =
      "No Postgres binaries and no REPRISE_TEST_DATABASE_URL: every test that needs a real server is skipped."
    if (env.REPRISE_TEST_SKIP_NOTHING) throw new Error(message)
    console.warn(`\n${message} The rest run on the embedded store.\n`)
  }

  const database = env.REPRISE_TEST_DATABASE_URL && (await createDatabase(env.REPRISE_TEST_DATABASE_URL))
  if (database) env.REPRISE_TEST_TEMPLATE = database.name
  await Promise.all([
    database && firstUse({ REPRISE_DATABASE_URL: database.url }),
    env.REPRISE_TEST_STORE !== "postgres" && firstUse({ REPRISE_DATA_DIR: join(env.REPRISE_TEST_HOME, "template") }),
  ])

  return async () => {
    if (cluster) cluster.destroy()
    else if (database) await database.drop()
    rmSync(env.REPRISE_TEST_HOME, { recursive: true, force: true })
  }
}
