// The writes that outdate a result, as the store reports them.
import type { Cell } from "./driver.ts"

/** The latest write behind a tag. */
export interface Mark {
  readonly seq: number
  /** The tool that wrote, or how the invalidation was made. */
  readonly source: string
  /** Its key space that matched. */
  readonly spaces: readonly string[]
  readonly at: number | undefined
}

/** By tag. Undefined when nothing that was asked about is outdated. */
export type Marks = ReadonlyMap<string, Mark> | undefined

export function parseMarks(text: Cell | undefined): Marks {
  if (!text) return undefined
  const marks = new Map<string, Mark>()
  for (const [tag, seq, source, spaces, at] of JSON.parse(text) as Array<
    [string, number, Cell, string[] | null, number | null]
  >)
    if (seq > (marks.get(tag)?.seq ?? -Infinity))
      marks.set(tag, { seq, source: source ?? "a write", spaces: spaces ?? [], at: at ?? undefined })
  return marks
}
