// Models read a few hundred words. This cuts a rewrite into pieces, all of which are scored, and finds for each the
// parts of the original that it came from.

import type { Pair } from "../../models/scorer.ts"
import { WORD } from "../words.ts"

const PIECES_PER_PREMISE = 3
/** A word in more pieces than this says little about where a piece came from. The cap keeps the search linear. */
const MAX_POSTINGS = 24
const BREAKS = [/^.*(?:[.!?]\s|[\n。！？])/s, /^.*[\s,]/s]

/** Pieces of at most `size` characters, which end with a sentence where they can, else with a word. */
function cut(text: string, size: number): string[] {
  const pieces = new Set<string>()
  for (let start = 0; start < text.length; ) {
    let piece = text.slice(start, start + size)
    if (start + size < text.length) {
      const whole = piece
      const ends = BREAKS.map((pattern) => pattern.exec(whole)?.[0])
      piece = ends.find((end) => end && end.length > size / 4) ?? whole.replace(/[\uD800-\uDBFF]$/, "")
    }
    start += piece.length
    if (piece.trim() !== "") pieces.add(piece.trim())
  }
  return [...pieces]
}

/** Words, and neighbouring words, which tell apart the pieces of a text with a small vocabulary. */
function featuresOf(text: string): Set<string> {
  const words = text.toLowerCase().replace(/[:,]/g, " ").match(WORD) ?? []
  return new Set([...words, ...words.slice(1).map((word, i) => `${words[i]} ${word}`)])
}

function indexOf(sources: readonly string[]): Map<string, number[]> {
  const index = new Map<string, number[]>()
  for (const [i, source] of sources.entries()) {
    for (const feature of featuresOf(source)) {
      const postings = index.get(feature)
      if (!postings) index.set(feature, [i])
      else if (postings.length < MAX_POSTINGS) postings.push(i)
    }
  }
  return index
}

/** Takes the piece that explains most of the hypothesis, then the one that explains most of the rest, and so on. */
function cover(hypothesis: string, index: ReadonlyMap<string, number[]>): number[] {
  let unexplained = [...featuresOf(hypothesis)].map((feature) => index.get(feature) ?? [])
  const chosen: number[] = []
  while (chosen.length < PIECES_PER_PREMISE) {
    const weights = new Map<number, number>()
    for (const postings of unexplained) {
      for (const i of postings) weights.set(i, (weights.get(i) ?? 0) + 1 / postings.length)
    }
    const [best] = [...weights].sort((a, b) => b[1] - a[1])[0] ?? []
    if (best === undefined) break
    chosen.push(best)
    unexplained = unexplained.filter((postings) => !postings.includes(best))
  }
  return chosen.length ? chosen.sort((a, b) => a - b) : [0]
}

export function pairsOf(original: string, rewrite: string, size: number): Pair[] {
  const hypotheses = cut(rewrite, size)
  if (original.length <= size * PIECES_PER_PREMISE)
    return hypotheses.map((hypothesis) => ({ premise: original, hypothesis }))
  const sources = cut(original, size)
  const index = indexOf(sources)
  return hypotheses.map((hypothesis) => ({
    premise: cover(hypothesis, index)
      .map((i) => sources[i])
      .join(" "),
    hypothesis,
  }))
}
