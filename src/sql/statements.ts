// What a text does to the connection that runs it: transactions, savepoints, and settings that change answers.

import type { FuncCall, Node, RangeVar, TransactionStmt, VariableSetStmt } from "libpg-query"
import { BoundedMap } from "../values/bounded.ts"
import { MB } from "../values/limits.ts"
import { namesOf, nodeOf, parse, walk } from "./parser.ts"
import { TEMPORARY_TABLE } from "./settings.ts"

export type Action =
  | { readonly kind: "begin" | "commit" | "rollback" | "prepare" }
  | { readonly kind: "savepoint" | "release" | "rollback to"; readonly name: string }
  /** `setting` is a number where that parameter names it. `isLocal`, likewise, where that parameter says so. */
  | { readonly kind: "set"; readonly setting: string | number; readonly isLocal: boolean | number }
  | { readonly kind: "reset"; readonly setting: string | undefined }

export interface Statements {
  readonly actions: readonly Action[]
  /** False for a text that only controls a transaction. */
  readonly touchesData: boolean
  /** Whether it has a statement that changes data. A function that it calls may do so too. */
  readonly writes: boolean
  /** Or runs a procedure or a `do` block. */
  readonly callsFunction: boolean
  /** It has an `in`, an `any` or an `or` among its conditions, and so may ask for the keys of several callers. */
  readonly hasChoice: boolean
  /** It writes columns with their schema, as Prisma does. That sends all the `findUnique` calls of a tick as the first caller. */
  readonly namesSchemas: boolean
  /** The tables that it names, for when nothing more can be found out. */
  readonly tables: readonly string[]
}

function transactionActions({ kind, chain, savepoint_name: name = "" }: TransactionStmt): Action[] {
  const chained: Action[] = chain ? [{ kind: "begin" }] : []
  switch (kind) {
    case "TRANS_STMT_BEGIN":
    case "TRANS_STMT_START":
      return [{ kind: "begin" }]
    case "TRANS_STMT_COMMIT":
      return [{ kind: "commit" }, ...chained]
    case "TRANS_STMT_ROLLBACK":
      return [{ kind: "rollback" }, ...chained]
    case "TRANS_STMT_PREPARE":
      return [{ kind: "prepare" }]
    case "TRANS_STMT_SAVEPOINT":
      return [{ kind: "savepoint", name }]
    case "TRANS_STMT_RELEASE":
      return [{ kind: "release", name }]
    case "TRANS_STMT_ROLLBACK_TO":
      return [{ kind: "rollback to", name }]
    default:
      return []
  }
}

function settingAction({ kind, name, is_local = false }: VariableSetStmt): Action {
  const setting = name?.toLowerCase()
  const isReset = kind === "VAR_RESET" || kind === "VAR_RESET_ALL" || (kind === "VAR_SET_DEFAULT" && !is_local)
  return isReset ? { kind: "reset", setting } : { kind: "set", setting: setting ?? "", isLocal: is_local }
}

function setConfigAction({ args: [name, , local] = [] }: FuncCall): Action {
  const parameter = (node: Node | undefined) => nodeOf("ParamRef", nodeOf("TypeCast", node)?.arg ?? node)?.number
  return {
    kind: "set",
    setting: parameter(name) ?? nodeOf("A_Const", name)?.sval?.sval?.toLowerCase() ?? "a setting",
    isLocal: parameter(local) ?? nodeOf("A_Const", local)?.boolval?.boolval === true,
  }
}

function read(text: string): Statements {
  const actions: Action[] = []
  const tables = new Set<string>()
  let touchesData = false
  let writes = false
  let callsFunction = false
  let hasChoice = false
  let namesSchemas = false
  for (const statement of parse(text)) {
    const control = nodeOf("TransactionStmt", statement)
    const setting = nodeOf("VariableSetStmt", statement)
    touchesData ||= !control && setting?.name !== "TRANSACTION"
    if (control) actions.push(...transactionActions(control))
    else if (setting) actions.push(settingAction(setting))
    else
      walk(statement, (field, value) => {
        writes ||= field.endsWith("Stmt") && field !== "SelectStmt"
        callsFunction ||= field === "FuncCall" || field === "CallStmt" || field === "DoStmt"
        hasChoice ||=
          (field === "kind" && (value === "AEXPR_IN" || value === "AEXPR_OP_ANY")) ||
          (field === "boolop" && value === "OR_EXPR")
        namesSchemas ||= field === "fields" && (value as Node[]).length === 3
        if (field === "RangeVar") tables.add((value as RangeVar).relname ?? "")
        if (field === "relpersistence" && value === "t")
          actions.push({ kind: "set", setting: TEMPORARY_TABLE, isLocal: false })
        if (field === "FuncCall" && namesOf((value as FuncCall).funcname).at(-1) === "set_config")
          actions.push(setConfigAction(value as FuncCall))
      })
  }
  return {
    actions,
    touchesData,
    writes,
    callsFunction,
    hasChoice,
    namesSchemas,
    tables: [...tables],
  }
}

/** The server will most likely refuse it too. If not, the analysis of a step's query says that it could not be read. */
const UNREADABLE: Statements = {
  actions: [],
  touchesData: true,
  writes: true,
  callsFunction: true,
  hasChoice: false,
  namesSchemas: false,
  tables: [],
}

const known = new BoundedMap<string, Statements>(8 * MB)

export function statementsOf(text: string): Statements {
  let statements = known.get(text)
  if (statements) return statements
  try {
    statements = read(text)
  } catch {
    statements = UNREADABLE
  }
  known.set(text, statements, text.length + 200)
  return statements
}
