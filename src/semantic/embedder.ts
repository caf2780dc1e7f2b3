// What turns texts into vectors, and the checks that every embedder's answer goes through.
import { InvalidInput } from "../values/errors.ts"

export interface Embedder {
  /** Names the model and every setting that changes its vectors. Vectors of different ids are never compared. */
  readonly id: string
  embed(texts: string[]): Promise<number[][]>
  /** Whether the model reads all of the text. Without it, texts of up to 500 characters are taken to fit. */
  fits?(text: string): boolean | Promise<boolean>
}

/** Requests are short. This also bounds the guards' work, which is quadratic in places. */
export const longestText = 2000
/** About 128 tokens, the least that common embedding models read. */
export const safeLength = 500

/** Undefined for a text that may not be matched: blank, too long, or given no direction by the model. */
export async function unitVector(embedder: Embedder, text: string): Promise<number[] | undefined> {
  if (text.length > longestText || text.trim() === "") return undefined
  if (!(await (embedder.fits?.(text) ?? text.length <= safeLength))) return undefined
  const answer = await embedder.embed([text])
  const vector = Array.from(answer?.length === 1 ? (answer[0] ?? []) : [])
  if (vector.length === 0 || !vector.every(Number.isFinite)) {
    throw new InvalidInput("embedder", `"${embedder.id}" must return one array of finite numbers for each text.`)
  }
  const length = Math.hypot(...vector)
  return length === 0 ? undefined : vector.map((value) => value / length)
}
