// A request's body: read up to the limit, and parsed only if it says that it is JSON.
import type { IncomingMessage } from "node:http"
import { finished } from "node:stream/promises"
import * as Result from "effect/Result"
import type { ServerRequest } from "srvx"
import { InvalidInput } from "../values/errors.ts"
import { SECOND } from "../values/limits.ts"
import { messageOf } from "../values/thrown.ts"
import { fromJson } from "./json.ts"
import { httpLimits } from "./limits.ts"
import { Refusal } from "./problem.ts"

const tooLarge = (maxBytes: number) => new Refusal("BodyTooLarge", `The body is larger than ${maxBytes} bytes.`)

/** The server is started with the limit. A stream around the body would cost more than a hit does. */
export async function readBody(request: ServerRequest): Promise<ArrayBuffer> {
  if (request.method !== "POST") return new ArrayBuffer(0)
  const body = await request.arrayBuffer().catch(async (error: unknown) => {
    if ((error as NodeJS.ErrnoException).code !== "ERR_BODY_TOO_LARGE")
      throw new InvalidInput("The body", "was cut off.")
    // Many clients read no answer until they have sent everything, and would see only a broken connection.
    const rest = request.runtime?.node?.req as IncomingMessage
    await finished(rest.resume(), { signal: AbortSignal.timeout(2 * SECOND) }).catch(() => {})
    throw tooLarge(httpLimits.bodyBytes)
  })
  if (body.byteLength === 0 || /^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? ""))
    return body
  throw new Refusal("UnsupportedMediaType", "Send the body with `Content-Type: application/json`.")
}

const utf8 = new TextDecoder("utf-8", { fatal: true })

/** No body is an empty object. */
export function parseBody(body: ArrayBuffer, maxBytes: number): unknown {
  if (body.byteLength > maxBytes) throw tooLarge(maxBytes)
  return Result.getOrThrowWith(
    Result.try(() => fromJson(utf8.decode(body) || "{}")),
    (error) => new InvalidInput("The body", `is not valid JSON: ${messageOf(error)}.`),
  )
}
