// Long work: a sign of life on stderr, and a clean stop on Ctrl-C. Work that ends within a second shows nothing.
import { constants } from "node:os"
import { count } from "./format.ts"
import { note } from "./output.ts"

/** A terminal gets one line that is redrawn, and a log a new line now and then. */
export async function withProgress<A>(
  doing: string,
  work: (advance: (done: number, total: number) => void) => Promise<A>,
): Promise<A> {
  const { stderr } = process
  const clear = "\r\x1b[K"
  let rows = ""
  let seconds = 0
  const timer = setInterval(() => {
    const text = `${doing}: ${rows}${++seconds} s`
    if (stderr.isTTY) stderr.write(clear + text)
    else if (seconds % 10 === 0) note(text)
  }, 1000).unref()
  try {
    return await work((done, total) => (rows = `${count(done)} of ${count(total)} rows, `))
  } finally {
    clearInterval(timer)
    if (stderr.isTTY && seconds > 0) stderr.write(clear)
  }
}

/** A first signal lets `work` tidy up, and the process then exits as if killed by it. A second one kills. */
export async function untilSignalled(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const controller = new AbortController()
  const names = ["SIGINT", "SIGTERM"] as const
  const stop = (name: (typeof names)[number]) => controller.abort(name)
  for (const name of names) process.once(name, stop)
  try {
    await work(controller.signal)
  } catch (error) {
    if (!controller.signal.aborted) throw error
    process.exit(128 + constants.signals[controller.signal.reason as (typeof names)[number]])
  } finally {
    for (const name of names) process.off(name, stop)
  }
}
