// The command in the test's own process, which is given the command's environment, folder and streams meanwhile.
import { Readable } from "node:stream"
import { vi } from "vitest"
import { runCommand } from "../../src/cli/program.ts"
import { useProjectAround } from "../../src/values/project.ts"
import { root } from "../support/tools.ts"

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"]

async function alone(args, { input = "", env, cwd = root } = {}) {
  const output = { stdout: "", stderr: "" }
  const spies = Object.keys(output).map((name) =>
    vi.spyOn(process[name], "write").mockImplementation((text, done) => {
      output[name] += text
      if (typeof done === "function") done()
      return true
    }),
  )
  const stdin = Readable.from([Buffer.from(input)], { objectMode: false })
  spies.push(vi.spyOn(process, "stdin", "get").mockReturnValue(stdin))
  const before = { env: process.env, cwd: process.cwd(), listeners: SIGNALS.flatMap((name) => process.listeners(name)) }
  process.env = { ...process.env, ...env }
  process.chdir(cwd)
  try {
    await runCommand(args)
    return { code: process.exitCode ?? 0, ...output }
  } finally {
    process.exitCode = undefined
    process.env = before.env
    process.chdir(before.cwd)
    useProjectAround(before.cwd)
    for (const spy of spies) spy.mockRestore()
    for (const name of SIGNALS)
      for (const listener of process.listeners(name))
        if (!before.listeners.includes(listener)) process.off(name, listener)
  }
}

let last = Promise.resolve()

/** Commands take turns, since a process has only one of each of those. A job cannot be run in this way. */
export function inProcess(args, options) {
  const result = last.then(() => alone(args, options))
  last = result.catch(() => {})
  return result
}
