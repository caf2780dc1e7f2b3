// Builds the value of a `semantic` option from an embedder, the guards and the verifier.
import { inspect } from "node:util"
import { InvalidInput } from "../values/errors.ts"
import type { Matcher } from "../values/matcher.ts"
import { checkChoice, checkOptions } from "../values/text.ts"
import { type Embedder, longestText, unitVector, unitVectors } from "./embedder.ts"
import { difference } from "./guards.ts"
import { defaultModel, localEmbedder } from "./local.ts"
import { read } from "./reading.ts"
import { type PickText, split } from "./split.ts"
import { verified } from "./verifier.ts"

export interface SemanticOptions<Args extends readonly unknown[] = never[]> {
  /** Default: `localEmbedder()`. */
  readonly embedder?: Embedder
  /** The least cosine similarity. Default: 0.75 for the default model with its verifier, else 0.95. */
  readonly threshold?: number
  /** The free text: a function of the arguments, or a field of the first one. Default: the first, if a string. */
  readonly text?: string | ((...args: Args) => string | undefined)
  /** Whether the verifier follows the guards. Default: only for the default model, whose scores it is set for. */
  readonly verify?: boolean
}

const known = new Set(["embedder", "threshold", "text", "verify"])

function picker(text: unknown): PickText {
  if (text === undefined) return (first) => first
  if (typeof text === "function") return text as PickText
  if (typeof text === "string") return (first) => (first as Record<string, unknown> | undefined)?.[text]
  throw new InvalidInput("text", "of semantic() must be a function of the arguments, or the name of a field.")
}

export function semantic<Args extends readonly unknown[] = never[]>(options: SemanticOptions<Args> = {}): Matcher {
  checkOptions(options, "semantic()", known)
  const { embedder = localEmbedder() } = options
  if (typeof embedder?.id !== "string" || embedder.id === "" || typeof embedder.embed !== "function") {
    throw new InvalidInput("embedder", "of semantic() must be { id, embed(texts) }, where id names the model.")
  }
  const isDefault = embedder.id.includes(defaultModel)
  const { verify = isDefault, threshold = isDefault && verify ? 0.75 : 0.95 } = options
  checkChoice(verify, "verify of semantic()", [true, false])
  if (typeof threshold !== "number" || !(threshold >= 0 && threshold <= 1)) {
    throw new InvalidInput("threshold", `of semantic() must be a number from 0 to 1, not ${inspect(threshold)}.`)
  }
  const pick = picker(options.text)

  return {
    id: embedder.id,
    threshold,
    split: (args) => split(pick, args),
    embed: (text) => unitVector(embedder, text),
    embedAll: (texts) => unitVectors(embedder, texts),
    async choose(text, candidates) {
      if (text.length > longestText || candidates.length === 0) return undefined
      const asked = read(text)
      const index = candidates.findIndex((candidate) => {
        if (!(candidate.score >= threshold) || candidate.text.length > longestText) return false
        if (candidate.text === text) return true
        const stored = read(candidate.text)
        return difference(asked, stored) === undefined && (!verify || verified(asked, stored, candidate.score))
      })
      return index < 0 ? undefined : index
    },
  }
}
