// Tables for people.
import { oneLine } from "./output.ts"

export type Cell = string | number | null | undefined

/** Columns of numbers, amounts and durations are aligned to the right. */
const numeric = /^(-?[\d.,]+ ?(%|[a-zµ]{1,3})?|-?)$/

/** A longer cell is shown whole, but does not widen every other row. */
const WIDEST = 100

export function table(headings: readonly string[], rows: ReadonlyArray<readonly Cell[]>): string {
  const lines = [headings, ...rows].map((row) => row.map((cell) => oneLine(String(cell ?? ""))))
  const columns = headings.map((_, i) => ({
    width: lines.reduce((most, line) => Math.max(most, Math.min(line[i]?.length ?? 0, WIDEST)), 0),
    right: rows.length > 0 && lines.every((line, n) => n === 0 || numeric.test(line[i] ?? "")),
  }))
  const padded = (line: string[]) =>
    columns.map(({ width, right }, i) => (line[i] ?? "")[right ? "padStart" : "padEnd"](width))
  return lines.map((line) => padded(line).join("  ").trimEnd()).join("\n")
}
