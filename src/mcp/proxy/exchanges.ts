// Serves stateless requests over HTTP. They share one connection to the server, where their ids could collide. So each
// request is sent under a new id and progress token, and the client's own are put back into whatever returns.
import { type MessageClassification, PerRequestHTTPServerTransport } from "@modelcontextprotocol/server"
import { HEADER_MISMATCH } from "./headers.ts"
import { CANCELLED, type Call, type Fields, type Id, type Message, SUBSCRIPTION } from "./messages.ts"
import { Relay } from "./relay.ts"
import type { Setup } from "./setup.ts"

const statuses = new Map([[-32601, 404], ...[HEADER_MISMATCH, -32021, -32022].map((code) => [code, 400] as const)])

interface Exchange {
  readonly call: Call
  readonly transport: PerRequestHTTPServerTransport
  status?: number | undefined
}

const withMeta = (fields: Fields | undefined, name: string, value: unknown): Fields | undefined =>
  fields?._meta?.[name] === undefined ? fields : { ...fields, _meta: { ...fields._meta, [name]: value } }

export class Exchanges {
  private readonly setup: Setup
  private readonly open = new Map<Id, Exchange>()
  private relay: Relay | undefined
  private count = 0

  constructor(setup: Setup) {
    this.setup = setup
  }

  private connect(): Relay {
    const relay: Relay = new Relay(this.setup, {
      isOneClient: false,
      send: (message) => this.deliver(message),
      onClose: () => {
        if (this.relay === relay) this.relay = undefined
      },
    })
    return relay
  }

  /** A log message names no request, so it goes to the one that is running, and to nobody if there are several. */
  private ownerOf({ id, method, params }: Message): Exchange | undefined {
    const named =
      method === undefined ? id : (params?._meta?.[SUBSCRIPTION] ?? params?.progressToken ?? params?.requestId)
    if (named !== undefined) return this.open.get(named as Id)
    const running = [...this.open.values()].filter(({ call }) => call.method !== "subscriptions/listen")
    return running.length === 1 && id === undefined ? running[0] : undefined
  }

  private deliver(message: Message): void {
    const exchange = this.ownerOf(message)
    if (!exchange) return
    const { call, transport } = exchange
    if (message.method === CANCELLED) return void transport.close()
    const params = withMeta(message.params, SUBSCRIPTION, call.id)
    const progressToken = call.params?._meta?.progressToken
    const own =
      message.method === undefined
        ? {
            ...message,
            id: call.id,
            ...(message.result && { result: withMeta(message.result, SUBSCRIPTION, call.id) }),
          }
        : { ...message, params: params?.progressToken === undefined ? params : { ...params, progressToken } }
    exchange.status = statuses.get(message.error?.code ?? 0)
    transport.send(own as never, { relatedRequestId: call.id }).catch(() => {})
  }

  async serve(request: Request, call: Call, classification: MessageClassification): Promise<Response> {
    const relay = (this.relay ??= this.connect())
    const id = `http-${++this.count}`
    const transport = new PerRequestHTTPServerTransport({ classification })
    const exchange: Exchange = { call, transport }
    const headers = Object.fromEntries([...request.headers].filter(([name]) => name.startsWith("mcp-param-")))
    transport.onmessage = () => {
      this.open.set(id, exchange)
      relay.receive({ ...call, id, params: withMeta(call.params, "progressToken", id) }, headers)
    }
    // Closing the stream cancels the request.
    transport.onclose = () => {
      this.open.delete(id)
      relay.cancel({ jsonrpc: "2.0", method: CANCELLED, params: { requestId: id } })
    }
    await transport.start()
    const response = await transport
      .handleMessage(call as never, { request })
      .catch(() => new Response(null, { status: 499 }))
    return exchange.status
      ? new Response(response.body, { status: exchange.status, headers: response.headers })
      : response
  }

  async close(): Promise<void> {
    await this.relay?.close()
  }
}
