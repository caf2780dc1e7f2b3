// Parses JSON-RPC messages. Text that is not a valid message must still be answered, or its sender would wait for ever.
import { INVALID_REQUEST, PARSE_ERROR, parseJSONRPCMessage } from "@modelcontextprotocol/server"
import { isObject } from "effect/Predicate"
import { hasTooManyValues, TOO_MANY_VALUES } from "../../values/json.ts"
import { type Id, type Message, type RpcError, refusal } from "./messages.ts"
import { shield } from "./numbers.ts"

/** Serializers in other languages write a member that is not set as null. */
function dropNulls(message: unknown): void {
  if (!isObject(message)) return
  if (message.params === null) delete message.params
  if (isObject(message.params) && message.params._meta === null) delete message.params._meta
  if (message.error === null) delete message.error
  if (message.result === null && message.error) delete message.result
}

export type Parsed = { readonly json: unknown } | { readonly error: RpcError }

export function parseJson(text: string): Parsed {
  try {
    const json: unknown = JSON.parse(shield(text))
    for (const message of Array.isArray(json) ? json : [json]) dropNulls(message)
    return { json }
  } catch {
    return { error: { code: PARSE_ERROR, message: "The message is not JSON." } }
  }
}

/** The server's results are passed on whatever their size, since its tool has already run. */
export const parseFromClient = (text: string): Parsed =>
  hasTooManyValues(text)
    ? { error: { code: INVALID_REQUEST, message: `The message ${TOO_MANY_VALUES}.` } }
    : parseJson(text)

export type Incoming =
  | { readonly message: Message }
  /** For the sender. The id is null where none could be read. */
  | { readonly id: Id | null; readonly error: RpcError }

/** An answer that is not valid becomes an error for whoever is waiting for it. */
export function messageIn(parsed: Parsed): Incoming {
  if ("error" in parsed) return { id: null, error: parsed.error }
  const { json } = parsed
  try {
    return { message: parseJSONRPCMessage(json) as Message }
  } catch {
    const fields = isObject(json) ? json : {}
    const id = typeof fields.id === "string" || typeof fields.id === "number" ? fields.id : null
    if (id !== null && !("method" in fields) && ("result" in fields || "error" in fields))
      return { message: { jsonrpc: "2.0", id, error: refusal("the answer was not valid JSON-RPC.").error } }
    const message = `A request must be one object with "jsonrpc": "2.0", an "id", a "method" and, if any, an object as "params".`
    return { id, error: { code: INVALID_REQUEST, message } }
  }
}
