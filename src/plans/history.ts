// What a run has seen so far, as plain and bounded data: its parameters, and the arguments and result of each call.

import { canonicalArguments, digest } from "../values/keys.ts"
import { parseOrUndefined } from "../values/parse.ts"
import { shapeOf } from "../values/shape.ts"

/** These limits bound the time and the memory of learning. Whatever lies past a limit is not learned from. */
export const bounds = {
  calls: 1000,
  /** The items of a list, or the fields of an object. */
  items: 500,
  depth: 12,
  valuesPerCall: 10_000,
  valuesPerRun: 100_000,
  jsonLength: 1_000_000,
  /** The length of a call's arguments as text. */
  argumentLength: 4000,
  rules: 300,
  /** Calls that one pass of learning may fill in, over all the rules that it tries. */
  trials: 20_000,
} as const

export type Scalar = string | number | bigint | boolean | null
export type Data = Scalar | undefined | readonly Data[] | { readonly [field: string]: Data }

export const isList = (data: Data): data is readonly Data[] => Array.isArray(data)
export const isRecord = (data: Data): data is { readonly [field: string]: Data } =>
  typeof data === "object" && data !== null && !isList(data)

/** The name under which a job's parameters stand among the calls. No tool can have it. */
export const PARAMETERS = ""

export interface Seen {
  readonly tool: string
  /** Its place in the run. The parameters are at 0. */
  readonly at: number
  readonly data: { readonly args: Data; readonly result: Data }
}

export const isFieldName = (key: string): boolean => /^[\p{L}_$@][\p{L}_$-]{0,40}(\d{1,2}[\p{L}_]{0,20})?$/u.test(key)

/** Whether an object's keys are data, such as ids, and not the names of fields. */
function isKeyedByData(entries: ReadonlyArray<readonly [string, unknown]>): boolean {
  const odd = entries.filter(([key]) => !isFieldName(key))
  if (2 * odd.length > entries.length) return true
  const fieldsOf = (value: unknown) => (typeof value === "object" && value ? Object.keys(value).join() : "")
  const first = entries.length >= 3 && !Array.isArray(entries[0]?.[1]) && fieldsOf(entries[0]?.[1])
  return Boolean(first) && entries.every(([, value]) => fieldsOf(value) === first)
}

function parsed(text: string): unknown {
  const mayBeJson = text.length <= bounds.jsonLength && /^\s*[[{"]/.test(text)
  return (mayBeJson ? parseOrUndefined(text) : undefined) ?? text
}

function take<T>(items: Iterable<T>): T[] {
  const taken: T[] = []
  for (const item of items) if (taken.push(item) >= bounds.items) break
  return taken
}

/**
 * A copy in which JSON text is parsed and a date is its ISO text. An object that is keyed by data becomes a list of
 * `{ key, value }`, so that no id ends up in a path.
 */
function toData(value: unknown, room: { left: number }, depth = 0): Data {
  if (room.left-- <= 0 || depth > bounds.depth) return undefined
  const inner = (item: unknown) => toData(item, room, depth + 1)
  const pairs = (entries: ReadonlyArray<readonly [unknown, unknown]>) =>
    entries.map(([key, item]) => ({ key: inner(key), value: inner(item) }))
  const plain = typeof value === "string" ? parsed(value) : value
  if (typeof plain === "function" || typeof plain === "symbol") return undefined
  if (typeof plain !== "object" || plain === null) return plain as Data
  if (plain instanceof Date) return plain.toJSON()
  if (plain instanceof Map) return pairs(take(plain))
  if (Array.isArray(plain) || plain instanceof Set) return take<unknown>(plain).map(inner)
  if (shapeOf(plain) === "bytes") return undefined
  const entries = take(Object.keys(plain)).map((key) => [key, (plain as Record<string, unknown>)[key]] as const)
  if (isKeyedByData(entries)) return pairs(entries)
  return Object.fromEntries(entries.filter(([key]) => isFieldName(key)).map(([key, item]) => [key, inner(item)]))
}

/** An argument that a tool's `key` leaves out may be any object, with getters that throw. */
function dataOf(value: unknown, room: { left: number }): Data {
  try {
    return toData(value, room)
  } catch {
    return undefined
  }
}

/** Equal for equal calls. Undefined if the arguments are too large for a plan, or cannot be keyed. */
export function callKey(tool: string, args: readonly unknown[]): string | undefined {
  try {
    const text = canonicalArguments(args, "args")
    return text.length <= bounds.argumentLength ? `${tool}\n${text}` : undefined
  } catch {
    return undefined
  }
}

/** A short digest, for what a plan compares but must not hold. */
export const shortDigest = (text: string): string => digest(text).slice(0, 12)

export class History {
  readonly all: Seen[] = []
  private readonly byTool = new Map<string, Seen[]>()
  private left: number = bounds.valuesPerRun

  constructor(parameters: readonly unknown[]) {
    this.add(PARAMETERS, parameters, undefined)
  }

  add(tool: string, args: readonly unknown[], result: unknown): Seen {
    const allowed = this.all.length > bounds.calls ? 0 : Math.min(this.left, bounds.valuesPerCall)
    const room = { left: allowed }
    const seen = { tool, at: this.all.length, data: { args: dataOf(args, room), result: dataOf(result, room) } }
    this.left -= allowed - Math.max(0, room.left)
    this.all.push(seen)
    const earlier = this.byTool.get(tool)
    if (earlier) earlier.push(seen)
    else this.byTool.set(tool, [seen])
    return seen
  }

  of(tool: string): readonly Seen[] {
    return this.byTool.get(tool) ?? []
  }
}
