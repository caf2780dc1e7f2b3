// What every step of prose compression works with.
import type { CountTokens } from "../tokens.ts"

export interface Dropped {
  readonly kind: "filler" | "repeat"
  readonly text: string
  /** How many copies were removed. */
  readonly count: number
}

export interface Edit {
  readonly original: string
  readonly countTokens: CountTokens
  /** Short form to long form. */
  readonly legend: Map<string, string>
  drop(kind: Dropped["kind"], text: string, count: number): void
}

export const legendLine = (short: string, long: string): string => `${short} = ${long}\n`

/** Tokens saved by writing `short` for each of `uses` copies of `long`, after paying for its line in the legend. */
export function legendSaving({ countTokens }: Edit, short: string, long: string, uses: number): number {
  return uses * (countTokens(` ${long}`) - countTokens(` ${short}`)) - countTokens(legendLine(short, long))
}
