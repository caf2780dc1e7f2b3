// Shows progress on stderr during long work. Work that ends within a second shows nothing.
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
