// Job files in a folder of their own, and the command as cron starts it: no variables, and another working directory.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { onTestFinished } from "vitest"
import { nodeFlags } from "./node.ts"
import { tempFolder } from "./stores.ts"
import { root, until } from "./tools.ts"

export function project(files) {
  const folder = tempFolder()
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), text)
  }
  return (name = "") => join(folder, name)
}

export const linesOf = (file) => (existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [])

/** It leads a process group, so that a test can signal it with all that it has started. */
export function reprise(args, env = {}, cwd = tempFolder()) {
  const child = spawn(process.execPath, [...nodeFlags, join(root, "dist/cli.js"), ...args], {
    cwd,
    env,
    detached: true,
  })
  onTestFinished(() => void child.kill("SIGKILL"))
  const output = { stdout: "", stderr: "" }
  for (const name of Object.keys(output)) child[name].on("data", (chunk) => (output[name] += chunk))
  const exited = once(child, "close").then(([code]) => ({ code, ...output }))
  const says = (text) => until(() => (output.stdout + output.stderr).includes(text))
  return { child, exited, says }
}
