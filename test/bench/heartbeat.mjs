// What the backup heartbeat's thread costs, beside the same program where no thread can start. After a build:
// node --import tsx test/support/with-postgres.ts node test/bench/heartbeat.mjs
import { execFileSync } from "node:child_process"
import { median, printTable } from "./measure.mjs"
import { serverUrl } from "./support.mjs"

const TASKS = 1000
const NO_THREADS = `
  import threads from "node:worker_threads"
  import { syncBuiltinESMExports } from "node:module"
  threads.Worker = undefined
  syncBuiltinESMExports()`

const program = (tasks) => `
  const { withTask } = await import("reprise")
  const task = () => withTask(crypto.randomUUID(), () => {})
  await task()
  const start = performance.now()
  for (let i = 1; i < ${tasks}; i++) await task()
  const each = (performance.now() - start) / ${tasks}
  process.on("exit", () => console.log(JSON.stringify({ each, rss: process.memoryUsage.rss() })))`

function run(source) {
  const start = performance.now()
  const env = { ...process.env, REPRISE_DATABASE_URL: serverUrl() }
  const output = execFileSync(process.execPath, ["--input-type=module", "-e", source], { env })
  return { ...JSON.parse(output), ms: performance.now() - start }
}

/** The two take turns, so that a busy machine slows both. */
function sideBySide(tasks, rounds) {
  const pairs = Array.from({ length: rounds }, () => [run(program(tasks)), run(NO_THREADS + program(tasks))])
  return (figureOf) => [0, 1].map((side) => median(pairs.map((pair) => figureOf(pair[side]))))
}

const [one, many] = [sideBySide(1, 11), sideBySide(TASKS, 5)]
printTable(
  ["Median", "With the thread", "Without"],
  [
    ["A script that records one task, ms", ...one(({ ms }) => ms)],
    ["Each further task, ms", ...many(({ each }) => each)],
    ["Resident memory, MB", ...many(({ rss }) => rss / 1e6)],
  ],
)
