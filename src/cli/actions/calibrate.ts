// `reprise calibrate`.
import * as semantic from "../../semantic/index.ts"
import { InvalidInput } from "../../values/errors.ts"
import type { JsonFlag } from "../options.ts"
import { printResult } from "../output.ts"
import { withProgress } from "../progress.ts"
import { type ScorerFlags, scorerOf } from "../scorer.ts"

interface Flags extends JsonFlag, ScorerFlags {
  readonly thresholds?: number[]
  readonly model?: string
  readonly baseUrl?: string
  readonly apiKeyEnv?: string
  readonly verify?: boolean
}

function embedderOf({ model, baseUrl, apiKeyEnv }: Flags): semantic.Embedder {
  if (baseUrl === undefined && apiKeyEnv === undefined) return semantic.localEmbedder({ model })
  if (!baseUrl || !model) throw new InvalidInput("An embedding service", "needs both --base-url and --model.")
  const apiKey = apiKeyEnv === undefined ? undefined : process.env[apiKeyEnv]
  // Its value is not repeated: it may be the key itself.
  if (apiKeyEnv !== undefined && !apiKey) throw new InvalidInput("--api-key-env", "names no variable that is set.")
  return semantic.openAIEmbedder({ model, baseUrl, apiKey })
}

export async function calibrate(file: string, flags: Flags): Promise<void> {
  const options = { embedder: embedderOf(flags), thresholds: flags.thresholds, verify: scorerOf(flags) ?? flags.verify }
  const pairs = await semantic.readPairs(file).catch((error: Error) => {
    throw new InvalidInput("The pairs", `cannot be read. ${error.message}`)
  })
  const calibration = await withProgress("Embedding", () => semantic.calibrate(pairs, options))
  printResult(flags, calibration, semantic.formatCalibration)
}
