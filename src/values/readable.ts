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

class Readable {
  private readonly redact: Options["redact"]
  private readonly ancestors: object[] = []
  private room: number

  constructor({ redact, maxBytes = limits.resultBytes }: Options) {
    this.redact = redact
    this.room = maxBytes
  }

  of(value: unknown): unknown {
    this.room -= 4
    if (typeof value === "string") return this.text(value)
    if (typeof value === "bigint") return String(value)
    if (typeof value === "number") return Number.isFinite(value) ? value : String(value)
    if (typeof value === "function" || typeof value === "symbol") return `[${typeof value}]`
    if (typeof value !== "object" || value === null) return value ?? null
    if (this.ancestors.includes(value) || this.ancestors.length > limits.valueDepth) return "[…]"
    this.ancestors.push(value)
    const shown = this.container(value)
    this.ancestors.pop()
    return shown
  }

  private text(value: string): string {
    const masked = this.redact ? maskText(value) : value
    this.room -= masked.length
    return this.room >= 0 ? masked : `${masked.slice(0, Math.max(0, masked.length + this.room))}…`
  }

  private field([name, value]: readonly [unknown, unknown]): unknown {
    return this.redact && typeof name === "string" && isSecretName(name, this.redact) ? MASK : this.of(value)
  }

  /** Stops at the size limit, so the work is bounded however often the value repeats a shared part. */
  private some<T, U>(items: Iterable<T>, show: (item: T, index: number) => U): U[] {
    const shown: U[] = []
    for (const item of items) {
      if (this.room <= 0) break
      shown.push(show(item, shown.length))
    }
    return shown
  }

  private container(value: object): unknown {
    const { redact, ancestors } = this
    switch (shapeOf(value)) {
      case "array":
      case "set":
        if (redact && ancestors.length > 2 && isPair(value)) return [this.text(value[0]), this.field(value)]
        return this.some(value as Iterable<unknown>, (item, index) =>
          ancestors.length === 1 && redact?.includes(index) ? MASK : this.of(item),
        )
      case "record":
        return Object.fromEntries(this.some(Object.entries(value), (entry) => [this.text(entry[0]), this.field(entry)]))
      case "map":
        return this.some(value as Map<unknown, unknown>, (entry) => [this.of(entry[0]), this.field(entry)])
      case "date":
        return (value as Date).toJSON()
      case "bytes":
        return this.text(base64Of(value))
      case "text":
        return this.text((value instanceof URLSearchParams ? "?" : "") + (value as URL).toString())
      case "opaque":
        return `[${typeName(value)}]`
    }
  }
}

export const readableJson = (value: unknown, options: Options = {}): string =>
  jsonbSafe(JSON.stringify(new Readable(options).of(value)))
