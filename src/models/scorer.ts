// The contract of a model that says whether one text supports another. Compression and matching both ask one.

export interface Pair {
  /** The text that is taken as true, such as a part of the original. */
  readonly premise: string
  /** The text that is checked against it, such as a part of the rewrite. */
  readonly hypothesis: string
}

export interface Scorer {
  /** Names the scorer in messages. */
  readonly id: string
  /**
   * One score a pair, from 0 (the hypothesis is made up) to 1 (the premise supports it). A pair that is longer than
   * the model reads gets `null`: a scorer must never cut it off.
   */
  score(pairs: readonly Pair[]): Promise<readonly (number | null)[]>
}

/** Asks a scorer, and rejects if its answer breaks the contract. */
export async function scoreAll(scorer: Scorer, pairs: readonly Pair[]): Promise<readonly (number | null)[]> {
  const scores = await scorer.score(pairs)
  if (scores.length !== pairs.length) throw new Error(`it gave ${scores.length} scores for ${pairs.length} pairs`)
  for (const score of scores) {
    if (score !== null && !(typeof score === "number" && score >= 0 && score <= 1)) {
      throw new Error(`it gave ${String(score)}, which is not a number from 0 to 1`)
    }
  }
  return scores
}
