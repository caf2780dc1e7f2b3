// The key spaces of one table in one query: the part of a watch's template that the query's equalities fill in.
// A value must be spelled as the watch's trigger spells it (migrations/routines/watch-templates.sql). If that is not certain,
// the key space ends before it.
import type { ColumnType, Watch } from "./catalog.ts"
import type { Term } from "./equalities.ts"
import type { TableRead } from "./reading.ts"

/** The most key spaces for one table. A longer list of values reads the space above them. */
const MAX_SPACES = 100

const matching = (form: RegExp) => (text: string) => (form.test(text) ? text : undefined)
const TEXT = ["text", "varchar"]

/** For each type: the casts that leave a value as it is, and the value's spelling if this text can mean no other. */
const spellings: Record<ColumnType, { casts?: readonly string[]; spell: (text: string) => string | undefined }> = {
  text: { casts: TEXT, spell: (text) => text },
  enum: { spell: (text) => text },
  integer: { casts: [...TEXT, "int2", "int4", "int8"], spell: matching(/^(0|-?[1-9]\d*)$/) },
  date: { casts: [...TEXT, "date"], spell: matching(/^\d{4}-\d\d-\d\d$/) },
  boolean: { casts: ["bool"], spell: matching(/^(true|false)$/) },
  uuid: {
    casts: [...TEXT, "uuid"],
    spell: (text) => matching(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/)(text.toLowerCase()),
  },
}

function spell(value: unknown, type: ColumnType): string | undefined {
  const isPlain =
    typeof value === "string" ||
    (typeof value === "boolean" && type === "boolean") ||
    typeof value === "bigint" ||
    Number.isSafeInteger(value)
  return isPlain ? spellings[type].spell(String(value)) : undefined
}

function valuesOfTerm(term: Term, parameters: readonly unknown[]): readonly unknown[] {
  if ("constant" in term) return [term.constant]
  const value = parameters[term.parameter - 1]
  if (!term.isList) return [value]
  return Array.isArray(value) ? value : [undefined]
}

/** Every value that the column has in a row which affects the answer. Undefined if they are not all known. */
function valuesOf({ table, given, reading }: TableRead, column: string | null, parameters: readonly unknown[]) {
  const position = table.columns.findIndex(([name]) => name === column)
  const type = table.columns[position]?.[1]
  const terms = given.get(position)
  if (!type || !terms) return undefined
  const values = new Set<string>()
  for (const term of terms) {
    if (term.casts.some((cast) => spellings[type].casts?.includes(cast) === false)) return undefined
    if (type === "text" && term.casts.length > 0 && "parameter" in term && !reading.isUsedOnce(term.parameter))
      return undefined
    for (const value of valuesOfTerm(term, parameters)) {
      const text = spell(value, type)
      if (text === undefined || values.add(text).size > MAX_SPACES) return undefined
    }
  }
  return values.size > 0 ? [...values] : undefined
}

const fitsSegment = (text: string): boolean => text !== "" && !text.includes("/")

/** `filled` counts the columns that were put in. */
function fill(watch: Watch, read: TableRead, parameters: readonly unknown[]): { spaces: string[]; filled: number } {
  let spaces = [""]
  let filled = 0
  for (const part of watch.parts) {
    const values = "text" in part ? [part.text] : valuesOf(read, part.column, parameters)
    const isExact =
      values && ("text" in part || values.every(fitsSegment)) && values.length * spaces.length <= MAX_SPACES
    if (!isExact) return { spaces: spaces.map((space) => space.slice(0, space.lastIndexOf("/") + 1)), filled }
    const before = spaces
    spaces = []
    for (const space of before) for (const value of values) spaces.push(space + value)
    if ("column" in part) filled++
  }
  return { spaces, filled }
}

/** Whether a change to any row that affects the answer is reported to this namespace. */
function reaches(watch: Watch, namespace: string, read: TableRead, parameters: readonly unknown[]): boolean {
  if (watch.namespaceColumn === null) return watch.namespace === null || watch.namespace === namespace
  return valuesOf(read, watch.namespaceColumn, parameters)?.every((value) => value === namespace) === true
}

/** Any one watch is enough, so the narrowest is taken. Undefined if none would report a change. */
export function spacesOf(read: TableRead, parameters: readonly unknown[], namespace: string): string[] | undefined {
  let best: ReturnType<typeof fill> | undefined
  for (const watch of read.table.watches) {
    if (!reaches(watch, namespace, read, parameters)) continue
    const next = fill(watch, read, parameters)
    if (!best || next.filled > best.filled || best.spaces[0] === "") best = next
  }
  return best?.spaces
}
