// Counts, for each threshold, what a matcher would serve on labelled pairs, beside similarity alone.
import { InvalidInput } from "../values/errors.ts"
import { type SemanticOptions, semantic } from "./matcher.ts"
import type { Pair } from "./pairs.ts"

export interface CalibrateOptions extends Pick<SemanticOptions, "embedder" | "verify"> {
  /** Default: 0.70 to 0.99. */
  readonly thresholds?: readonly number[]
}

export interface Tally {
  /** Pairs that match, right or wrong. */
  readonly hits: number
  /** Those of them that are labelled different. */
  readonly wrongHits: number
}

export interface Calibration {
  readonly embedder: string
  /** The id of the scorer that verified, if one did. */
  readonly scorer?: string
  readonly defaultThreshold: number
  readonly pairs: number
  readonly same: number
  /** Pairs with a text that is never matched, such as one longer than the model reads. */
  readonly unmatchable: number
  readonly rows: readonly (Tally & { readonly threshold: number; readonly cosineAlone: Tally })[]
}

/** Their vectors are in memory together. */
const PAIRS_AT_ONCE = 64

const cosine = (a: readonly number[], b: readonly number[]): number =>
  a.reduce((sum, value, at) => sum + value * (b[at] ?? 0), 0)

export async function calibrate(pairs: readonly Pair[], options: CalibrateOptions = {}): Promise<Calibration> {
  const { thresholds = [0.7, 0.75, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99], ...settings } = options
  const matchers = thresholds.toSorted((a, b) => a - b).map((threshold) => semantic({ ...settings, threshold }))
  const [loosest] = matchers
  if (loosest === undefined) throw new InvalidInput("thresholds", "must hold at least one number.")

  const scored: { same: boolean; score: number; safe: boolean }[] = []
  for (let start = 0; start < pairs.length; start += PAIRS_AT_ONCE) {
    const some = pairs.slice(start, start + PAIRS_AT_ONCE)
    const vectors = await loosest.embedAll(some.flatMap(({ a, b }) => [a, b]))
    for (const [at, { a, b, same }] of some.entries()) {
      const [stored, asked] = vectors.slice(2 * at)
      if (!stored || !asked) continue
      const score = cosine(stored, asked)
      scored.push({ same, score, safe: (await loosest.choose(b, [{ text: a, score }])) === 0 })
    }
  }
  const tally = (hits: typeof scored): Tally => ({
    hits: hits.length,
    wrongHits: hits.filter(({ same }) => !same).length,
  })
  return {
    embedder: loosest.id,
    ...(typeof settings.verify === "object" && { scorer: settings.verify.id }),
    defaultThreshold: semantic(settings).threshold,
    pairs: pairs.length,
    same: pairs.filter(({ same }) => same).length,
    unmatchable: pairs.length - scored.length,
    rows: matchers.map(({ threshold }) => {
      const near = scored.filter(({ score }) => score >= threshold)
      return { threshold, ...tally(near.filter(({ safe }) => safe)), cosineAlone: tally(near) }
    }),
  }
}

/** The report as a table for a terminal. */
export function formatCalibration(calibration: Calibration): string {
  const { embedder, scorer, defaultThreshold, pairs, same, unmatchable, rows } = calibration
  const cells = ({ hits, wrongHits }: Tally) => [
    hits,
    `${wrongHits} (${hits ? ((100 * wrongHits) / hits).toFixed(1) : "0.0"}%)`,
  ]
  const table = [
    ["threshold", "hits", "wrong hits", "cosine hits", "cosine wrong"],
    ...rows.map((row) => [row.threshold, ...cells(row), ...cells(row.cosineAlone)]),
  ]
  return [
    `${pairs} pairs (${same} same, ${pairs - same} different) with ${embedder}; default threshold ${defaultThreshold}`,
    ...(scorer === undefined ? [] : [`Matches are verified by ${scorer}.`]),
    ...(unmatchable > 0
      ? [`${unmatchable} hold a text that is never matched, such as one longer than the model reads.`]
      : []),
    ...(same === pairs ? ["No pair is labelled different, so no wrong hit can show. Add some near misses."] : []),
    "",
    ...table.map((row) => row.map((cell, at) => String(cell).padStart(at === 0 ? 9 : 14)).join("")),
  ].join("\n")
}
