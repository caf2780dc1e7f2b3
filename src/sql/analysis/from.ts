// The items of a `from` clause: which column a name means among them, and which facts reach each of them.
import type { Alias, JoinExpr, Node } from "libpg-query"
import { namesOf } from "../parser.ts"
import type { ColumnType } from "./catalog.ts"
import { allOf, type Column, type Facts, factsOf, type Known, link, type Resolve, type Term } from "./equalities.ts"

/** What is known of a table's or a subquery's columns, by their position. */
export type Given = ReadonlyMap<number, readonly Term[]>

/** The names that a subquery can use of the queries around it, and what is known of them. */
export interface Outer {
  readonly resolve: Resolve
  readonly known: Known
}

export const NO_OUTER: Outer = { resolve: () => undefined, known: new Map() }

/** What may stand before a dot. The name is null where Postgres makes one up. */
interface Qualifier {
  readonly name: string | null
  readonly schema?: string | undefined
}

export interface Item {
  readonly tables: ReadonlyArray<Qualifier & { readonly columns: readonly Column[] }>
  /** The columns that a bare name may mean. Postgres refuses a name that two of them have. */
  readonly columns: readonly Column[]
  /** Walks the item, given what holds of every row that affects the answer. */
  readonly read: (facts: Facts) => void
}

export function leaf(
  qualifier: Qualifier,
  alias: Alias | undefined,
  declared: ReadonlyArray<readonly [string, ColumnType | null]>,
  read: (given: Given, facts: Facts) => void,
): Item {
  const renamed = namesOf(alias?.colnames)
  const columns = declared.map(([name, type], position) => ({ name: renamed[position] ?? name, type }))
  return {
    tables: [{ ...(alias?.aliasname ? { name: alias.aliasname } : qualifier), columns }],
    columns,
    read: (facts) => {
      const given = new Map<number, readonly Term[]>()
      columns.forEach((column, position) => {
        const terms = facts.known.get(column)
        if (terms) given.set(position, terms)
      })
      read(given, facts)
    },
  }
}

function only<T extends { readonly name: string | null }>(among: readonly T[], name: string | undefined) {
  const found = among.filter((each) => each.name === name)
  return found.length === 1 ? found[0] : undefined
}

/** A bare name is never taken from an outer query, because an item whose columns are not known may have it too. */
export function resolverOf(items: readonly Item[], outer: Outer): Resolve {
  const tables = items.flatMap((item) => item.tables)
  const columns = items.flatMap((item) => item.columns)
  return (names) => {
    if (names.length === 1) return only(columns, names[0])
    const [table, column] = names.slice(-2)
    if (!tables.some(({ name }) => name === table || name === null))
      return names.length === 2 ? outer.resolve(names) : undefined
    const meant = only(tables, table)
    return names.length === 2 || meant?.schema === names.at(-3) ? only(meant?.columns ?? [], column) : undefined
  }
}

export function join(
  node: JoinExpr,
  left: Item,
  right: Item,
  outer: Outer,
  visit: (condition: Node | undefined) => void,
): Item {
  const { jointype, quals, isNatural, alias, join_using_alias } = node
  const shared = namesOf(node.usingClause)
  const pairs = shared.map((name) => link(only(left.columns, name), only(right.columns, name)))
  const own = allOf(factsOf(quals, resolverOf([left, right], outer)), ...pairs)
  // The two columns of `using` become one, which has the value of the side whose rows are all kept.
  const merged =
    jointype === "JOIN_FULL" ? [] : pairs.flatMap(({ links }) => links[0]?.[jointype === "JOIN_RIGHT" ? 1 : 0] ?? [])
  const others = [...left.columns, ...right.columns].filter(({ name }) => !shared.includes(name))
  const hidden = [alias, join_using_alias].flatMap((each) =>
    each ? { name: each.aliasname ?? null, columns: [] } : [],
  )
  return {
    tables: alias ? hidden : [...left.tables, ...right.tables, ...hidden],
    columns: alias || isNatural ? [] : [...merged, ...others],
    read: (facts) => {
      // A side whose rows are kept without a match is not limited by the join's condition.
      const matched = allOf(facts, own)
      left.read(jointype === "JOIN_INNER" || jointype === "JOIN_RIGHT" ? matched : facts)
      right.read(jointype === "JOIN_INNER" || jointype === "JOIN_LEFT" ? matched : facts)
      visit(quals)
    },
  }
}
