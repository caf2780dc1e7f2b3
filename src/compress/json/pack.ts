// Writes JSON with fewer tokens: no commas, quotes only where they carry meaning, and like objects as a table.
//
//   {id:7 tags:[new "on sale"]}      an object and an array
//   [(id size{w h})⏎1 2 3⏎4 5 6]     an array of like objects; `size` is an object in each
//   {(w h)⏎small:1 2⏎large:3 4}      an object of like objects
//   [(w h)*⏎[1 2⏎3 4]⏎[5 6]]         an array of arrays of like objects
//
// Every row spells out all of its values, so that a model never has to resolve a reference.
import { isLiteral, isMembers, type Members, type Tree } from "./tree.ts"

const NEEDS_QUOTES = /^$|^\*|[\s,;"\\()[\]{}\p{C}]/u
// Wider than a JSON number: a reader would take the bare postcode 02134 for one.
const LOOKS_NUMERIC = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i

const key = (name: string): string => (NEEDS_QUOTES.test(name) || name.includes(":") ? JSON.stringify(name) : name)

function scalar(json: string): string {
  if (!json.startsWith('"')) return json
  const inner = json.slice(1, -1)
  return NEEDS_QUOTES.test(inner) || LOOKS_NUMERIC.test(inner) || isLiteral(inner) ? json : inner
}

interface Table {
  readonly header: string
  /** The table of each column that holds like objects. */
  readonly nested: readonly (Table | undefined)[]
}

/** The table for two or more objects with the same keys in the same order. */
function tableOf(rows: readonly (Tree | undefined)[]): Table | undefined {
  const [first] = rows
  if (rows.length < 2 || !isMembers(first) || first.keys.length === 0) return undefined
  const { keys } = first
  const isLike = (row: Tree | undefined): row is Members =>
    isMembers(row) && row.keys.length === keys.length && row.keys.every((name, i) => name === keys[i])
  if (!rows.every(isLike)) return undefined
  const nested = keys.map((_, i) => tableOf(rows.map((row) => row.values[i])))
  const header = join(keys, " ", (name, i) => key(name) + (nested[i] ? `{${nested[i].header}}` : ""))
  return { header, nested }
}

// Appending shares the inner strings, where Array#join would copy them once for each level of nesting.
function join<T>(items: readonly T[], separator: string, write: (item: T, index: number) => string): string {
  return items.reduce((text: string, item, i) => text + (i ? separator : "") + write(item, i), "")
}

// A table inside a cell ends its rows with semicolons, so that one line stays one row of the outer table.
const row = (tree: Tree, table: Table | undefined): string =>
  table && isMembers(tree) ? join(tree.values, " ", (cell, i) => row(cell, table.nested[i])) : pack(tree, "; ")

export function pack(tree: Tree, rowEnd = "\n"): string {
  if (typeof tree === "string") return scalar(tree)
  if (Array.isArray(tree)) return `[${packItems(tree, rowEnd)}]`
  const table = tableOf(tree.values)
  const member = (value: Tree, i: number) =>
    `${key(tree.keys[i] ?? "")}:${table ? row(value, table) : pack(value, rowEnd)}`
  return table
    ? `{(${table.header})${rowEnd}${join(tree.values, rowEnd, member)}}`
    : `{${join(tree.values, " ", member)}}`
}

function packItems(items: Tree[], rowEnd: string): string {
  const groups = items.every((item) => Array.isArray(item)) ? items : undefined
  const table = tableOf(groups?.flat() ?? items)
  if (!table) return join(items, " ", (item) => pack(item, rowEnd))
  const rows = (group: Tree[]) => join(group, rowEnd, (item) => row(item, table))
  return groups
    ? `(${table.header})*${rowEnd}${join(groups, rowEnd, (group) => `[${rows(group)}]`)}`
    : `(${table.header})${rowEnd}${rows(items)}`
}
