// reprise/semantic: a reworded request finds the result of an earlier one.
export type { Matcher } from "../values/matcher.ts"
export { type CalibrateOptions, type Calibration, calibrate, formatCalibration } from "./calibrate.ts"
export type { Embedder } from "./embedder.ts"
export { type LocalEmbedderOptions, localEmbedder } from "./local.ts"
export { type SemanticOptions, semantic } from "./matcher.ts"
export { type OpenAIEmbedderOptions, openAIEmbedder } from "./openai.ts"
export { type Pair, readPairs } from "./pairs.ts"
