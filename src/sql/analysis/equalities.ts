// What a condition proves about the columns in it: that in each row which passes, a column has one of a few values.
import type { Node } from "libpg-query"
import { namesOf, nodeOf } from "../parser.ts"
import type { ColumnType } from "./catalog.ts"

/** A constant or a parameter, with the types that it is cast to. A list holds several values. */
export type Term = { readonly casts: readonly string[] } & (
  | { readonly constant: string | number | boolean }
  | { readonly parameter: number; readonly isList: boolean }
)

/** One column of one item of a `from` clause. Compared by identity. */
export interface Column {
  readonly name: string
  readonly type: ColumnType | null
}

/** Each of these columns equals one of its terms. */
export type Known = ReadonlyMap<Column, readonly Term[]>

export interface Facts {
  readonly known: Known
  /** Pairs of columns that are equal. */
  readonly links: ReadonlyArray<readonly [Column, Column]>
}

export const NO_FACTS: Facts = { known: new Map(), links: [] }

/** The column that a dotted name means, if that is certain. */
export type Resolve = (names: readonly string[]) => Column | undefined

export function columnOf(node: Node | undefined, resolve: Resolve): Column | undefined {
  const reference = nodeOf("ColumnRef", node)
  if (reference) return resolve(namesOf(reference.fields))
  // Postgres prints a view's varchar columns with this cast, which changes no value.
  const cast = nodeOf("TypeCast", node)
  const column = cast && columnOf(cast.arg, resolve)
  return column?.type === "text" && namesOf(cast?.typeName?.names).join() === "text" && !cast?.typeName?.arrayBounds
    ? column
    : undefined
}

function termsOf(node: Node | undefined, isList: boolean, casts: readonly string[] = []): Term[] | undefined {
  const cast = nodeOf("TypeCast", node)
  // A length, as in varchar(3), would cut the value.
  if (cast)
    return cast.typeName?.typmods
      ? undefined
      : termsOf(cast.arg, isList, [...casts, ...namesOf(cast.typeName?.names).slice(-1)])
  const parameter = nodeOf("ParamRef", node)?.number
  if (parameter) return [{ parameter, isList, casts }]
  if (isList) return termsOfEach(nodeOf("A_ArrayExpr", node)?.elements, casts)
  const { sval, ival, boolval } = nodeOf("A_Const", node) ?? {}
  // The parser leaves out a field that is 0, false or empty.
  if (sval) return [{ constant: sval.sval ?? "", casts }]
  if (ival) return [{ constant: ival.ival ?? 0, casts }]
  return boolval && [{ constant: boolval.boolval ?? false, casts }]
}

function termsOfEach(nodes: readonly Node[] | undefined, casts?: readonly string[]): Term[] | undefined {
  const each = nodes?.map((node) => termsOf(node, false, casts))
  return each?.every((terms) => terms !== undefined) ? each.flat() : undefined
}

export const link = (a: Column | undefined, b: Column | undefined): Facts =>
  a?.type && a.type === b?.type ? { ...NO_FACTS, links: [[a, b]] } : NO_FACTS

const equals = (column: Column | undefined, terms: readonly Term[] | undefined): Facts =>
  column && terms ? { ...NO_FACTS, known: new Map([[column, terms]]) } : NO_FACTS

/** What holds when all of them hold. What is known of a column is then known of those that equal it. */
export function allOf(...each: readonly Facts[]): Facts {
  const known = new Map<Column, readonly Term[]>()
  const learn = (column: Column, terms: readonly Term[] | undefined) => {
    if (terms && terms.length < (known.get(column)?.length ?? Number.POSITIVE_INFINITY)) known.set(column, terms)
  }
  for (const facts of each) facts.known.forEach((terms, column) => learn(column, terms))
  const links = each.flatMap((facts) => facts.links)
  for (let size = 0; size < known.size; ) {
    size = known.size
    for (const [a, b] of links) {
      learn(a, known.get(b))
      learn(b, known.get(a))
    }
  }
  return { known, links }
}

/** What holds when any of them holds: only what each says about the same column. */
function anyOf(each: readonly Facts[]): Facts {
  const common = [...(each[0]?.known.keys() ?? [])].filter((column) => each.every(({ known }) => known.has(column)))
  const termsFor = (column: Column) => each.flatMap(({ known }) => known.get(column) ?? [])
  return { ...NO_FACTS, known: new Map(common.map((column) => [column, termsFor(column)])) }
}

/** Every fact is false of a null, which is why it may be carried into either side of an outer join. */
export function factsOf(condition: Node | undefined, resolve: Resolve): Facts {
  const { boolop, args = [] } = nodeOf("BoolExpr", condition) ?? {}
  if (boolop === "AND_EXPR") return allOf(...args.map((arg) => factsOf(arg, resolve)))
  if (boolop === "OR_EXPR") return anyOf(args.map((arg) => factsOf(arg, resolve)))

  const { kind, name, lexpr, rexpr } = nodeOf("A_Expr", condition) ?? {}
  if (namesOf(name).join() !== "=") return NO_FACTS
  const left = columnOf(lexpr, resolve)
  if (kind === "AEXPR_IN") return equals(left, termsOfEach(nodeOf("List", rexpr)?.items))
  if (kind === "AEXPR_OP_ANY") return equals(left, termsOf(rexpr, true))
  if (kind !== "AEXPR_OP") return NO_FACTS
  const right = columnOf(rexpr, resolve)
  if (left && right) return link(left, right)
  return left ? equals(left, termsOf(rexpr, false)) : equals(right, termsOf(lexpr, false))
}
