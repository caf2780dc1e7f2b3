// Numbers that JavaScript would change, such as 64-bit ids between a Python client and a Go server. They cross the proxy
// as marked strings. The mark is stored with results and must not change.
import { getUnsafeNumberReason, isInteger, isSafeNumber, splitNumber } from "lossless-json"
import { quoteNumbers } from "../../values/json.ts"
import { MESSAGE_BYTES } from "../connect.ts"

const MARK = "\0integer:"
const MARK_IN_JSON = "\\u0000integer:"
/** A double is never printed with more digits than this. A longer number would therefore lose some. */
const DOUBLE_DIGITS = 17

function isChanged(literal: string): boolean {
  if (Object.is(Number(literal), -0)) return true
  if (isInteger(literal)) return !isSafeNumber(literal)
  const reason: string | undefined = getUnsafeNumberReason(literal)
  return reason === "overflow" || reason === "underflow" || splitNumber(literal).digits.length > DOUBLE_DIGITS
}

/** For one JSON text. */
export const shield = (text: string): string => quoteNumbers(text, MARK, isChanged)

/** For lines of which some are not JSON, as in a stream of events. */
export const shieldLines = (text: string): string => text.replace(/[^\n]+/g, shield)

export const unshield = (text: string): string =>
  text.includes(MARK_IN_JSON) ? text.replace(/"\\u0000integer:(-?\d[\d.eE+-]*)"/g, "$1") : text

/** A scalar as text, for a key space, a business key or a header. Only an integer keeps all of its digits. */
export function spelled(value: string | number | boolean): string {
  if (typeof value !== "string" || !value.startsWith(MARK)) return String(value)
  const literal = value.slice(MARK.length)
  return isInteger(literal) && literal !== "-0" ? literal : String(Number(literal))
}

/** Takes text in pieces, and gives it back converted, in whole lines. No piece means the end. */
function byLines(convert: (lines: string) => string): (piece?: string) => string {
  let rest = ""
  return (piece) => {
    const end = piece === undefined ? 0 : piece.lastIndexOf("\n") + 1
    if (piece !== undefined && end === 0 && rest.length < MESSAGE_BYTES) {
      rest += piece
      return ""
    }
    const lines = rest + (piece?.slice(0, end) ?? "")
    rest = piece?.slice(end) ?? ""
    return convert(lines)
  }
}

export function convertBody(response: Response, convert: (lines: string) => string): Response {
  if (!response.body) return response
  const [next, decoder, encoder] = [byLines(convert), new TextDecoder(), new TextEncoder()]
  const converter = new TransformStream<Uint8Array, Uint8Array>({
    transform: (bytes, out) => out.enqueue(encoder.encode(next(decoder.decode(bytes, { stream: true })))),
    flush: (out) => out.enqueue(encoder.encode(next())),
  })
  return new Response(response.body.pipeThrough(converter), response)
}
