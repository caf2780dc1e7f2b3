// What a model's settings contribute to the identity of its calls. They are only ever stored as a digest.
import { shapeOf } from "../../values/shape.ts"
import { isObject, type Loose } from "../shapes.ts"

/** This is narrow on purpose. Missing a credential only costs a hit, but ignoring a real setting would replay a wrong answer. */
const CREDENTIAL =
  /(api|access|secret|private|subscription)[-_]?key([-_]?id)?$|(^|(auth|access|session|security|bearer|api|ad|refresh)[-_]?)token$|(authorization|cookie|password|secret|credentials)$|^key$/i

const PER_REQUEST =
  /^(user-agent|traceparent|tracestate|baggage|sentry-trace|date)$|(request|correlation|trace|span)-?id|idempotency/i

/** The headers that can change an answer, such as a beta flag. A new API key or trace id leaves the request the same. */
export const relevantHeaders = (headers: unknown): Loose =>
  Object.fromEntries(
    (headers instanceof Headers ? [...headers] : Object.entries(isObject(headers) ? headers : {}))
      .filter(([name]) => !PER_REQUEST.test(name) && !CREDENTIAL.test(name) && !/-(key|token|auth)$/i.test(name))
      .map(([name, value]) => [name.toLowerCase(), value]),
  )

/** The settings under which model clients take a function or an object that sends their requests, or changes them. */
const REQUEST_HOOKS = ["fetch", "httpClient", "createClient", "beforeRequestHooks", "transformRequestBody"]

/** The name of such a setting in any of these objects, at any depth of plain records. */
export function requestHookIn(settings: readonly unknown[], seen = new Set<unknown>()): string | undefined {
  for (const record of settings) {
    if (!isObject(record) || shapeOf(record) !== "record" || seen.has(record)) continue
    seen.add(record)
    const own = REQUEST_HOOKS.find((name) => isCustomCode(record[name]))
    const found = own ?? requestHookIn(Object.values(record), seen)
    if (found) return found
  }
  return undefined
}

const isCustomCode = (value: unknown): boolean =>
  typeof value === "function"
    ? value !== globalThis.fetch
    : Array.isArray(value)
      ? value.some(isCustomCode)
      : isObject(value) && shapeOf(value) === "opaque"

/** The data in a settings object, at any depth. Credentials, functions and live objects such as clients are left out. */
export function dataIn(value: unknown, around: readonly unknown[] = []): unknown {
  if (typeof value === "function") return undefined
  if (!isObject(value) || "~standard" in value) return value
  const shape = shapeOf(value)
  if (shape === "opaque" || around.includes(value)) return undefined
  const inner = (part: unknown) => dataIn(part, [...around, value])
  if (shape === "array" || shape === "map" || shape === "set") return Array.from(value as unknown as unknown[], inner)
  if (shape !== "record") return value
  return Object.fromEntries(
    Object.entries(value)
      .filter(([name]) => !CREDENTIAL.test(name))
      .map(([name, field]) => [
        name,
        /headers$/i.test(name) && !Array.isArray(field) ? relevantHeaders(field) : inner(field),
      ]),
  )
}
