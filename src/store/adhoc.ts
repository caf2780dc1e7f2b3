// Runs a statement that a user typed. It is sent once, in a transaction of its own, and leaves no setting on the connection.
import { InvalidInput } from "../values/errors.ts"
import { quoteNumbers } from "../values/json.ts"
import { messageOf } from "../values/thrown.ts"
import { attempt, type Database } from "./database.ts"
import { type Cell, codeOf } from "./driver.ts"

export interface SqlResult {
  readonly columns: string[]
  /** Booleans, numbers, JSON and arrays of text are parsed. Anything else is Postgres's own text. */
  readonly rows: unknown[][]
}

const toNumber = (text: string) => (Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER ? Number(text) : text)

const toStrings = (text: string) =>
  /^\{(?!\{)/.test(text)
    ? Array.from(text.matchAll(/"((?:[^"\\]|\\.)*)"|[^{},]+/gs), ([bare, quoted]) =>
        quoted === undefined ? (bare === "NULL" ? null : bare) : quoted.replace(/\\(.)/gs, "$1"),
      )
    : text

const isShort = (decimal: string) => decimal.replace(/\.?0*$|\D/g, "").length <= 15

const losesDigits = (literal: string) =>
  String(Number(literal)) !== literal && !isShort(literal.replace(/^-?[0.]+/, ""))

/** A number that would lose digits, such as a 64-bit id, becomes a string, as it does in a column of its own. */
const toJson = (text: string): unknown => JSON.parse(quoteNumbers(text, "", losesDigits))

/** By type OID. A `numeric` becomes a number only if no digit is lost. */
const parsers: Record<number, (text: string) => unknown> = {
  16: (text) => text === "t",
  20: toNumber,
  21: toNumber,
  23: toNumber,
  114: toJson,
  700: toNumber,
  701: toNumber,
  1009: toStrings,
  1700: (text) => (isShort(text) ? toNumber(text) : text),
  3802: toJson,
}

const READ_ONLY = "25006"
/** By SQLSTATE. */
const advice: Record<string, string> = {
  [READ_ONLY]: " Statements are read-only without --write.",
  "42P01":
    " The views are reprise.trajectories, reprise.steps, reprise.runs, reprise.run_steps, reprise.receipts," +
    " reprise.invalidations, reprise.watches, reprise.plans, reprise.mismatches, reprise.tool_stats and reprise.slots.",
  "42601": " Check its syntax, and give only one statement at a time.",
}
/** A SQLSTATE that is about the statement, and not about the connection or the server. */
const statementError = /^(?!08|28|3D|53|57P|58)[0-9P][0-9A-Z]{4}$/

export const runStatement = (database: Database, sql: string, params: readonly Cell[], mayWrite: boolean) =>
  attempt(async (): Promise<SqlResult> => {
    // This opens and migrates. The statement itself goes to the driver, since `Database.run` may send one twice.
    await database.run([{ sql: "select" }])
    const statements = [
      { sql: `set transaction ${mayWrite ? "read write" : "read only"}` },
      { sql, params },
      { sql: "reset session authorization" },
      { sql: "reset all" },
    ]
    const [, table] = await (await database.driver()).run(statements).catch((error: unknown) => {
      const code = codeOf(error) ?? ""
      if (!statementError.test(code)) throw error
      const hint = code === READ_ONLY && mayWrite ? "" : (advice[code] ?? "")
      throw new InvalidInput("The SQL statement", `failed: ${messageOf(error)} (${code}).${hint}`)
    })
    const { columns = [], rows = [] } = table ?? {}
    const parse = columns.map(({ type }) => parsers[type] ?? String)
    return {
      columns: columns.map(({ name }) => name),
      rows: rows.map((row) => row.map((cell, index) => (cell === null ? null : parse[index]?.(cell)))),
    }
  })
