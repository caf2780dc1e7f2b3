// `reprise sql`.
import * as inspect from "../../inspect/index.ts"
import { InvalidInput } from "../../values/errors.ts"
import { counted } from "../format.ts"
import { readText } from "../input.ts"
import type { JsonFlag, StoreFlags } from "../options.ts"
import { print, printJson } from "../output.ts"
import { withProgress } from "../progress.ts"
import { onStore } from "../store.ts"
import { table } from "../table.ts"

interface Flags extends StoreFlags, JsonFlag {
  readonly file?: string
  readonly param?: string[]
  readonly write?: boolean
}

const MAX_STATEMENT_BYTES = 16 * 1024 * 1024

/** A second `count` becomes `count_2`, since an object would lose it. */
function distinct(columns: readonly string[]): string[] {
  const names = new Set<string>()
  for (const column of columns) {
    let name = column
    for (let n = 2; names.has(name); n++) name = `${column}_${n}`
    names.add(name)
  }
  return [...names]
}

const cellOf = (value: unknown) => (value === null || typeof value === "string" ? value : JSON.stringify(value))

export async function sql(typed: string | undefined, flags: Flags): Promise<void> {
  if (flags.namespace !== undefined)
    throw new InvalidInput("--namespace", "does not limit SQL. Add `where namespace = $1` and --param.")
  if (typed !== undefined && flags.file !== undefined)
    throw new InvalidInput("--file", "cannot be used together with a statement. Give one of them.")
  const statement =
    typed !== undefined && typed !== "-"
      ? typed
      : await readText(flags.file ?? typed, "A statement", MAX_STATEMENT_BYTES)
  const { columns, rows } = await withProgress("Running", () =>
    onStore(flags, (engine) => inspect.sql(engine, statement, { params: flags.param, write: flags.write })),
  )
  const names = distinct(columns)
  if (flags.json) return printJson(rows.map((row) => Object.fromEntries(names.map((name, i) => [name, row[i]]))))
  const cells = rows.map((row) => row.map(cellOf))
  print(columns.length === 0 ? "Done." : `${table(columns, cells)}\n(${counted(rows.length, "row")})`)
}
