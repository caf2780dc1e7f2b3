// Parses durations as people type them. A bare number is refused, because it could mean seconds or milliseconds.
import * as Duration from "effect/Duration"
import { InvalidInput } from "./errors.ts"
import { DAY, FOREVER, HOUR, MINUTE, SECOND } from "./limits.ts"

/** `"90 seconds"`, `"5m"`, `"1h 30m"`, `"forever"`, `0`, or an Effect `Duration`. */
export type DurationInput = string | 0 | Duration.Duration

const units: ReadonlyArray<readonly [RegExp, number]> = [
  [/^(ms|msecs?|millis?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, SECOND],
  [/^(m|mins?|minutes?)$/, MINUTE],
  [/^(h|hrs?|hours?)$/, HOUR],
  [/^(d|days?)$/, DAY],
  [/^(w|wks?|weeks?)$/, 7 * DAY],
  [/^(y|yrs?|years?)$/, 365 * DAY],
]

function parse(input: string): number {
  // In many tools a capital M is a month.
  if (/\d\s*M(?![a-zA-Z])/.test(input)) return Number.NaN
  const text = input.trim().toLowerCase()
  if (text === "forever") return FOREVER
  if (text === "0") return 0
  let total = 0
  const rest = text.replace(/(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)[\s,]*/gy, (_, amount: string, unit: string) => {
    total += Number(amount) * (units.find(([name]) => name.test(unit))?.[1] ?? Number.NaN)
    return ""
  })
  return text !== "" && rest === "" ? total : Number.NaN
}

/** Milliseconds, at most `FOREVER`. `field` names the option in the error. */
export function toMillis(input: unknown, field: string): number {
  if (input === 0) return 0
  const ms = typeof input === "string" ? parse(input) : Duration.isDuration(input) ? Duration.toMillis(input) : -1
  if (ms >= 0) return Math.min(ms, FOREVER)
  const given =
    typeof input === "string"
      ? JSON.stringify(input)
      : typeof input === "number" || input === null
        ? input
        : typeof input
  throw new InvalidInput(
    field,
    `is ${given}. Give a duration with its unit, such as "90 seconds" or "5m", "forever", or 0.`,
  )
}

export const toMillisOr = <T>(input: unknown, field: string, fallback: T): number | T =>
  input === undefined ? fallback : toMillis(input, field)
