// The text that the SQL functions take and give. JSON text never holds these separators, and `printable` frees them.
import type { Cell } from "./driver.ts"

export const PART = "\x1d"
export const ROW = "\x1e"
export const FIELD = "\x1f"

/** `undefined` becomes an empty field, which the functions read as null. */
export const line = (...fields: ReadonlyArray<string | number | undefined>): string => fields.join(FIELD)

/** Names as the keys of a JSON object, which the functions search with `?`. Undefined if there are none. */
export function jsonSet(names: Iterable<string>): string | undefined {
  const entries = Array.from(names, (name) => [name, 1])
  return entries.length > 0 ? JSON.stringify(Object.fromEntries(entries)) : undefined
}

export const rowsOf = (text: string | undefined): string[][] =>
  text ? text.split(ROW).map((row) => row.split(FIELD)) : []

/** The latest write behind a tag. */
export interface Mark {
  readonly seq: number
  /** The tool that wrote, or how the invalidation was made. */
  readonly source: string
  /** The first few of its key spaces. */
  readonly spaces: readonly string[]
}

/** By tag. Undefined when nothing that was asked about is outdated. */
export type Marks = ReadonlyMap<string, Mark> | undefined

export function parseMarks(text: Cell | undefined): Marks {
  if (!text) return undefined
  const marks = new Map<string, Mark>()
  for (const [tag, seq, source, spaces] of JSON.parse(text) as Array<[string, number, Cell, string[] | null]>)
    if (seq > (marks.get(tag)?.seq ?? -Infinity))
      marks.set(tag, { seq, source: source ?? "a write", spaces: spaces ?? [] })
  return marks
}
