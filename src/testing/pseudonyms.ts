// Stand-ins for personal data. While a fixture is recorded, the test is handed them in place of the real values, and a
// tool that it passes one to gets the real value back. So the recording run makes the very calls that a replay will.
import { InvalidInput } from "../values/errors.ts"
import { DAY } from "../values/limits.ts"
import { parseContainer } from "../values/parse.ts"
import { isSecretName } from "../values/secrets.ts"

/** Names of fields, and patterns of text. */
export type Scrub = ReadonlyArray<string | RegExp>

const EMAIL = /(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})*\.[a-z]{2,24}\b/gi
const STAND_IN = /scrubbed-\d+-(?:mail@example\.com|text)/g
/** A shorter value, such as "DE", would be found in much text that has nothing to do with it. */
const MIN_SOUGHT = 4
const FIRST_NUMBER = 990_000_001
const FIRST_DATE = Date.UTC(1901, 0, 1)

type Leaf = string | number | bigint | Date
type Replace = (leaf: Leaf, isPersonal: boolean) => unknown

const escaped = (text: string) =>
  text.replace(/[^\p{L}\p{N}\s]/gu, (sign) => `\\u{${sign.codePointAt(0)?.toString(16)}}`)
const idOf = (leaf: Leaf) => (leaf instanceof Date ? `date ${leaf.getTime()}` : `${typeof leaf} ${leaf}`)

export class Pseudonyms {
  private readonly names: readonly string[]
  private readonly patterns: readonly RegExp[]
  private readonly standIns = new Map<string, Leaf>()
  private readonly reals = new Map<string, Leaf>()
  /** Finds the personal texts that are known so far inside other text. */
  private sought: RegExp | undefined

  constructor(scrub: Scrub) {
    if (!Array.isArray(scrub) || !scrub.every((each) => typeof each === "string" || each instanceof RegExp))
      throw new InvalidInput(
        "scrub",
        'must be false, or a list of field names and patterns, such as ["name", /DE\\d{20}/].',
      )
    this.names = scrub.filter((each) => typeof each === "string")
    const given = scrub.filter((each) => each instanceof RegExp)
    this.patterns = [EMAIL, ...given.map((each) => new RegExp(each, `${each.flags.replace(/[gy]/g, "")}g`))]
  }

  /** Changes the value in place, so it must be a copy. */
  hide(value: unknown): unknown {
    return this.hideTexts(this.walk(value, false, (leaf, isPersonal) => (isPersonal ? this.standIn(leaf) : leaf)))
  }

  /** Like `hide`, but it goes only by patterns and by known values, and ignores the names of fields. */
  hideTexts(value: unknown): unknown {
    return this.walk(value, false, (leaf) => (typeof leaf === "string" ? this.hideText(leaf) : leaf))
  }

  /** Changes the value in place, so it must be a copy. */
  reveal(value: unknown): unknown {
    const real = (leaf: Leaf) => this.reals.get(idOf(leaf)) ?? leaf
    return this.walk(value, false, (leaf) =>
      typeof leaf === "string" ? leaf.replace(STAND_IN, (found) => String(real(found))) : real(leaf),
    )
  }

  hideText(text: string): string {
    this.sought ??= this.seek()
    // Stand-ins are stepped over, so that a pattern never matches a part of one.
    const outsideStandIns = (all: string, pattern: RegExp) =>
      all
        .split(new RegExp(`(${STAND_IN.source})`))
        .map((part, index) => (index % 2 ? part : part.replace(pattern, (found) => String(this.standIn(found)))))
        .join("")
    return [...this.patterns, this.sought].reduce(outsideStandIns, text)
  }

  private seek(): RegExp {
    const texts = [...this.reals.values()].filter((real) => typeof real === "string" && real.length >= MIN_SOUGHT)
    const longestFirst = (texts as string[]).sort((a, b) => b.length - a.length).map(escaped)
    return new RegExp(`(?<![\\p{L}\\p{N}])(?:${longestFirst.join("|") || "(?!)"})(?![\\p{L}\\p{N}])`, "gu")
  }

  /** Equal values get the same stand-in. It has the real value's type, and reveals nothing else of it. */
  private standIn(real: Leaf): Leaf {
    if (real === "" || this.reals.has(idOf(real))) return real
    const known = this.standIns.get(idOf(real))
    if (known !== undefined) return known
    const count = this.standIns.size
    let made: Leaf = `scrubbed-${count + 1}-${String(real).includes("@") ? "mail@example.com" : "text"}`
    if (real instanceof Date) made = new Date(FIRST_DATE + count * DAY)
    else if (typeof real === "number") made = FIRST_NUMBER + count
    else if (typeof real === "bigint") made = BigInt(FIRST_NUMBER + count)
    this.standIns.set(idOf(real), made)
    this.reals.set(idOf(made), real)
    this.sought = undefined
    return made
  }

  private walk(value: unknown, isPersonal: boolean, replace: Replace, seen = new Set<unknown>()): unknown {
    const inner = (part: unknown, name?: unknown) =>
      this.walk(part, isPersonal || (typeof name === "string" && isSecretName(name, this.names)), replace, seen)
    if (typeof value === "string") {
      // MCP servers and several frameworks answer with JSON as text.
      const json = isPersonal ? undefined : parseContainer(value)
      if (json === undefined) return replace(value, isPersonal)
      const [before, after] = [JSON.stringify(json), JSON.stringify(inner(json))]
      return after === before ? value : after
    }
    if (typeof value === "number" || typeof value === "bigint" || value instanceof Date)
      return replace(value, isPersonal)
    if (value instanceof URL) return new URL(String(inner(decodeURI(value.href).replaceAll("%40", "@"))))
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value) || seen.has(value)) return value
    seen.add(value)
    if (value instanceof Set) return new Set([...value].map((item) => inner(item)))
    if (value instanceof Map) return new Map([...value].map(([key, item]) => [inner(key), inner(item, key)]))
    for (const [name, field] of Object.entries(value)) {
      // An address may be a key, as in a table by customer.
      const key = Array.isArray(value) ? name : String(replace(name, false))
      const changed = name === "_tag" ? field : inner(field, name)
      if (key !== name) Reflect.deleteProperty(value, name)
      if (key !== name || changed !== field) Reflect.set(value, key, changed)
    }
    return value
  }
}
