// Formats a mismatch for people.
import type { Difference, Mismatch } from "../inspect/index.ts"
import { call } from "./format.ts"
import { lines } from "./output.ts"

export type ShownMismatch = Pick<Mismatch, "tool" | "args" | "key" | "reads" | "differences">

const LONGEST_ARGUMENTS = 200

const side = (value: unknown) => JSON.stringify(value) ?? "nothing"

function differenceText({ path, before, after, note }: Difference): string {
  const sides = before === undefined && after === undefined ? "" : `: stored ${side(before)}, live ${side(after)}`
  return `  ${path}${sides}${note ? ` (${note})` : ""}`
}

export function mismatchText({ tool, args, key, reads, differences }: ShownMismatch): string {
  const called = call(tool, args, LONGEST_ARGUMENTS)
  return lines(
    key === null ? called : `${called} in ${key}`,
    ...differences.map(differenceText),
    `  reads ${reads.join(", ") || "no key space"}`,
  )
}
