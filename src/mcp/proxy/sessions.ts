// Sessions over HTTP, for revisions that have them. Each has a server of its own, as it would have on stdio.
import { randomUUID } from "node:crypto"
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server"
import { MINUTE } from "../../values/limits.ts"
import { CANCELLED, type Id, isCall, type Message } from "./messages.ts"
import { Relay } from "./relay.ts"
import type { Setup } from "./setup.ts"

const MOST_SESSIONS = 100
/** Many clients leave without ending their session. One that has an open stream or request is never idle. */
const IDLE_MS = 30 * MINUTE
/** Of the server's messages that wait for a stream to go on. */
const MOST_QUEUED = 1000

class Session {
  readonly transport: WebStandardStreamableHTTPServerTransport
  usedAt = performance.now()
  private relay: Relay | undefined
  /** The client's open requests, with their progress tokens. */
  private readonly open = new Map<Id, unknown>()
  private streams = 0
  private queued: Message[] = []

  constructor(setup: Setup, all: Map<string, Session>) {
    this.transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => {
        all.set(id, this)
        this.relay = new Relay(setup, {
          isOneClient: true,
          send: (message) => this.send(message),
          onClose: () => void this.transport.close(),
        })
      },
    })
    this.transport.onmessage = (message) => this.receive(message)
    this.transport.onclose = () => void this.relay?.close().then(() => all.delete(this.transport.sessionId ?? ""))
  }

  get isBusy(): boolean {
    return this.streams > 0 || this.open.size > 0
  }

  private receive(message: Message): void {
    if (isCall(message)) this.open.set(message.id, message.params?._meta?.progressToken)
    const cancelled = message.method === CANCELLED ? (message.params?.requestId as Id) : undefined
    if (cancelled !== undefined && this.open.delete(cancelled)) this.transport.closeSSEStream(cancelled)
    this.relay?.receive(message)
    this.flush()
  }

  /** A server on stdio does not say which request a message belongs to, and the client may have no other stream. */
  private send(message: Message): void {
    this.usedAt = performance.now()
    const token = message.params?.progressToken
    const open = [...this.open]
    const byToken = token === undefined ? undefined : open.find(([, own]) => own === token)
    const related = (byToken ?? (this.streams > 0 && message.id !== undefined ? undefined : open.at(-1)))?.[0]
    if (message.method === undefined) this.open.delete(message.id ?? "")
    else if (related === undefined && this.streams === 0)
      return void (this.queued = [...this.queued, message].slice(-MOST_QUEUED))
    this.transport.send(message as never, related === undefined ? {} : { relatedRequestId: related }).catch(() => {})
  }

  private flush(): void {
    if (this.isBusy) for (const message of this.queued.splice(0)) this.send(message)
  }

  async serve(request: Request, parsedBody: unknown): Promise<Response> {
    this.usedAt = performance.now()
    const response = await this.transport.handleRequest(request, { parsedBody })
    if (request.method === "GET" && response.ok && !request.signal.aborted) {
      this.streams++
      request.signal.addEventListener("abort", () => {
        this.streams--
        this.usedAt = performance.now()
      })
      this.flush()
    }
    return response
  }

  async close(): Promise<void> {
    await this.relay?.close()
    await this.transport.close()
  }
}

export const rpcFailure = (status: number, error: { code: number; message: string }, id: unknown = null): Response =>
  Response.json({ jsonrpc: "2.0", id, error }, { status })

export class Sessions {
  private readonly setup: Setup
  private readonly all = new Map<string, Session>()

  constructor(setup: Setup) {
    this.setup = setup
    setInterval(() => {
      for (const session of this.idle()) if (performance.now() - session.usedAt > IDLE_MS) void session.close()
    }, MINUTE).unref()
  }

  /** Longest idle first. */
  private idle(): Session[] {
    return [...this.all.values()].filter((session) => !session.isBusy).sort((a, b) => a.usedAt - b.usedAt)
  }

  async serve(request: Request, body: unknown): Promise<Response> {
    const id = request.headers.get("mcp-session-id")
    if (id !== null)
      return this.all.get(id)?.serve(request, body) ?? rpcFailure(404, { code: -32001, message: "Session not found" })
    if (this.all.size >= MOST_SESSIONS && (body as Message | undefined)?.method === "initialize") {
      const [oldest] = this.idle()
      if (!oldest) return rpcFailure(503, { code: -32000, message: `All ${MOST_SESSIONS} sessions are in use.` })
      this.all.delete(oldest.transport.sessionId ?? "")
      void oldest.close()
    }
    return new Session(this.setup, this.all).serve(request, body)
  }

  async close(): Promise<void> {
    await Promise.all([...this.all.values()].map((session) => session.close()))
  }
}
