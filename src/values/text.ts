// Checks of users' input, and the cleaning of text for Postgres, which holds neither U+0000 nor half a surrogate pair.
import { InvalidInput } from "./errors.ts"
import { limits } from "./limits.ts"

/** Replaces those characters and the store's field separators. Different texts may become equal, so use it only for display. */
export const printable = (text: string): string =>
  /[\0\x1c-\x1f\ud800-\udfff]/.test(text) ? text.replace(/[\p{Cs}\0\x1c-\x1f]/gu, "\ufffd") : text

/** Makes JSON text acceptable to `jsonb`. `JSON.stringify` has written the forbidden characters as escapes. */
export const jsonbSafe = (json: string): string =>
  json.includes("\\u") ? json.replace(/\\(?:(u0000|ud[89a-f]..)|.)/g, (all, bad) => (bad ? "\ufffd" : all)) : json

/** Checks a tool's name or a namespace. Both are stored and compared exactly as given. */
export function checkName(value: unknown, field: string): string {
  if (typeof value === "string" && value !== "" && value.length <= limits.nameLength && !/[\p{Cc}\p{Cs}]/u.test(value))
    return value
  throw new InvalidInput(field, `must be a string of 1 to ${limits.nameLength} characters without control characters.`)
}

export function checkChoice<const T>(value: unknown, field: string, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T
  throw new InvalidInput(field, `must be one of ${choices.map((choice) => JSON.stringify(choice)).join(", ")}.`)
}

/** For an edge that passes on a namespace which its own caller may have left out. */
export const inNamespace = (namespace: string | undefined): { namespace?: string } =>
  namespace === undefined ? {} : { namespace }

export function checkFunction<Fn>(fn: Fn, options: { readonly name?: unknown } | undefined): Fn {
  if (typeof fn === "function") return fn
  throw new InvalidInput(`Tool "${String(options?.name)}"`, "needs a function to run.")
}

export function checkBody(body: unknown, owner: string): void {
  if (typeof body !== "function") throw new InvalidInput(owner, "needs a function as its body.")
}
