// The proxy's Streamable HTTP endpoint: who may use it, and which revision a request speaks.
import { hash, timingSafeEqual } from "node:crypto"
import * as sdk from "@modelcontextprotocol/server"
import { serve } from "srvx"
import { MESSAGE_BYTES } from "../connect.ts"
import { Exchanges } from "./exchanges.ts"
import { mismatch, mismatchError, standardHeaders } from "./headers.ts"
import { parseFromClient } from "./incoming.ts"
import type { Call, Message } from "./messages.ts"
import { convertBody, unshield } from "./numbers.ts"
import { rpcFailure, Sessions } from "./sessions.ts"
import type { Setup } from "./setup.ts"

export interface HttpOptions {
  readonly port: number
  readonly host: string
  /** What clients must send as their bearer token. It never goes to the server. */
  readonly token: string | undefined
}

const PATH = "/mcp"

/** A token is what keeps other hosts out. Without one, only a request that names this machine is served. */
function checkAccess(request: Request, token: string | undefined): Response | undefined {
  const foreign = sdk.originValidationResponse(request, sdk.localhostAllowedOrigins())
  if (foreign || !token) return foreign ?? sdk.hostHeaderValidationResponse(request, sdk.localhostAllowedHostnames())
  const given = /^Bearer +(.*)$/i.exec(request.headers.get("authorization") ?? "")?.[1] ?? ""
  if (timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", token, "buffer"))) return undefined
  const response = rpcFailure(401, { code: -32000, message: "Send the proxy's token as Authorization: Bearer." })
  response.headers.set("www-authenticate", "Bearer")
  return response
}

async function bodyOf(request: Request): Promise<[body: unknown] | Response> {
  if (request.method !== "POST") return [undefined]
  if (!sdk.isJsonContentType(request.headers.get("content-type")))
    return rpcFailure(415, { code: -32000, message: "Content-Type must be application/json." })
  try {
    // A stated length is enforced by the HTTP parser, and reading at once is faster than by stream.
    const isBounded = Number(request.headers.get("content-length") ?? Number.NaN) <= MESSAGE_BYTES
    const read = isBounded ? { text: await request.text() } : await sdk.readRequestBody(request, MESSAGE_BYTES)
    if (!("text" in read))
      return rpcFailure(413, { code: -32000, message: `A message may have up to ${MESSAGE_BYTES} bytes.` })
    const parsed = parseFromClient(read.text)
    return "json" in parsed ? [parsed.json] : rpcFailure(400, parsed.error)
  } catch {
    return rpcFailure(400, { code: sdk.PARSE_ERROR, message: "The body was cut off." })
  }
}

export async function listen(setup: Setup, { port, host, token }: HttpOptions) {
  const sessions = new Sessions(setup)
  const exchanges = new Exchanges(setup)

  async function route(request: Request): Promise<Response> {
    if (![PATH, `${PATH}/`, "/"].includes(new URL(request.url).pathname))
      return rpcFailure(404, { code: -32000, message: `The endpoint is ${PATH}.` })
    const read = checkAccess(request, token) ?? (await bodyOf(request))
    if (!Array.isArray(read)) return read
    const [body] = read
    const headers = Object.fromEntries(request.headers)
    const { "mcp-protocol-version": protocolVersionHeader, "mcp-method": mcpMethodHeader } = headers
    const id = (body as Message | null | undefined)?.id
    const found = sdk.classifyInboundRequest({
      httpMethod: request.method,
      body,
      ...(protocolVersionHeader && { protocolVersionHeader }),
      ...(mcpMethodHeader && { mcpMethodHeader }),
    })
    if (found.kind === "legacy") return sessions.serve(request, body)
    if (found.kind === "reject") {
      const { httpStatus, code, message, data } = found
      return rpcFailure(httpStatus, { code, message, ...(data !== undefined && { data }) }, id)
    }
    // A stateless client cancels by closing its stream, and has nothing else to announce.
    if (found.messageKind === "notification") return new Response(null, { status: 202 })
    const wrong = protocolVersionHeader ? mismatch(standardHeaders(body as Call), headers) : "mcp-protocol-version"
    return wrong
      ? rpcFailure(400, mismatchError(wrong), id)
      : exchanges.serve(request, body as Call, found.classification)
  }

  const fetch = async (request: Request) => convertBody(await route(request), unshield)
  const server = await serve({ fetch, port, hostname: host, silent: true, gracefulShutdown: false }).ready()
  return {
    url: new URL(PATH, server.url).href,
    close: async () => {
      await Promise.all([sessions.close(), exchanges.close()])
      await server.close(true)
    },
  }
}
