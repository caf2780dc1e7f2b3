// Writes any value as plain JSON, for people and SQL to read. This may lose detail, but it never fails and is never replayed.
// The label of a task key is written this way too (see key-label.ts), so for such values the output is a stored format.
import { effectShown } from "./effect-values.ts"
import { limits, MB } from "./limits.ts"
import { parseContainer } from "./parse.ts"
import { plainRows } from "./rows.ts"
import { holdsSecretText, isRedacted, isSecretName, MASK, type Redact } from "./secret-names.ts"
import { maskTextWith } from "./secrets.ts"
import { base64Of, shapeOf, typeName } from "./shape.ts"
import { jsonbSafe } from "./text.ts"

export interface Masking {
  readonly isSecret: (name: string, value: unknown, redact: Redact) => boolean
  readonly holdsSecretText: (name: string) => boolean
  /** JSON text of more characters is masked as text, since parsing it might take too much memory. */
  readonly longestJson: number
  readonly maskText: (text: string, redact: Redact) => string
}

const standard: Masking = {
  // A flag or a missing value, as in `pin: true`, is no secret. It is masked only if `redact` names it.
  isSecret: (name, value, redact) =>
    typeof value === "boolean" || value === null || value === undefined
      ? isRedacted(name, redact)
      : isSecretName(name, redact),
  holdsSecretText,
  longestJson: 4 * MB,
  maskText: maskTextWith,
}

interface Options {
  /** If this is given, secrets are masked, along with the field names and top-level positions that it lists. */
  readonly redact?: Redact
  readonly masking?: Masking
  readonly maxBytes?: number
}

/** A name and its value, as in the list of headers that `fetch` takes. */
const isPair = (value: object): value is [string, string] =>
  Array.isArray(value) &&
  value.length === 2 &&
  value.every((part) => typeof part === "string") &&
  /^[\w-]+$/.test(value[0] as string)

/** The fields that may name the `value` beside them, as in `{ name: "Authorization", value }`. */
const LABELS = ["name", "key", "Name", "Key"]

/** How deep JSON text inside JSON text is searched. Each level is another pass, and doubles the backslashes. */
const MAX_ENCODINGS = 3

class Readable {
  private readonly redact: Options["redact"]
  private readonly masking: Masking
  private readonly ancestors: object[] = []
  private room: number
  private encodings = 0
  private hidesText = false

  constructor({ redact, masking = standard, maxBytes = limits.resultBytes }: Options) {
    this.masking = masking
    this.redact = redact
    this.room = maxBytes
  }

  of(value: unknown): unknown {
    this.room -= 4
    if (typeof value === "string") return this.hidesText ? MASK : this.text(this.maskJson(value))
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
    const masked = this.redact ? this.masking.maskText(value, this.redact) : value
    this.room -= masked.length
    return this.room >= 0 ? masked : `${masked.slice(0, Math.max(0, masked.length + this.room))}…`
  }

  /** JSON text is masked like the value that it spells, and is written anew only if that held a secret. */
  private maskJson(text: string): string {
    const parsed =
      this.redact &&
      this.encodings < MAX_ENCODINGS &&
      text.length <= this.masking.longestJson &&
      text.includes('"') &&
      parseContainer(text)
    if (!parsed) return text
    const { room } = this
    this.room = Number.POSITIVE_INFINITY
    this.encodings++
    const masked = JSON.stringify(this.of(parsed))
    this.encodings--
    this.room = room
    return masked.includes(MASK) ? masked : text
  }

  private isSecret(name: unknown, value: unknown): boolean {
    return this.redact !== undefined && typeof name === "string" && this.masking.isSecret(name, value, this.redact)
  }

  private field([name, value]: readonly [unknown, unknown], record?: Record<string, unknown>): unknown {
    if (!this.redact || typeof name !== "string") return this.of(value)
    const isLabelled = record && (name === "value" || name === "Value")
    if (this.isSecret(name, value) || (isLabelled && LABELS.some((label) => this.isSecret(record[label], value))))
      return MASK
    const { hidesText } = this
    this.hidesText ||= this.masking.holdsSecretText(name)
    const shown = this.of(value)
    this.hidesText = hidesText
    return shown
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
        if (redact && ancestors.length > 2 && isPair(value)) return [this.of(value[0]), this.field(value)]
        return this.some(value as Iterable<unknown>, (item, index) =>
          ancestors.length === 1 && redact?.includes(index) ? MASK : this.of(item),
        )
      case "record":
        return Object.fromEntries(
          this.some(Object.entries(value), (entry) => [
            this.text(entry[0]),
            this.field(entry, value as Record<string, unknown>),
          ]),
        )
      case "map":
        return this.some(value as Map<unknown, unknown>, (entry) => [this.of(entry[0]), this.field(entry)])
      case "interval":
        return this.of({ ...value })
      case "rows":
        return this.of(plainRows(value))
      case "date":
        return (value as Date).toJSON()
      case "bytes":
        return this.text(base64Of(value))
      case "text":
        return this.text((value instanceof URLSearchParams ? "?" : "") + (value as URL).toString())
      case "effect":
        return this.of(effectShown(value))
      case "opaque":
        return `[${typeName(value)}]`
    }
  }
}

export const readableJson = (value: unknown, options: Options = {}): string =>
  jsonbSafe(JSON.stringify(new Readable(options).of(value)))
