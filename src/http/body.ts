// A request's body: read up to the limit, and parsed only if it says that it is JSON.
import * as Result from "effect/Result"
import { limitRequestBody } from "srvx/body-limit"
import { messageOf } from "../values/codec.ts"
import { InvalidInput } from "../values/errors.ts"
import { fromJson } from "./json.ts"
import { httpLimits } from "./limits.ts"
import { Refusal } from "./problem.ts"

const tooLarge = (maxBytes: number) => new Refusal("BodyTooLarge", `The body is larger than ${maxBytes} bytes.`)

export async function readBody(request: Request): Promise<ArrayBuffer> {
  if (request.method !== "POST") return new ArrayBuffer(0)
  const body = await limitRequestBody(request, httpLimits.bodyBytes, { createError: tooLarge })
    .arrayBuffer()
    .catch((error: unknown) => {
      throw error instanceof Refusal ? error : new InvalidInput("The body", "was cut off.")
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
