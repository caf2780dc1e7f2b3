// The columns that a subquery or a view gives, and how what is known of them reaches the tables inside it.
import type { SelectStmt } from "libpg-query"
import { namesOf, nodeOf, walk } from "../parser.ts"
import { type Column, columnOf, type Facts, NO_FACTS, type Resolve, type Term } from "./equalities.ts"
import type { Given } from "./from.ts"

/** Up to the first star, after which the positions are not known. */
function targetsOf(select: SelectStmt) {
  const targets = (select.targetList ?? []).flatMap((node) => nodeOf("ResTarget", node) ?? [])
  const star = targets.findIndex(({ val }) => {
    const parts = nodeOf("ColumnRef", val)?.fields ?? nodeOf("A_Indirection", val)?.indirection
    return nodeOf("A_Star", parts?.at(-1)) !== undefined
  })
  return star < 0 ? targets : targets.slice(0, star)
}

/** A column whose name Postgres makes up is called "", which no query can write. */
export const outputsOf = (select: SelectStmt): Array<[string, null]> =>
  targetsOf(select).map(({ name, val }) => [name ?? namesOf(nodeOf("ColumnRef", val)?.fields).at(-1) ?? "", null])

/** Whether a row of the answer can depend on rows that have other values in its plain columns. */
function looksAcrossRows(select: SelectStmt): boolean {
  if (select.limitCount || select.limitOffset) return true
  // A plain `distinct` is a list of one empty node.
  if (select.distinctClause?.some((node) => Object.keys(node).length > 0)) return true
  let isFound = false
  walk([select.targetList, select.groupClause, select.sortClause], (field) => {
    isFound ||= field === "over" || field === "GroupingSet"
  })
  return isFound
}

export function pushedDown(select: SelectStmt, given: Given, resolve: Resolve): Facts {
  if (given.size === 0 || looksAcrossRows(select)) return NO_FACTS
  const known = new Map<Column, readonly Term[]>()
  targetsOf(select).forEach(({ val }, position) => {
    const column = columnOf(val, resolve)
    const terms = given.get(position)
    if (column && terms) known.set(column, terms)
  })
  return { ...NO_FACTS, known }
}
