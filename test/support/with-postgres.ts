// Runs a command with REPRISE_TEST_DATABASE_URL set to a throwaway server that has default durability.
import { spawnSync } from "node:child_process"
import { startCluster } from "./cluster.ts"

const [command, ...args] = process.argv.slice(2)
const cluster = await startCluster()
// An interrupt ends the command, and the server is then still cleaned up.
process.on("SIGINT", () => {})
const { status } = spawnSync(command, args, {
  stdio: "inherit",
  env: { ...process.env, REPRISE_TEST_DATABASE_URL: cluster.url },
})
cluster.destroy()
process.exitCode = status ?? 1
