// The flags that name a scorer, for the commands that take one.
import { hhemScorer } from "../models/hhem.ts"
import { nliScorer } from "../models/nli.ts"
import type { Scorer } from "../models/scorer.ts"

export interface ScorerFlags {
  readonly nli?: true | string
  readonly hhem?: string
}

export function scorerOf({ nli, hhem }: ScorerFlags): Scorer | undefined {
  if (hhem) return hhemScorer({ url: hhem })
  return nli ? nliScorer(nli === true ? {} : { model: nli }) : undefined
}
