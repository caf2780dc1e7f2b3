// Formats times, amounts and values for the cells of a table.
import { callLabel, cut } from "../values/labels.ts"
import { DAY, HOUR, MINUTE, SECOND } from "../values/limits.ts"

export const count = (n: number): string => Math.round(n).toLocaleString("en")

export { counted, cut } from "../values/labels.ts"

const units = [
  [2 * DAY, DAY, "d"],
  [2 * HOUR, HOUR, "h"],
  [2 * MINUTE, MINUTE, "min"],
  [SECOND, SECOND, "s"],
] as const

export function duration(ms: number | null): string {
  if (ms === null) return "-"
  const [, size, unit] = units.find(([least]) => Math.abs(ms) >= least) ?? [0, 1, "ms"]
  const amount = ms / size
  return `${Math.abs(amount) < 10 ? Number(amount.toPrecision(2)) : count(amount)} ${unit}`
}

/** Such as "3 h ago" or "in 12 h". */
export function relative(time: string): string {
  const ahead = Date.parse(time) - Date.now()
  if (Math.abs(ahead) < SECOND) return "now"
  if (ahead > 36_500 * DAY) return "never"
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`
}

/** In UTC, to the second. */
export const exact = (time: string): string => time.replace(/\.\d+Z$/, "Z")

export const percent = (share: number | null): string => (share === null ? "-" : `${(share * 100).toFixed(1)}%`)

export const brief = (value: unknown, width: number): string => cut(JSON.stringify(value) ?? "nothing", width)

export const call = (tool: string, args: unknown, width = 48): string =>
  callLabel(tool, JSON.stringify(args) ?? "", width)
