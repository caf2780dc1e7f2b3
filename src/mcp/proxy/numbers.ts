// Integers beyond 2^53, such as 64-bit ids between a Python client and a Go server. `JSON.parse` would round them, so
// they cross the proxy as marked strings. The mark is stored with results and must not change.
import { MESSAGE_BYTES } from "../connect.ts"

const MARK = "\0integer:"
const MARK_IN_JSON = "\\u0000integer:"

/** For whole lines of JSON text. */
export function shield(text: string): string {
  if (!/[:,[\s-]\d{16}/.test(text)) return text
  let isQuoted = false
  return text.replace(/\\.|["\n]|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"' || token === "\n") isQuoted = token === '"' && !isQuoted
    const isLarge = !isQuoted && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token))
    return isLarge ? `"${MARK_IN_JSON}${token}"` : token
  })
}

export const unshield = (text: string): string =>
  text.includes(MARK_IN_JSON) ? text.replace(/"\\u0000integer:(-?\d+)"/g, "$1") : text

/** A scalar as the client wrote it. */
export const spelled = (value: string | number | boolean): string => String(value).replace(MARK, "")

/** Takes text in pieces, and gives it back converted, in whole lines. No piece means the end. */
export function byLines(convert: (lines: string) => string): (piece?: string) => string {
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
