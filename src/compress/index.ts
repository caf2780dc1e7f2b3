// reprise/compress: fewer tokens for a model to read, with a check of what that cost. It needs no engine or store.
export { type Compressed, compressText, compressToolResult } from "./compress.ts"
export { TextTooLarge } from "./input.ts"
export { expandJson } from "./json/read.ts"
export type { Dropped } from "./prose/edit.ts"
export { checkQuality, type Quality, type QualityOptions } from "./quality/check.ts"
export { type HhemOptions, hhemScorer } from "./quality/hhem.ts"
export { type NliOptions, nliScorer } from "./quality/nli.ts"
export type { Pair, Scorer } from "./quality/scorer.ts"
