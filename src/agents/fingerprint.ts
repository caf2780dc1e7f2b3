// Reduces a framework's prompts, settings and schemas to text that is the same in every process.
import { canonical, digest } from "../values/keys.ts"
import { base64Of } from "../values/shape.ts"
import { at, callOn, isObject, type Loose } from "./shapes.ts"

/** A digest of the value as it would be sent: as JSON, in any key order, with bytes and schemas spelt out. */
export function fingerprint(value: unknown, rewrite = (text: string) => text): string {
  const json = JSON.stringify(value, function (this: Loose, key, shown: unknown) {
    const raw = this[key]
    if (typeof raw === "bigint") return `${raw}n`
    if (ArrayBuffer.isView(raw) || raw instanceof ArrayBuffer) return digest(base64Of(raw))
    if (!isObject(raw)) return typeof shown === "string" ? rewrite(shown) : shown
    // A LangChain tool's own JSON names only its class.
    if (raw.lc_namespace && raw.schema) return [raw.name, raw.description, schemaText(raw.schema)]
    return "~standard" in raw ? schemaText(raw) : shown
  })
  return digest(canonical(JSON.parse(json ?? "null"), "prompt"))
}

/** For a schema that has no JSON Schema, such as Zod 3's or one with a date: its definition, each part once. */
function definitionText(schema: Loose): string {
  const seen = new Map<unknown, number>()
  return JSON.stringify(schema, function (this: Loose, key) {
    const part = key === "shape" && typeof this[key] === "function" ? callOn(this, key) : this[key]
    if (key === "defaultValue") return undefined
    if (seen.has(part)) return seen.get(part)
    if (typeof part === "function" || typeof part === "bigint" || part instanceof RegExp) return String(part)
    if (isObject(part)) seen.set(part, seen.size)
    return at(part, "_zod", "def") ?? at(part, "_def") ?? part
  })
}

function convert(schema: Loose): string {
  const converter = at(schema, "~standard", "jsonSchema")
  if (!isObject(converter)) return definitionText(isObject(schema.jsonSchema) ? schema.jsonSchema : schema)
  try {
    // A default may be made anew each time, as an id or today's date is.
    const jsonSchema = callOn(converter, "input", { target: "draft-07" })
    return JSON.stringify(jsonSchema, (key, part: unknown) => (key === "default" ? undefined : part))
  } catch {
    return definitionText(schema)
  }
}

const texts = new WeakMap<object, string>()

/** The same text in every process for one schema: a Standard Schema, JSON Schema, or the AI SDK's wrappers of those. */
export function schemaText(schema: unknown): string {
  const given: unknown = typeof schema === "function" && !("~standard" in schema) ? schema() : schema
  if (!isObject(given) && typeof given !== "function") return ""
  const text = texts.get(given) ?? convert(typeof given === "function" ? pickStandard(given) : given)
  texts.set(given, text)
  return text
}

/** ArkType's schemas are functions. */
const pickStandard = (schema: object): Loose => ({ "~standard": (schema as Loose)["~standard"] })
