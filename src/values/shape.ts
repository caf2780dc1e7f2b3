// The one answer to "what kind of object is this?", shared by keys, the codec and the readable form.
import { effectTypeOf } from "./effect-values.ts"
import { functionText } from "./function-text.ts"
import { isInterval, isQueryResult, isRowList } from "./rows.ts"

export type Shape =
  "record" | "array" | "rows" | "interval" | "date" | "map" | "set" | "bytes" | "text" | "effect" | "opaque"

const byteTypes = [
  ArrayBuffer,
  DataView,
  Buffer,
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
]

// Only the exact prototype counts, because a subclass may carry state or behaviour that a copy would lose.
const shapes = new Map<object | null, Shape>([
  [null, "record"],
  [Object.prototype, "record"],
  [Array.prototype, "array"],
  [Date.prototype, "date"],
  [Map.prototype, "map"],
  [Set.prototype, "set"],
  [URL.prototype, "text"],
  [URLSearchParams.prototype, "text"],
  [RegExp.prototype, "text"],
  ...byteTypes.map((type) => [type.prototype, "bytes"] as const),
])

const builtIns = new Map(
  [...shapes].flatMap(([own, shape]) => (own ? [[functionText(own.constructor), shape] as const] : [])),
)

/** Each realm has its own built-ins. Under Jest or `node:vm`, even what `fetch` parses comes from another one. */
function foreignShape(prototype: object): Shape {
  const type: unknown = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value
  return (typeof type === "function" && type.prototype === prototype && builtIns.get(functionText(type))) || "opaque"
}

function hasNamedProperties(array: readonly unknown[]): boolean {
  // In an array without holes, counting the values is enough. That avoids making a string of each index.
  if (!array.includes(undefined)) return Object.values(array).length > array.length
  const last = Object.keys(array).at(-1)
  return last !== undefined && String(Number(last) >>> 0) !== last
}

export function shapeOf(value: object): Shape {
  const prototype = Object.getPrototypeOf(value)
  const shape = shapes.get(prototype) ?? (effectTypeOf(value) ? "effect" : foreignShape(prototype))
  if (shape === "record") return Object.getOwnPropertySymbols(value).length === 0 ? shape : "opaque"
  if (shape === "opaque" && isInterval(value)) return "interval"
  if (shape === "opaque")
    return isQueryResult(value) ? "rows" : isRowList(value) && !hasNamedProperties(value) ? "array" : shape
  return shape === "array" && hasNamedProperties(value as unknown[]) ? "opaque" : shape
}

/** Whether it is no container, and JSON brings it back as it is. */
export const isJsonLeaf = (value: unknown): boolean =>
  typeof value === "number"
    ? Number.isFinite(value) && !Object.is(value, -0)
    : typeof value === "string" || typeof value === "boolean" || value === null

export const typeName = (value: object): string => Object.getPrototypeOf(value)?.constructor?.name || "Object"

export function describeOpaque(value: unknown): string {
  if (typeof value !== "object" || value === null) return `a ${typeof value}`
  if (Symbol.asyncIterator in value) return "a stream"
  const name = typeName(value)
  if (name === "Object") return "an object with symbol keys or a prototype of its own"
  if (!Array.isArray(value)) return `an instance of ${name}`
  const what = name === "Array" ? "an array with named properties" : `an instance of ${name}`
  return `${what} (\`[...rows]\` is a plain copy)`
}

/** Encodes only the bytes in view, because a Buffer shares its memory with unrelated data. */
export const base64Of = (value: object): string =>
  (ArrayBuffer.isView(value)
    ? Buffer.from(value.buffer, value.byteOffset, value.byteLength)
    : Buffer.from(value as ArrayBuffer)
  ).toString("base64")

export function formatPath(root: string, path: ReadonlyArray<string | number>): string {
  const parts = path
    .slice(0, 12)
    .map((part) => (typeof part === "string" && /^[\w$]+$/.test(part) ? `.${part}` : `[${JSON.stringify(part)}]`))
  return root + parts.join("") + (path.length > 12 ? "…" : "")
}
