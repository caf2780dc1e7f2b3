// One connection to the server. Every request gets an answer or an error, even if the server dies.
import { randomUUID } from "node:crypto"
import { endSession, reasonOf } from "../connect.ts"
import { isUrl, type StdioServer, type UrlServer } from "../identity.ts"
import {
  CANCELLED,
  type Call,
  type Fields,
  type Id,
  isStateless,
  type Message,
  Refusal,
  type RpcError,
  refusal,
} from "./messages.ts"
import { type Wire, wireTo } from "./transports.ts"

export interface RequestOptions {
  /** Its reason is the client's own `notifications/cancelled`, if it sent one. */
  readonly signal?: AbortSignal | undefined
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** How long a cancelled request is still waited for. */
  readonly lingerMs?: number | undefined
}

export interface Listeners {
  /** A request or a notification from the server. */
  readonly onMessage: (message: Message) => void
  /** The server has answered a cancelled request after the proxy had stopped waiting for it. */
  readonly onLate: () => void
  /** The server had forgotten the session, and a new one has begun. */
  readonly onRenewed: () => void
  readonly onClose: (why: string) => void
  readonly log: (text: string) => void
}

/** These errors mean that no tool has run. "Invalid params" is not among them, since servers also send it for a bad result. */
const beforeAnyTool = new Set([-32700, -32600, -32601, -32020, -32021, -32022, -32042])
const neverSent = new Set(["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"])

const CREDENTIAL = " Give the proxy a valid credential with --header."
const ENDPOINT = " --url must be the server's Streamable HTTP endpoint, which often ends in /mcp."
const advice: Record<number, string> = { 401: CREDENTIAL, 403: CREDENTIAL, 404: ENDPOINT, 405: ENDPOINT }

const statusOf = (error: unknown) => (error as { status?: number }).status ?? 0

/** An HTTP failure as a JSON-RPC error: the server's own, if it sent one. */
function refusalFor(error: unknown): Refusal {
  const [status, reason] = [statusOf(error), reasonOf(error)]
  const didNothing = (status >= 400 && status < 500 && status !== 408 && status !== 499) || neverSent.has(reason)
  try {
    const own = (JSON.parse((error as { data: { text: string } }).data.text) as { error: RpcError }).error
    if (Number.isInteger(own.code) && typeof own.message === "string") return new Refusal(own, didNothing)
  } catch {
    // The answer was no JSON-RPC error.
  }
  return refusal(`the request to the server failed (${reason}).${advice[status] ?? ""}`, didNothing)
}

export class Upstream {
  readonly isHttp: boolean
  private readonly listeners: Listeners
  private readonly wire: Promise<Wire>
  /** Over HTTP each message is a request of its own, so the next waits until a notification has been accepted. */
  private turn: Promise<unknown> = Promise.resolve()
  private readonly waiting = new Map<Id, (answer: Message | Refusal) => void>()
  private readonly abandoned = new Set<Id>()
  private readonly prefix = `reprise-${randomUUID().slice(0, 8)}-`
  private count = 0
  private handshake: Call | undefined
  /** The client's subscriptions and log level, which a new session is told again. */
  private readonly standing = new Map<string, Call>()
  private renewal: { of: string; done: Promise<void> } | undefined
  private ended: string | undefined

  constructor(server: StdioServer | UrlServer, listeners: Listeners) {
    this.isHttp = isUrl(server)
    this.listeners = listeners
    this.wire = this.open(server)
    this.wire.catch((error: unknown) => this.end(`it could not be started: ${reasonOf(error)}`))
  }

  private async open(server: StdioServer | UrlServer): Promise<Wire> {
    const wire = await wireTo(server)
    wire.onmessage = (message) => {
      if (message.method !== undefined || message.id === undefined) return this.listeners.onMessage(message)
      if (this.abandoned.delete(message.id)) this.listeners.onLate()
      this.waiting.get(message.id)?.(message)
    }
    if (!this.isHttp)
      wire.onerror = () => this.listeners.log("warning: the server wrote a line that is no JSON-RPC message.")
    wire.onclose = (why = "the connection was closed") => this.end(why)
    await wire.start()
    return wire
  }

  private end(why: string): void {
    if (this.ended !== undefined) return
    this.ended = why
    for (const settle of this.waiting.values()) settle(refusal(`the server is gone: ${why}.`))
    this.listeners.onClose(why)
  }

  /** A request of the proxy's own. */
  call(method: string, params: Fields): Call {
    return { jsonrpc: "2.0", id: `${this.prefix}${++this.count}`, method, params }
  }

  /** A notification, or an answer to the server's request. */
  pass(message: Message): void {
    this.turn = this.turn.then(async () => (await this.wire).send(message)).catch(() => {})
  }

  /** Resolves to the result, and rejects with a `Refusal`. */
  request(call: Call, { signal, headers, lingerMs = 0 }: RequestOptions = {}): Promise<Fields> {
    if (this.ended !== undefined) return Promise.reject(refusal(`the server is gone: ${this.ended}.`, true))
    if (signal?.aborted) return Promise.reject(refusal("the request was cancelled.", true))
    return new Promise((resolve, reject) => {
      const stream = this.isHttp && isStateless(call) ? new AbortController() : undefined
      let timer: NodeJS.Timeout | undefined
      const settle = (answer: Message | Refusal) => {
        if (this.waiting.get(call.id) === settle) this.waiting.delete(call.id)
        signal?.removeEventListener("abort", cancel)
        clearTimeout(timer)
        if (answer instanceof Refusal) reject(answer)
        else if (answer.error) reject(new Refusal(answer.error, beforeAnyTool.has(answer.error.code)))
        else {
          this.remember(call)
          resolve(answer.result ?? {})
        }
      }
      const fail = (why: Refusal) => (signal?.aborted ? undefined : settle(why))
      const cancel = () => {
        const own = signal?.reason as Message | undefined
        if (stream) stream.abort()
        else this.pass(own?.method ? own : { jsonrpc: "2.0", method: CANCELLED, params: { requestId: call.id } })
        timer = setTimeout(() => {
          if (lingerMs > 0 && !stream) this.abandoned.add(call.id)
          settle(refusal("the request was cancelled."))
        }, lingerMs).unref()
      }
      signal?.addEventListener("abort", cancel)
      this.waiting.set(call.id, settle)
      const onRequestStreamEnd = () => fail(refusal("the server ended its stream without an answer."))
      this.turn
        .then(() => this.send(call, { headers, requestSignal: stream?.signal, onRequestStreamEnd }))
        .catch((error: unknown) => fail(error instanceof Refusal ? error : refusalFor(error)))
    })
  }

  async initialize(call: Call, options?: RequestOptions): Promise<Fields> {
    const result = await this.request(call, options)
    this.handshake = call
    if (typeof result.protocolVersion === "string") (await this.wire).setProtocolVersion?.(result.protocolVersion)
    return result
  }

  private remember(call: Call): void {
    const { method, params } = call
    if (method === "logging/setLevel") this.standing.set(method, call)
    if (method === "resources/subscribe") this.standing.set(String(params?.uri), call)
    if (method === "resources/unsubscribe") this.standing.delete(String(params?.uri))
  }

  /**
   * Whether a request failed because the server no longer knows its session. The protocol's answer for that is 404.
   * Many servers say 400, as they do of any bad request, so a ping shows which they mean.
   */
  private async isForgotten(wire: Wire, session: string, error: unknown): Promise<boolean> {
    if (statusOf(error) !== 400) return statusOf(error) === 404
    const status = await wire.send(this.call("ping", {})).then(() => 200, statusOf)
    return status === 400 || status === 404 || this.renewal?.of === session
  }

  /** If the server has forgotten the session, it did not serve the request. The proxy starts a new session and sends it again. */
  private async send(call: Call, options: Parameters<Wire["send"]>[1]): Promise<void> {
    const wire = await this.wire.catch(() => undefined)
    const session = wire?.sessionId
    try {
      await wire?.send(call, options)
    } catch (error) {
      if (!wire || session === undefined || call.method === "initialize") throw error
      if (!(await this.isForgotten(wire, session, error))) throw error
      if (this.renewal?.of !== session) this.renewal = { of: session, done: this.renew() }
      await this.renewal.done
      await wire.send(call, options)
    }
  }

  private async renew(): Promise<void> {
    try {
      await this.initialize(this.call("initialize", this.handshake?.params ?? {}))
    } catch (error) {
      this.renewal = undefined
      throw error
    }
    this.pass({ jsonrpc: "2.0", method: "notifications/initialized" })
    for (const { method, params = {} } of this.standing.values()) this.pass(this.call(method, params))
    await this.turn
    this.listeners.onRenewed()
  }

  async close(): Promise<void> {
    await this.wire.then(endSession).catch(() => {})
    this.end("the proxy is closing")
  }
}
