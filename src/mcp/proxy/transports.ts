// The SDK's transports on both sides of the proxy, with large integers shielded, and the server's process.
import { once } from "node:events"
import { PassThrough, type Readable, Writable } from "node:stream"
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio"
import spawn from "cross-spawn"
import { SECOND } from "../../values/limits.ts"
import { MESSAGE_BYTES, transportTo } from "../connect.ts"
import { isUrl, type StdioServer, type UrlServer } from "../identity.ts"
import { within } from "../within.ts"
import type { Message } from "./messages.ts"
import { byLines, convertBody, shield, unshield } from "./numbers.ts"

export interface SendOptions {
  readonly requestSignal?: AbortSignal | undefined
  readonly onRequestStreamEnd?: (() => void) | undefined
  readonly headers?: Readonly<Record<string, string>> | undefined
}

/** The SDK's `Transport`, over messages whose unknown fields have a type. */
export interface Wire {
  start(): Promise<void>
  send(message: Message, options?: SendOptions): Promise<void>
  close(): Promise<void>
  onmessage?: ((message: Message) => void) | undefined
  onerror?: ((error: Error) => void) | undefined
  onclose?: ((why?: string) => void) | undefined
  readonly sessionId?: string | undefined
  setProtocolVersion?(version: string): void
}

/** The end of `input` does not close it, so that answers which are under way can still be sent. */
export function linesOver(input: Readable, output: Writable): Wire {
  const incoming = new PassThrough()
  const next = byLines(shield)
  input.setEncoding("utf8").on("data", (piece: string) => incoming.write(next(piece)))
  input.on("end", () => incoming.write(`${next()}\n`))
  const write = (line: string, _: unknown, done: () => void) => void output.write(unshield(line), () => done())
  const outgoing = new Writable({ decodeStrings: false, write }).setMaxListeners(0)
  return new StdioServerTransport(incoming, outgoing, { maxBufferSize: MESSAGE_BYTES }) as Wire
}

/** How long a server has to leave after its input has ended, and again after SIGTERM. Clients give the proxy 2 seconds. */
const GRACE_MS = 0.7 * SECOND

/** The server leads a process group, so that what a launcher such as `npx` has started ends with it. */
async function processOf({ command, args = [], env, cwd }: StdioServer): Promise<Wire> {
  const isGroup = process.platform !== "win32"
  const child = spawn(command, [...args], {
    env,
    cwd,
    detached: isGroup,
    windowsHide: true,
    stdio: ["pipe", "pipe", "inherit"],
  })
  await once(child, "spawn")
  const { pid, stdin, stdout } = child as typeof child & { pid: number; stdin: Writable; stdout: Readable }
  const signal = (name: NodeJS.Signals) => {
    try {
      process.kill(isGroup ? -pid : pid, name)
    } catch {
      // It has gone already.
    }
  }
  const kill = () => signal("SIGKILL")
  process.setMaxListeners(0).once("exit", kill)
  stdin.on("error", () => {})

  const lines = linesOver(stdout, stdin)
  const gone = new Promise<true>((resolve) => child.once("close", () => resolve(true)))
  const stop = async () => {
    stdin.end()
    if (!(await within(GRACE_MS, gone))) signal("SIGTERM")
    if (!(await within(GRACE_MS, gone))) kill()
    process.off("exit", kill)
    stdout.destroy()
  }
  let stopping: Promise<void> | undefined
  const wire: Wire = {
    start: () => lines.start(),
    send: (message) => lines.send(message),
    close: () => (stopping ??= stop()),
  }
  lines.onmessage = (message) => wire.onmessage?.(message)
  lines.onerror = (error) => wire.onerror?.(error)
  lines.onclose = () => void wire.close()
  child.once(
    "exit",
    (code, name) => void wire.close().then(() => wire.onclose?.(`it exited with ${name ?? `code ${code}`}`)),
  )
  return wire
}

const shieldedFetch: typeof fetch = async (url, init) => {
  const response = await fetch(url, typeof init?.body === "string" ? { ...init, body: unshield(init.body) } : init)
  return response.ok ? convertBody(response, shield) : response
}

export async function wireTo(server: StdioServer | UrlServer): Promise<Wire> {
  if (!isUrl(server)) return processOf(server)
  return (await transportTo(server, shieldedFetch)) as Wire
}
