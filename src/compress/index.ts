// reprise/compress: fewer tokens for a model to read, with a check of what that cost. It needs no engine or store.

export { type HhemOptions, hhemScorer } from "../models/hhem.ts"
export { type NliOptions, nliScorer } from "../models/nli.ts"
export type { Pair, Scorer } from "../models/scorer.ts"
export { type Compressed, compressText, compressToolResult } from "./compress.ts"
export { TextTooLarge } from "./input.ts"
export { expandJson } from "./json/read.ts"
export type { Dropped } from "./prose/edit.ts"
export { checkQuality, type Quality, type QualityOptions } from "./quality/check.ts"
