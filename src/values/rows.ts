// What the drivers `postgres` and `pg` answer a query with. Neither exports its class, so each is known by its name
// and fields. A stored one comes back as a class with the same fields, less those that belong to a connection.
import parseInterval from "postgres-interval"

/** The rows of `postgres`. Its other fields are not enumerable, as in the driver. */
class RowList extends Array<unknown> {
  declare count: unknown
  declare command: unknown
  declare columns: ReadonlyArray<Record<string, unknown>> | null

  static override get [Symbol.species]() {
    return Array
  }
}

/** The result of `pg`. */
class QueryResult {
  declare command: unknown
  declare rowCount: unknown
  declare oid: unknown
  declare rows: unknown[]
  declare fields: readonly object[]
}

/** A bundler that meets two classes named `Result` renames one, to `Result2`, `_Result` or `Result$1`. */
const isNamedResult = (value: object): boolean =>
  /^_?Result\$?\d*$/.test(Object.getPrototypeOf(value)?.constructor?.name)

export const isRowList = (value: object): value is RowList =>
  value instanceof RowList ||
  (Array.isArray(value) && "columns" in value && "command" in value && "count" in value && isNamedResult(value))

export const isQueryResult = (value: object): value is QueryResult =>
  value instanceof QueryResult ||
  ("rowAsArray" in value && "rows" in value && "fields" in value && "rowCount" in value && isNamedResult(value))

const intervalMethods = Object.keys(Object.getPrototypeOf(parseInterval(""))).join()

/** `pg` gives an `interval` as a class, and every other type as plain data. Its copy of that class may not be ours. */
export const isInterval = (value: object): boolean =>
  "toPostgres" in value && Object.keys(Object.getPrototypeOf(value) ?? {}).join() === intervalMethods

export const reviveInterval = (parts: object): object => Object.assign(parseInterval(""), parts)

const plainQueryResult = ({ command, rowCount, oid, rows, fields }: QueryResult) => ({
  command,
  rowCount,
  oid,
  rows,
  fields: fields.map((field) => ({ ...field })),
})

const plainRowList = (list: RowList) => ({
  rows: [...list],
  count: list.count,
  command: list.command,
  columns: list.columns?.map(({ name, type, table, number }) => ({ name, type, table, number })) ?? null,
})

type Plain = ReturnType<typeof plainRowList | typeof plainQueryResult>

/** A driver's result as plain data. Undefined for any other value. */
export function plainRows(value: unknown): Plain | undefined {
  if (typeof value !== "object" || value === null) return undefined
  if (isRowList(value)) return plainRowList(value)
  return isQueryResult(value) ? plainQueryResult(value) : undefined
}

export function reviveRows(plain: Plain): RowList | QueryResult {
  if ("fields" in plain) return Object.assign(new QueryResult(), plain)
  const { rows, ...fields } = plain
  const list = new RowList()
  for (const row of rows) list.push(row)
  for (const [name, value] of Object.entries(fields)) Object.defineProperty(list, name, { value, writable: true })
  return list
}
