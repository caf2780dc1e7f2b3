// Refuses `undefined` inside a key or a partition, which is called a hole here. A misspelt or missing field is `undefined`
// for every caller. A key that held it would make different calls look the same, and hand one user's result to the next.
import * as Result from "effect/Result"
import { InvalidInput } from "./errors.ts"
import { limits } from "./limits.ts"
import { formatPath, shapeOf } from "./shape.ts"

type Path = Array<string | number>

const shapeOfAny = (value: unknown) => (typeof value === "object" && value !== null ? shapeOf(value) : undefined)

function childrenOf(value: unknown): Array<[string | number, unknown]> {
  const shape = shapeOfAny(value)
  if (shape === "record") return Object.entries(value as object)
  const isList = shape === "array" || shape === "map" || shape === "set"
  return isList ? Array.from(value as Iterable<unknown>, (item, index) => [index, item]) : []
}

/** The path to the first `undefined`. A value that is cyclic or too deep is left for `canonical` to refuse. */
function holeIn(value: unknown, seen = new Set<unknown>(), depth = 0): Path | undefined {
  if (value === undefined) return []
  if (typeof value !== "object" || seen.has(value) || depth > limits.valueDepth) return undefined
  seen.add(value)
  for (const [key, child] of childrenOf(value)) {
    const path = holeIn(child, seen, depth + 1)
    if (path) return [key, ...path]
  }
  return undefined
}

const refusal = (field: string, path: Path) =>
  new InvalidInput(
    field,
    `${path.length > 0 ? `has undefined at ${formatPath("", path)}` : "is undefined"}, which would make different calls look the same. Check for a misspelt or missing field. If the value may be absent, write \`value ?? null\`.`,
  )

/** Returns `value`, unless it is or holds `undefined`. For a partition, and for the parts of a task key. */
export function checkNoHoles<Value>(value: Value, field: string): Value {
  const path = holeIn(value)
  if (path) throw refusal(field, path)
  return value
}

/** Stands in for an argument that was left out. It has every field, so `options?.limit` is never `undefined`. */
const present: unknown = new Proxy(() => {}, {
  get: (_, name) => (name === Symbol.toPrimitive ? () => "" : present),
  apply: () => present,
})

/** A function's `length` stops at its first default value, so it does not say how many arguments were left out. */
const SPARE_ARGUMENTS = 8

function withoutUndefinedFields(value: unknown): unknown {
  const shape = shapeOfAny(value)
  if (shape === "array") return (value as unknown[]).map(withoutUndefinedFields)
  if (shape !== "record") return value
  const fields = childrenOf(value).filter(([, child]) => child !== undefined)
  return Object.fromEntries(fields.map(([name, child]) => [name, withoutUndefinedFields(child)]))
}

/**
 * Calls a `key` or `once` function, and refuses a result with a hole. An `undefined` that only passes on what the caller
 * left out is no hole: `(a, b) => [a, b]` may be called with one argument, and `(options) => options` with
 * `{ limit: undefined }`. To tell the two apart, the function is called again with nothing left out.
 */
export function keyFrom<Args extends readonly unknown[]>(
  key: (...args: Args) => unknown,
  args: Args,
  field: string,
): unknown {
  const value = key(...args)
  const path = holeIn(value)
  if (!path || (value === undefined && args.length === 0)) return value
  const remaining = Result.try(() => {
    const complete = Array.from({ length: args.length + SPARE_ARGUMENTS }, (_, index) =>
      args[index] === undefined ? present : withoutUndefinedFields(args[index]),
    )
    return holeIn(key(...(complete as unknown as Args)))
  })
  const hole = Result.getOrElse(remaining, () => path)
  if (hole) throw refusal(field, hole)
  return value
}
