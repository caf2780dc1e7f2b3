// Calling one of the SQL routines in migrations/routines/ by the names of its arguments.
import type { Cell } from "./driver.ts"

type Scalar = string | number | boolean | undefined

/**
 * How each type of argument is given. A `list` holds JSON texts or digests. They travel as one text with U+001E between
 * them, which neither holds, so that a large result is not escaped on its way. `reprise._list` splits it again.
 */
interface Given {
  text: string | undefined
  boolean: boolean
  float8: number
  json: unknown
  list: ReadonlyArray<string | undefined>
  "text[]": readonly Scalar[] | undefined
  "bigint[]": readonly Scalar[]
  "float8[]": readonly Scalar[]
}

function elementOf(value: Scalar): string {
  if (typeof value !== "string") return String(value ?? null)
  return /["\\]/.test(value) ? `"${value.replace(/["\\]/g, "\\$&")}"` : `"${value}"`
}

const arrayOf = (values: readonly Scalar[] | undefined): Cell => (values ? `{${values.map(elementOf).join()}}` : null)

const encoders: { [Type in keyof Given]: (value: Given[Type]) => Cell } = {
  text: (value) => value ?? null,
  boolean: String,
  float8: String,
  json: JSON.stringify,
  list: (values) => values.join("\x1e"),
  "text[]": arrayOf,
  "bigint[]": arrayOf,
  "float8[]": arrayOf,
}

export interface RoutineCall {
  readonly sql: string
  readonly params: readonly Cell[]
}

/** `routine("_forget", { task: "text" })` gives a function from `{ task }` to `reprise._forget(_task => $1)`. */
export function routine<const Signature extends Record<string, keyof Given>>(
  name: string,
  signature: Signature,
): (args: { readonly [Name in keyof Signature]: Given[Signature[Name]] }) => RoutineCall {
  const entries = Object.entries(signature)
  const named = entries.map(([argument, type], index) => {
    const snakeCase = argument.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`)
    return `_${snakeCase} => $${index + 1}::${type === "list" ? "text" : type}`
  })
  const sql = `select * from reprise.${name}(${named.join(", ")})`
  return (args) => ({ sql, params: entries.map(([argument, type]) => encoders[type](args[argument] as never)) })
}
