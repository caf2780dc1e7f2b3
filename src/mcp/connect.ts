// Reaching a described server with the official SDK, which is loaded only when a server has to be asked.
import type { Transport } from "@modelcontextprotocol/client"
import { SECOND } from "../values/limits.ts"
import { messageOf } from "../values/thrown.ts"
import { isUrl, parseUrl, type StdioServer, type UrlServer } from "./identity.ts"
import { within } from "./within.ts"

/** The largest message in either direction. */
export const MESSAGE_BYTES = 256 * 1024 * 1024

export async function transportTo(server: StdioServer | UrlServer, fetch = globalThis.fetch): Promise<Transport> {
  if (isUrl(server)) {
    const sdk = await import("@modelcontextprotocol/client")
    const kind = server.type === "sse" ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport
    return new kind(parseUrl(server.url), { fetch, requestInit: { headers: { ...server.headers } } }) as Transport
  }
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio")
  const { command, args = [], env, cwd = "." } = server
  return new StdioClientTransport({
    command,
    args: [...args],
    env: { ...env } as Record<string, string>,
    cwd,
    maxBufferSize: MESSAGE_BYTES,
  })
}

/** The command is not quoted: if it is a whole command line, it may hold a credential. */
export const NOT_FOUND =
  "was not found, or its cwd does not exist. Give the program alone, by its path or on PATH, and the rest in args"

/** Why a server could not be reached. An HTTP error's own message quotes the answer, which may echo a credential. */
export function reasonOf(error: unknown): string {
  const { status, code, cause } = error as { status?: unknown; code?: unknown; cause?: { code?: unknown } }
  if (code === "ENOENT") return `its command ${NOT_FOUND}`
  if (typeof status === "number") return `it answered with HTTP ${status}`
  return typeof cause?.code === "string" ? cause.code : messageOf(error)
}

/** An HTTP server keeps a session until it is told. */
export async function endSession(transport: { close(): Promise<void>; terminateSession?(): Promise<void> }) {
  if (transport.terminateSession) await within(SECOND, transport.terminateSession()).catch(() => {})
  await transport.close()
}
