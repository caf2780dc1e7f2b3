// Any value as plain JSON for people and SQL. It is lossy, never fails, and is never replayed.
import { limits } from "./limits.ts"
import { isSecretName, MASK, maskText } from "./secrets.ts"
import { base64Of, shapeOf, typeName } from "./shape.ts"
import { jsonbSafe } from "./text.ts"

interface Options {
  /** Given, secrets are masked, and so are these field names and top-level positions. */
  readonly redact?: ReadonlyArray<string | number>
  readonly maxBytes?: number
}

/** A name and its value, as in the list of headers that `fetch` takes. */
const isPair = (value: object): value is [string, string] =>
  Array.isArray(value) &&
  value.length === 2 &&
  value.every((part) => typeof part === "string") &&
  /^[\w-]+$/.test(value[0] as string)

export function readableJson(value: unknown, { redact, maxBytes = limits.resultBytes }: Options = {}): string {
  const ancestors = new Set<object>()
  let room = maxBytes

  const text = (value: string): string => {
    const masked = redact ? maskText(value) : value
    room -= masked.length
    return room >= 0 ? masked : `${masked.slice(0, Math.max(0, masked.length + room))}…`
  }

  const field = ([name, value]: readonly [unknown, unknown]): unknown =>
    redact && typeof name === "string" && isSecretName(name, redact) ? MASK : visit(value)

  /** Stops at the size limit, so the work is bounded however often the value repeats a shared part. */
  const some = <T, U>(items: Iterable<T>, show: (item: T, index: number) => U): U[] => {
    const shown: U[] = []
    for (const item of items) {
      if (room <= 0) break
      shown.push(show(item, shown.length))
    }
    return shown
  }

  const container = (value: object): unknown => {
    switch (shapeOf(value)) {
      case "array":
      case "set":
        if (redact && ancestors.size > 2 && isPair(value)) return [text(value[0]), field(value)]
        return some(value as Iterable<unknown>, (item, index) =>
          ancestors.size === 1 && redact?.includes(index) ? MASK : visit(item),
        )
      case "record":
        return Object.fromEntries(some(Object.entries(value), (entry) => [text(entry[0]), field(entry)]))
      case "map":
        return some(value as Map<unknown, unknown>, (entry) => [visit(entry[0]), field(entry)])
      case "date":
        return (value as Date).toJSON()
      case "bytes":
        return text(base64Of(value))
      case "text":
        return text((value instanceof URLSearchParams ? "?" : "") + (value as URL).toString())
      case "opaque":
        return `[${typeName(value)}]`
    }
  }

  const visit = (value: unknown): unknown => {
    room -= 4
    if (typeof value === "string") return text(value)
    if (typeof value === "bigint") return String(value)
    if (typeof value === "number") return Number.isFinite(value) ? value : String(value)
    if (typeof value === "function" || typeof value === "symbol") return `[${typeof value}]`
    if (typeof value !== "object" || value === null) return value ?? null
    if (ancestors.has(value) || ancestors.size > limits.valueDepth) return "[…]"
    ancestors.add(value)
    const shown = container(value)
    ancestors.delete(value)
    return shown
  }

  return jsonbSafe(JSON.stringify(visit(value)))
}
