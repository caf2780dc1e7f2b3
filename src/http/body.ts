// Reading a request's body. It is refused if it is too large, or if its content type is not JSON.
import { isUtf8 } from "node:buffer"
import type { IncomingMessage } from "node:http"
import { finished } from "node:stream/promises"
import type { ServerRequest } from "srvx"
import { InvalidInput } from "../values/errors.ts"
import { SECOND } from "../values/limits.ts"
import { Refusal } from "./problem.ts"

/** It drops a byte order mark. */
const utf8 = new TextDecoder()

/** srvx enforces the highest limit while it reads. A lower one is checked afterwards, since a counting stream is slow. */
export async function readBody(request: ServerRequest, maxBytes: number): Promise<string> {
  const body = await request.arrayBuffer().catch(async (error: unknown) => {
    if ((error as NodeJS.ErrnoException).code !== "ERR_BODY_TOO_LARGE")
      throw new InvalidInput("The body", "was cut off.")
    // Many clients read no answer until they have sent everything, and would see only a broken connection.
    const rest = request.runtime?.node?.req as IncomingMessage
    await finished(rest.resume(), { signal: AbortSignal.timeout(2 * SECOND) }).catch(() => {})
  })
  if (!body || body.byteLength > maxBytes)
    throw new Refusal("BodyTooLarge", `The body is larger than ${maxBytes} bytes.`)
  if (body.byteLength === 0) return "{}"
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? ""))
    throw new Refusal("UnsupportedMediaType", "Send the body with `Content-Type: application/json`.")
  if (!isUtf8(body)) throw new InvalidInput("The body", "is not valid JSON: it is not UTF-8.")
  return utf8.decode(body)
}
