// The contract between the quality check and a faithfulness model.

export interface Pair {
  /** A part of the original. */
  readonly premise: string
  /** A part of the rewrite. */
  readonly hypothesis: string
}

export interface Scorer {
  /** Names the scorer in messages. */
  readonly id: string
  /**
   * One score a pair, from 0 (the hypothesis is made up) to 1 (the premise supports it). A pair that is longer than
   * the model reads gets `null` and comes back in smaller pieces: a scorer must never cut it off.
   */
  score(pairs: readonly Pair[]): Promise<readonly (number | null)[]>
}
