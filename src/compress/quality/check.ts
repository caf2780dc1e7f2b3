// Scores a rewrite against its original. Only the scorer gives a score. If it fails, the score is `null`, with the reason.

import { type Scorer, scoreAll } from "../../models/scorer.ts"
import { checkOptions } from "../../values/options.ts"
import { messageOf } from "../../values/thrown.ts"
import { requireText } from "../input.ts"
import { shareOfFactsKept } from "./facts.ts"
import { pairsOf } from "./pieces.ts"

export interface QualityOptions {
  /** `false` turns the scorer off. By default it runs when there is one. */
  readonly qualityCheck?: boolean | undefined
  readonly scorer?: Scorer | undefined
}

export interface Faithfulness {
  /** The scorer's score for the weakest piece: 1 is faithful, 0 is made up. `null` if nothing was scored. */
  readonly faithfulness: number | null
  /** Why `faithfulness` is `null`. */
  readonly qualityReason?: string
  /** The piece that `faithfulness` comes from. */
  readonly weakestPiece?: string
}

export interface Quality extends Faithfulness {
  /** The share of the original's numbers, identifiers, names, negations and inline code that is still there. */
  readonly factsKept: number
}

/** Characters in a piece. The first suits English and a 512-token model; the rest are for denser text. */
const PIECE_SIZES = [400, 200, 100, 40]
const BATCH = 16
const known = new Set(["qualityCheck", "scorer"])

const unscored = (qualityReason: string): Faithfulness => ({ faithfulness: null, qualityReason })

/** Resolves to `undefined` if a piece of this size is too long for the model. */
async function scoreAt(size: number, original: string, rewrite: string, scorer: Scorer) {
  const pairs = pairsOf(original, rewrite, size)
  let weakest = { faithfulness: Infinity, weakestPiece: "" }
  for (let start = 0; start < pairs.length; start += BATCH) {
    const batch = pairs.slice(start, start + BATCH)
    const scores = await scoreAll(scorer, batch)
    for (const [i, { hypothesis }] of batch.entries()) {
      const score = scores[i]
      if (typeof score !== "number") return undefined
      // The weakest piece decides: in a mean, a long text would hide a false sentence.
      if (score < weakest.faithfulness) weakest = { faithfulness: score, weakestPiece: hypothesis }
    }
  }
  return weakest
}

export async function scoreRewrite(original: string, rewrite: string, options: QualityOptions): Promise<Faithfulness> {
  checkOptions(options, "the quality check", known)
  const { qualityCheck, scorer } = options
  if (qualityCheck === false) return unscored("The quality check is off.")
  if (!scorer) return unscored("No scorer is set. Pass scorer: nliScorer() or hhemScorer({ url }).")
  if (rewrite.trim() === "") return unscored("There is no text to score.")
  try {
    for (const size of PIECE_SIZES) {
      const weakest = await scoreAt(size, original, rewrite, scorer)
      if (weakest) return weakest
    }
    throw new Error("even the smallest pieces are longer than it reads")
  } catch (error) {
    return unscored(`The scorer ${scorer.id} failed: ${messageOf(error)}`)
  }
}

/** The checks of `compressText`, for a rewrite from elsewhere, such as a model's summary. */
export async function checkQuality(original: string, rewrite: string, options: QualityOptions = {}): Promise<Quality> {
  requireText(original)
  requireText(rewrite)
  return { factsKept: shareOfFactsKept(original, rewrite), ...(await scoreRewrite(original, rewrite, options)) }
}
