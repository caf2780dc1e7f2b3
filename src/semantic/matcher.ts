// Builds the value of a `semantic` option from an embedder, the guards and the verifier.
import { inspect } from "node:util"
import { type Scorer, scoreAll } from "../models/scorer.ts"
import { InvalidInput } from "../values/errors.ts"
import type { Matcher } from "../values/matcher.ts"
import { checkOptions } from "../values/options.ts"
import { messageOf } from "../values/thrown.ts"
import { type Embedder, longestText, unitVector, unitVectors } from "./embedder.ts"
import { difference, otherSubject } from "./guards.ts"
import { defaultModel, localEmbedder } from "./local.ts"
import { read } from "./reading.ts"
import { isForbidden } from "./reworded.ts"
import { type PickText, split } from "./split.ts"
import { verified } from "./verifier.ts"

export interface SemanticOptions<Args extends readonly unknown[] = never[]> {
  /** Default: `localEmbedder()`. */
  readonly embedder?: Embedder
  /** The least cosine similarity. Default: 0.75 with a scorer, or for the default model with its word rules; else 0.95. */
  readonly threshold?: number
  /** The free text: a function of the arguments, or a field of the first one. Default: the first, if a string. */
  readonly text?: string | ((...args: Args) => string | undefined)
  /**
   * What decides after the guards: a scorer such as `nliScorer()`, the word rules (`true`), or the threshold alone.
   * Default: the word rules for the default model, whose scores they are set for, else `false`.
   */
  readonly verify?: boolean | Scorer
}

const LEAST_SUPPORT = 0.5
const known = new Set(["embedder", "threshold", "text", "verify"])

function picker(text: unknown): PickText {
  if (text === undefined) return (first) => first
  if (typeof text === "function") return text as PickText
  if (typeof text === "string") return (first) => (first as Record<string, unknown> | undefined)?.[text]
  throw new InvalidInput("text", "of semantic() must be a function of the arguments, or the name of a field.")
}

/** Each text must follow from the other: "my account history" supports "my account", but not the other way round. */
async function meanTheSame(scorer: Scorer, a: string, b: string): Promise<boolean> {
  const scores = await scoreAll(scorer, [
    { premise: a, hypothesis: b },
    { premise: b, hypothesis: a },
  ]).catch((cause: unknown) => {
    throw new Error(`The scorer ${scorer.id} failed: ${messageOf(cause)}`, { cause })
  })
  return scores.every((score) => score !== null && score >= LEAST_SUPPORT)
}

export function semantic<Args extends readonly unknown[] = never[]>(options: SemanticOptions<Args> = {}): Matcher {
  checkOptions(options, "semantic()", known)
  const { embedder = localEmbedder() } = options
  if (typeof embedder?.id !== "string" || embedder.id === "" || typeof embedder.embed !== "function") {
    throw new InvalidInput("embedder", "of semantic() must be { id, embed(texts) }, where id names the model.")
  }
  const isDefault = embedder.id.includes(defaultModel)
  const { verify = isDefault, threshold = (isDefault && verify) || verify instanceof Object ? 0.75 : 0.95 } = options
  if (typeof verify !== "boolean" && typeof verify?.score !== "function") {
    throw new InvalidInput("verify", "of semantic() must be true, false or a scorer, as in verify: nliScorer().")
  }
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
      for (const [index, candidate] of candidates.entries()) {
        if (!(candidate.score >= threshold) || candidate.text.length > longestText) continue
        if (candidate.text === text) return index
        const stored = read(candidate.text)
        const isMatch =
          typeof verify === "boolean"
            ? !difference(asked, stored) &&
              !otherSubject(asked, stored) &&
              (!verify || verified(asked, stored, candidate.score))
            : !isForbidden(asked, stored) && (await meanTheSame(verify, text, candidate.text))
        if (isMatch) return index
      }
      return undefined
    },
  }
}
