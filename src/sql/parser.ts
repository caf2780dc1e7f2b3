// Postgres's own parser, compiled to WebAssembly, and a way to walk the trees that it makes.
import { loadModule, type Node, parsePlPgSQLSync, parseSync, scanSync } from "libpg-query"
import { InvalidInput } from "../values/errors.ts"
import { messageOf } from "../values/thrown.ts"

type Keys<T> = T extends unknown ? keyof T : never
export type NodeType = Keys<Node>
export type NodeOf<T extends NodeType> = Extract<Node, Record<T, unknown>>[T]

let isLoaded = false
let loading: Promise<void> | undefined

/** Undefined once the parser is ready, so that a query waits for nothing after the first. */
export function parserLoading(): Promise<void> | undefined {
  if (isLoaded) return undefined
  loading ??= loadModule().then(
    () => void (isLoaded = true),
    (error: unknown) => {
      throw new InvalidInput(
        "libpg-query",
        `could not load its WebAssembly file (${messageOf(error)}). If you bundle your program, mark "reprise" as external.`,
      )
    },
  )
  // Each query that waits for it reports the failure.
  loading.catch(() => {})
  return loading
}

/** The statements of a text. Throws on a syntax error. */
export const parse = (text: string): Node[] =>
  text.trim() === "" ? [] : (parseSync(text).stmts ?? []).flatMap(({ stmt }) => stmt ?? [])

export const nodeOf = <T extends NodeType>(type: T, node: Node | undefined): NodeOf<T> | undefined =>
  (node as Partial<Record<T, NodeOf<T>>> | undefined)?.[type]

/** The parts of a dotted name. A star is "*". */
export const namesOf = (parts: readonly Node[] | undefined): string[] =>
  (parts ?? []).map((part) => nodeOf("String", part)?.sval ?? "*")

/** Calls `visit` with each field of a tree, outermost first. It does not go into a field for which `visit` says false. */
export function walk(tree: unknown, visit: (field: string, value: unknown) => boolean | void): void {
  if (typeof tree !== "object" || tree === null) return
  for (const [field, value] of Object.entries(tree)) if (visit(field, value) !== false) walk(value, visit)
}

/** How PL/pgSQL reads a piece of SQL. Any higher mode is an assignment. */
const STATEMENT = 0
const EXPRESSION = 2

const notFollowed = new Set(
  ["dynexecute", "dynfors", "open", "fetch", "getdiag", "commit", "rollback"].map((name) => `PLpgSQL_stmt_${name}`),
)

/** As a query, so that the expressions on both sides of the sign are walked. */
function assignmentAsQuery(text: string): string {
  const bytes = Buffer.from(text)
  const sign = scanSync(text).tokens.find((token) => token.text === ":=" || token.text === "=")
  return `select ${bytes.toString("utf8", 0, sign?.start)}, ${bytes.toString("utf8", sign?.end)}`
}

/** Every query in a PL/pgSQL function. Undefined if it builds SQL as it runs, or uses a cursor that may be another's. */
export function queriesOfPlpgsql(definition: string): string[] | undefined {
  const queries: string[] = []
  let isOpaque = false
  walk(parsePlPgSQLSync(definition), (field, value) => {
    isOpaque ||= notFollowed.has(field) || field === "dynquery"
    if (field !== "PLpgSQL_expr") return
    const { query, parseMode = STATEMENT } = value as { query: string; parseMode?: number }
    if (parseMode === STATEMENT) queries.push(query)
    else queries.push(parseMode === EXPRESSION ? `select ${query}` : assignmentAsQuery(query))
  })
  return isOpaque ? undefined : queries
}
