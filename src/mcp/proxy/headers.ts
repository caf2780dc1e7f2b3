// The headers that repeat parts of a stateless request. The SDK checks them only for servers that it builds itself.
import type { McpTool } from "../listing.ts"
import { isScalar, valueAt } from "./arguments.ts"
import type { Call } from "./messages.ts"
import { spelled } from "./numbers.ts"

type Marked = ReadonlyArray<{ readonly header: string; readonly path: readonly string[] }>

const MARKING = "x-mcp-header"
/** Keywords that hold data, not schemas. */
const literal = new Set(["const", "default", "enum", "examples"])

/** The arguments that a tool wants mirrored. Undefined if a marking is invalid, which hides the tool. */
export function markedIn(tool: McpTool): Marked | undefined {
  const found: Array<Marked[number]> = []
  // `path` is undefined below anything but a chain of `properties`.
  const isValid = (node: unknown, path: string[] | undefined): boolean => {
    if (typeof node !== "object" || node === null) return true
    return Object.entries(node).every(([keyword, value]: [string, unknown]) => {
      if (keyword === "properties")
        return Object.entries(value ?? {}).every(([name, child]) => isValid(child, path && [...path, name]))
      if (keyword !== MARKING) return literal.has(keyword) || isValid(value, undefined)
      const header = `mcp-param-${String(value)}`.toLowerCase()
      const hasScalarType = ["string", "integer", "boolean"].includes((node as { type: string }).type)
      const isToken = typeof value === "string" && /^[\w!#$%&'*+.^`|~-]+$/.test(value)
      if (!path?.length || !hasScalarType || !isToken || found.some((other) => other.header === header)) return false
      return found.push({ header, path }) > 0
    })
  }
  return isValid(tool.inputSchema, []) ? found : undefined
}

const sentinel = /^=\?base64\?(.*)\?=$/

const encode = (text: string): string =>
  /^[!-~]([ -~]*[!-~])?$/.test(text) && !sentinel.test(text)
    ? text
    : `=?base64?${Buffer.from(text).toString("base64")}?=`

const decode = (text: string | null | undefined): string | undefined =>
  text?.replace(sentinel, (_, base64: string) => Buffer.from(base64, "base64").toString())

export const mirrored = (tool: McpTool, args: unknown): Record<string, string> =>
  Object.fromEntries(
    (markedIn(tool) ?? []).flatMap(({ header, path }) => {
      const value = valueAt(args, path)
      return isScalar(value) ? [[header, encode(spelled(value))]] : []
    }),
  )

/** The first of the `wanted` headers that is missing or says something else. */
export const mismatch = (wanted: Record<string, string>, given: Readonly<Record<string, string>>): string | undefined =>
  Object.keys(wanted).find((header) => decode(given[header]) !== decode(wanted[header]))

export const HEADER_MISMATCH = -32020

export const mismatchError = (header: string) => ({
  code: HEADER_MISMATCH,
  message: `The ${header} header is missing, or does not match the body.`,
})

const nameFields = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
])

/** What every stateless request must repeat, besides its revision. */
export function standardHeaders({ method, params }: Call): Record<string, string> {
  const name = params?.[nameFields.get(method) ?? ""]
  return { "mcp-method": method, ...(typeof name === "string" && { "mcp-name": encode(name) }) }
}
