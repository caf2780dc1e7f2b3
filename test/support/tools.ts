// Small parts that script a race, count what ran, and start real processes.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { fileURLToPath } from "node:url"
import { onTestFinished, test, vi } from "vitest"
import { nodeFlags } from "./node.ts"

export const root = fileURLToPath(new URL("../..", import.meta.url))

/** The options of a test that `npm run test:slow` runs, and `npm test` leaves out. CONTRIBUTING.md says which belong there. */
export const slow = { tags: ["slow"] }

/** As `test.each`, for cases that are costly. Those after the first `count` are slow. */
export const quickFirst = (count, cases) => (name, check) => {
  test.each(cases.slice(0, count))(name, check)
  test.each(cases.slice(count))(name, slow, check)
}

/** Polls until `check` gives something truthy, and resolves with that. */
export const until = (check) => vi.waitUntil(check, { timeout: 40_000, interval: 10 })

/** Polls until `check` no longer throws, and resolves with its value. */
export const eventually = (check) => vi.waitFor(check, { timeout: 40_000, interval: 10 })

export function latch() {
  let open
  const opened = new Promise((resolve) => (open = resolve))
  return { open, opened }
}

/** Holds up whoever calls `wait` first, until `resume`. Later callers pass. */
export function pause() {
  const reached = latch()
  const resumed = latch()
  let isUsed = false
  const wait = async () => {
    if (isUsed) return
    isUsed = true
    reached.open()
    await resumed.opened
  }
  return { wait, reached: reached.opened, resume: resumed.open }
}

/** A table of values behind a read and a write tool. `ran` lists every live call. */
export function world(engine, data = {}, ran = []) {
  const get = engine.tool({ name: "get", kind: "read", reads: (path) => [path] }, async (path) => {
    ran.push(`get ${path}`)
    return data[path]
  })
  const set = engine.tool(
    { name: "set", kind: "write", once: false, writes: (path) => [path] },
    async (path, value) => {
      ran.push(`set ${path}`)
      data[path] = value
    },
  )
  return { data, ran, get, set }
}

export const sources = (task) => task.steps.map((step) => step.source)

/** Runs a module in a process of its own, in which `reprise` is the build. It is killed when the test ends. */
export function startScript(source, env = {}) {
  const child = spawn(process.execPath, [...nodeFlags, "--input-type=module", "-e", source], {
    cwd: root,
    env: { ...process.env, ...env },
  })
  onTestFinished(() => void child.kill("SIGKILL"))
  let stdout = ""
  let stderr = ""
  child.stdout.on("data", (chunk) => (stdout += chunk))
  child.stderr.on("data", (chunk) => (stderr += chunk))
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
  const exited = once(child, "close").then(([code]) => ({ code, stdout, stderr }))
  const nextLine = async () => {
    const { value, done } = await lines.next()
    if (done) throw new Error(`The process ended early: ${(await exited).stderr}`)
    return value
  }
  return { child, exited, nextLine, printed: () => stdout }
}

/** The output of a module that must exit by itself, cleanly. */
export async function runScript(source, env) {
  const { code, stdout, stderr } = await startScript(source, env).exited
  if (code !== 0) throw new Error(`Exit code ${code}: ${stderr}`)
  return stdout.trim()
}
