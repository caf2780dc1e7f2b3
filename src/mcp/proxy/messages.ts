// JSON-RPC messages as the proxy sees them: it reads a few fields and passes the rest on.

export type Id = string | number

export interface Fields {
  readonly _meta?: Readonly<Record<string, unknown>> | undefined
  readonly [field: string]: unknown
}

export interface RpcError {
  readonly code: number
  readonly message: string
  readonly data?: unknown
}

export interface Message {
  readonly jsonrpc: "2.0"
  readonly id?: Id | undefined
  readonly method?: string | undefined
  readonly params?: Fields | undefined
  readonly result?: Fields | undefined
  readonly error?: RpcError | undefined
}

export interface Call extends Message {
  readonly id: Id
  readonly method: string
}

export const isCall = (message: Message): message is Call => message.method !== undefined && message.id !== undefined

export const VERSION = "io.modelcontextprotocol/protocolVersion"
const CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
export const SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
export const CANCELLED = "notifications/cancelled"
const INTERNAL_ERROR = -32603

/** From revision 2026-07-28 on there is no handshake, and each request names its revision. */
export const isStateless = ({ params }: Message): boolean => params?._meta?.[VERSION] !== undefined

/** What a request that the proxy makes on behalf of `call` must carry. */
export const envelopeOf = (call: Message): Fields =>
  isStateless(call)
    ? { _meta: { [VERSION]: call.params?._meta?.[VERSION], [CAPABILITIES]: call.params?._meta?.[CAPABILITIES] } }
    : {}

/** A request ended in an error, either the server's own or one that the proxy made in its place. */
export class Refusal extends Error {
  override readonly name = "McpError"
  readonly code: number
  readonly error: RpcError
  /** The request is known not to have reached a tool. */
  readonly didNothing: boolean
  /** The proxy made this error, because the server gave no answer. */
  readonly isFromProxy: boolean

  constructor(error: RpcError, didNothing = false, isFromProxy = false) {
    super(error.message)
    this.code = error.code
    this.error = error
    this.didNothing = didNothing
    this.isFromProxy = isFromProxy
  }
}

export const refusal = (message: string, didNothing = false): Refusal =>
  new Refusal({ code: INTERNAL_ERROR, message: `Reprise: ${message}` }, didNothing, true)

/** A failed call as a result, not as an error of the protocol, so that the model is told why. */
export const failure = (why: string): Fields => ({
  content: [{ type: "text", text: `Reprise: ${why}` }],
  isError: true,
})
