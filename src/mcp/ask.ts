// Asking a server for its tools: over a connection made for the purpose, or through the caller's own client.
import { InvalidInput } from "../values/errors.ts"
import { SECOND } from "../values/limits.ts"
import { endSession, NOT_FOUND, transportTo } from "./connect.ts"
import { isUrl, type StdioServer, type UrlServer } from "./identity.ts"
import { type Listing, listAll } from "./listing.ts"

/** A connected `Client` of the official SDK, version 1 or 2. */
export interface McpClient {
  listTools(params?: { cursor?: string }): Promise<unknown>
  readonly transport?: object | undefined
}

interface V2Client {
  getProtocolEra(): unknown
  getServerCapabilities(): { tools?: unknown } | undefined
  request(request: { method: "tools/list"; params: { cursor?: string } }): Promise<unknown>
}

/** Some older servers ignore a method that they do not know. After this long without an answer, a server counts as one of those. */
const PROBE_MS = 10 * SECOND

export const listThrough = (client: McpClient): Promise<Listing> =>
  listAll(async (cursor) => {
    const params = cursor === undefined ? {} : { cursor }
    if (!("getProtocolEra" in client)) return client.listTools(params)
    // Version 2's own listTools keeps a cache, and merges pages under the first one's lifetime.
    const v2 = client as unknown as V2Client
    const hasNone = v2.getServerCapabilities() && !v2.getServerCapabilities()?.tools
    return hasNone ? { tools: [] } : v2.request({ method: "tools/list", params })
  })

export async function listOnce(server: StdioServer | UrlServer): Promise<Listing> {
  const { Client } = await import("@modelcontextprotocol/client")
  const mode = isUrl(server) && server.type === "sse" ? "legacy" : "auto"
  const client = new Client(
    { name: "reprise", version: "1" },
    { versionNegotiation: { mode, probe: { timeoutMs: PROBE_MS } } },
  )
  const transport = await transportTo(server)
  try {
    await client.connect(transport)
    return await listThrough(client)
  } catch (error) {
    if (isUrl(server) || (error as { code?: unknown }).code !== "ENOENT") throw error
    throw new InvalidInput("The server's command", `${NOT_FOUND}.`)
  } finally {
    await endSession(transport)
  }
}

type Tapped = { onmessage?: (message: { method?: unknown }, extra: unknown) => void }

const listeners = new WeakMap<object, Map<string, () => void>>()

/** Listens for `list_changed` on the transport, which leaves the client's own handler in place. One listener per `key`. */
export function onListChanged(client: McpClient, key: string, listener: () => void): void {
  const transport = client.transport as Tapped | undefined
  if (!transport) return
  const known = listeners.get(transport)
  const all = (known ?? new Map<string, () => void>()).set(key, listener)
  if (known) return
  listeners.set(transport, all)
  const deliver = transport.onmessage
  transport.onmessage = (message, extra) => {
    if (message.method === "notifications/tools/list_changed") for (const listener of all.values()) listener()
    deliver?.(message, extra)
  }
}
