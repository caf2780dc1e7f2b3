// Arguments and results on their way to and from the server. They travel as text, in the encoding that the store uses.
import * as Result from "effect/Result"
import { httpLimits } from "../http/limits.ts"
import { decode, encode } from "../values/codec.ts"
import { InvalidInput } from "../values/errors.ts"
import { hasTooManyValues } from "../values/json.ts"

export const fromWire = (text: unknown): unknown => decode(text as string)

export const toWire = (value: unknown, field: string): string =>
  Result.getOrThrowWith(encode(value), (why) => new InvalidInput(field, `cannot be sent: ${why}.`))

/** Whether the server would take a body that holds this text. Short texts are not measured, since no escape adds that much. */
export const fits = (text: string): boolean =>
  !hasTooManyValues(text) &&
  (text.length * 8 < httpLimits.bodyBytes || Buffer.byteLength(JSON.stringify(text)) < httpLimits.bodyBytes * 0.95)

/** The text of a result, or why it cannot be sent. The server could not decode an instance of the client's classes. */
export const resultToWire = (value: unknown): Result.Result<string, string> =>
  Result.filterOrFail(encode(value, { allowsClasses: false }), fits, () => "the result is too large to send")
