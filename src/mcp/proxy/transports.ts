// The transports on both sides of the proxy, with exact numbers shielded, and the server's process.
import { once } from "node:events"
import type { Readable, Writable } from "node:stream"
import { PARSE_ERROR } from "@modelcontextprotocol/server"
import spawn from "cross-spawn"
import { SECOND } from "../../values/limits.ts"
import { LineSplitter } from "../../values/lines.ts"
import { MESSAGE_BYTES, transportTo } from "../connect.ts"
import { isUrl, type StdioServer, type UrlServer } from "../identity.ts"
import { within } from "../within.ts"
import { messageIn, parseFromClient, parseJson } from "./incoming.ts"
import type { Message } from "./messages.ts"
import { convertBody, shieldLines, unshield } from "./numbers.ts"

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

/** One message a line. The end of `input` does not close it, so that answers which are under way can still be sent. */
export function linesOver(input: Readable, output: Writable, peer: "client" | "server"): Wire {
  const write = (message: object) =>
    new Promise<void>((resolve) => output.write(`${unshield(JSON.stringify(message))}\n`, () => resolve()))

  function receive(line: string): void {
    if (line.trim() === "") return
    const incoming = messageIn(peer === "client" ? parseFromClient(line) : parseJson(line))
    if ("message" in incoming) return wire.onmessage?.(incoming.message)
    // Servers often print their logs here, and would not expect an answer to those.
    if (peer === "client" || incoming.id !== null) void write({ jsonrpc: "2.0", ...incoming })
    if (peer === "client" || incoming.error.code !== PARSE_ERROR) wire.onerror?.(new Error(incoming.error.message))
  }

  const lines = new LineSplitter()
  function read(piece: string): void {
    lines.push(piece).forEach(receive)
    if (lines.partial.length > MESSAGE_BYTES) void wire.close()
  }

  const wire: Wire = {
    start: async () => {
      input.setEncoding("utf8").on("data", read)
      input.once("end", () => read("\n"))
    },
    send: write,
    close: async () => {
      input.off("data", read)
      lines.partial = ""
      wire.onclose?.()
    },
  }
  return wire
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

  const lines = linesOver(stdout, stdin, "server")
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
  return response.ok ? convertBody(response, shieldLines) : response
}

export async function wireTo(server: StdioServer | UrlServer): Promise<Wire> {
  if (!isUrl(server)) return processOf(server)
  return (await transportTo(server, shieldedFetch)) as Wire
}
