// Which of Postgres's own functions and values give the same answer until a table changes.
import type { Routine } from "./catalog.ts"

/** Postgres calls these stable, not immutable, only because a setting such as the time zone shapes their output. */
const formatting = new Set(
  `array_to_json array_to_string concat concat_ws convert convert_from convert_to date_add date_subtract format
  json_agg json_agg_strict json_build_array json_build_object json_object_agg json_object_agg_strict
  json_object_agg_unique json_object_agg_unique_strict json_populate_record json_populate_recordset json_to_record
  json_to_recordset jsonb_agg jsonb_agg_strict jsonb_build_array jsonb_build_object jsonb_populate_record
  jsonb_populate_recordset jsonb_to_record jsonb_to_recordset make_timestamptz money row_to_json to_char to_date
  to_json to_jsonb to_number`.split(/\s+/),
)

/** `overloads` are the built-in functions of one name. Where one is immutable, the stable ones only use a setting. */
export function isRepeatable(name: string, argumentCount: number, overloads: readonly Routine[]): boolean {
  // With one argument, it counts from today.
  if (name === "age" && argumentCount < 2) return false
  if (overloads.some(({ volatility }) => volatility === "v")) return false
  return formatting.has(name) || overloads.some(({ volatility }) => volatility === "i")
}

/** Casts to these types look a name up in the catalogue. */
export const catalogTypes: ReadonlySet<string> = new Set(
  "class collation namespace oper operator proc procedure role type".split(" ").map((name) => `reg${name}`),
)

const LONGEST_DATE = 128

/** Whether Postgres would read the clock if it took this value for a date, as it does with 'today'. */
export function mayNameTheClock(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(mayNameTheClock)
  return (
    typeof value === "string" &&
    value.length <= LONGEST_DATE &&
    /(?<![a-z])(now|today|tomorrow|yesterday)(?![a-z])/i.test(value)
  )
}
