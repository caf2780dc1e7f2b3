// Results as stored text. Plain JSON stays plain JSON; anything richer is "~" and devalue's format. No JSON text
// starts with "~", so no value can imitate the other form.
import * as devalue from "devalue"
import * as Result from "effect/Result"
import { putTogether, putTogetherToShow, takeApart } from "./effect-values.ts"
import { limits } from "./limits.ts"
import { readableJson } from "./readable.ts"
import { isInterval, plainRows, reviveInterval, reviveRows } from "./rows.ts"
import { base64Of, describeOpaque, formatPath, isJsonLeaf, shapeOf, typeName } from "./shape.ts"
import { splitChunks } from "./stream.ts"
import { jsonbSafe } from "./text.ts"
import { messageOf } from "./thrown.ts"

const RICH = "~"

const reducers = {
  Rows: plainRows,
  Interval: (value: unknown) => typeof value === "object" && value !== null && isInterval(value) && { ...value },
  Bytes: (value: unknown) => ArrayBuffer.isView(value) && [typeName(value), base64Of(value)],
  Effect: (value: unknown) =>
    typeof value === "object" && value !== null && shapeOf(value) === "effect" && takeApart(value),
}

const revivers = {
  Effect: putTogether,
  Rows: reviveRows,
  Interval: reviveInterval,
  Bytes: ([type, base64]: [string, string]) => {
    const bytes = Buffer.from(base64, "base64")
    return type === "Buffer" ? bytes : new globalThis[type as "Uint8Array"](new Uint8Array(bytes).buffer)
  },
}

const reviversToShow = { ...revivers, Effect: putTogetherToShow }

/** Finds out whether JSON would bring a value back equal. Throws if nothing would. */
class Survey {
  isPlainJson = true
  private readonly path: Array<string | number> = []
  private readonly seen = new Set<unknown>()
  private readonly unfinished: unknown[] = []

  private readonly allowsClasses: boolean

  constructor(value: unknown, allowsClasses: boolean) {
    this.allowsClasses = allowsClasses
    if (!isJsonLeaf(value)) this.visit(value)
  }

  private child(value: unknown, key: string | number): void {
    if (this.path.push(key) > limits.valueDepth)
      throw new Error(`the result is more than ${limits.valueDepth} levels deep`)
    this.visit(value)
    this.path.pop()
  }

  /** One of Effect's values is made from its finished parts, so it cannot be among them. */
  private inside(value: object): void {
    const [type, parts] = takeApart(value)
    if (type === "Class" && !this.allowsClasses)
      throw new Error(`${formatPath("result", this.path)} is ${describeOpaque(value)}`)
    this.unfinished.push(value)
    this.visit(parts)
    this.unfinished.pop()
  }

  private visit(value: unknown): void {
    const { size } = this.seen
    if (
      typeof value === "number" ||
      typeof value === "bigint" ||
      value === undefined ||
      this.seen.add(value).size === size
    ) {
      if (this.unfinished.includes(value)) throw new Error("the result has an instance that holds itself")
      this.isPlainJson = false
      return
    }
    const shape = typeof value === "object" && value !== null ? shapeOf(value) : "opaque"
    if (shape === "opaque") throw new Error(`${formatPath("result", this.path)} is ${describeOpaque(value)}`)
    const rows = shape === "record" ? undefined : plainRows(value)
    if (rows) {
      this.isPlainJson = false
      return this.visit(rows)
    }
    if (shape === "record") {
      this.isPlainJson &&= Object.getPrototypeOf(value) !== null
      const record = value as Record<string, unknown>
      for (const key in record) {
        const field = record[key]
        if (!isJsonLeaf(field) && Object.hasOwn(record, key)) this.child(field, key)
      }
      return
    }
    this.isPlainJson &&= shape === "array"
    if (shape === "effect") this.inside(value as object)
    if (shape !== "array" && shape !== "set" && shape !== "map") return
    let index = 0
    for (const item of value as Iterable<unknown>) {
      if (!isJsonLeaf(item)) this.child(item, index)
      index++
    }
  }
}

/**
 * The text, or why the value cannot be stored faithfully. An instance of a `Schema.Class` decodes only where its class
 * has been met, so a caller that cannot run the tool again when it does not must not allow them.
 */
export function encode(value: unknown, { allowsClasses = true } = {}): Result.Result<string, string> {
  try {
    const text = new Survey(value, allowsClasses).isPlainJson
      ? JSON.stringify(value)
      : RICH + devalue.stringify(value, reducers)
    if (text.length * 3 > limits.resultBytes && Buffer.byteLength(text) > limits.resultBytes)
      return Result.fail(`the result is larger than ${limits.resultBytes} bytes`)
    // devalue leaves half a surrogate pair as it is, which UTF-8 would lose.
    return Result.succeed(
      text[0] === RICH ? text.replace(/\p{Cs}/gu, (half) => JSON.stringify(half).slice(1, -1)) : text,
    )
  } catch (error) {
    return Result.fail(messageOf(error))
  }
}

/** A new copy of the value. Throws on damaged text. */
export const decode = (text: string): unknown =>
  text[0] === RICH ? devalue.parse(text.slice(1), revivers) : JSON.parse(text)

const textOf = (arg: unknown) => (typeof arg === "object" && arg ? Result.getOrUndefined(encode(arg)) : undefined)

/**
 * A tool starts after a look-up. If its caller has reused an argument by then, the tool gets a copy of the argument as
 * it was; otherwise the result of one call would be stored under the key of another.
 */
export function snapshot(args: readonly unknown[]): () => unknown[] {
  const texts = args.map(textOf)
  return () =>
    texts.map((text, index) => (text === undefined || text === textOf(args[index]) ? args[index] : decode(text)))
}

/** JSON for the SQL views, where the stored text will not do. */
export function shownForm(text: string): string | undefined {
  const stream = splitChunks(text)
  if (stream) return `[${stream.texts.map((chunk) => shownForm(chunk) ?? chunk).join(",")}]`
  const shown = text[0] === RICH ? readableJson(devalue.parse(text.slice(1), reviversToShow)) : jsonbSafe(text)
  return shown === text ? undefined : shown
}
