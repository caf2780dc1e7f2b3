import { spawn } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { onTestFinished } from "vitest"
import { isAlwaysProcess, nodeFlags } from "../support/node.ts"
import { root } from "../support/tools.ts"
import { inProcess } from "./in-process.ts"

export const cli = join(root, "dist/cli.js")

/** Starts the built command. `input` is its standard input, which stays open if it is null. */
export function start(args, { input = "", env, cwd = root, node = [] } = {}) {
  const child = spawn(process.execPath, [...nodeFlags, ...node, cli, ...args], { cwd, env: { ...process.env, ...env } })
  onTestFinished(() => void child.kill("SIGKILL"))
  child.stdin.on("error", () => {})
  if (input !== null) child.stdin.end(input)
  const output = { stdout: "", stderr: "" }
  for (const name of Object.keys(output)) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text))
  return { child, exited: once(child, "close").then(([code]) => ({ code, ...output })) }
}

/** Runs a command to its end, and gives its exit code and output. To run a job or send a signal, use `start`. */
export const reprise = isAlwaysProcess ? (args, options) => start(args, options).exited : inProcess

/** The command on a suite's store. `run`, `text` and `json` are in the test's namespace; the last two must succeed. */
export function commandOn(store) {
  const whole = (args, options) => reprise(args, { env: store.env, ...options })
  const run = (...args) => whole([...args, "--namespace", store.namespace])
  const text = async (...args) => {
    const { code, stdout, stderr } = await run(...args)
    if (code !== 0) throw new Error(`Exit code ${code}: ${stderr}`)
    return stdout
  }
  return { whole, run, text, json: async (...args) => JSON.parse(await text(...args, "--json")) }
}
