// A local scorer: the probability, by a natural language inference model, that the original entails the rewrite.

import { checkOptions } from "../values/options.ts"
import type { Pair, Scorer } from "./scorer.ts"
import { loadTransformers } from "./transformers.ts"

export interface NliOptions {
  /** A name on Hugging Face or a folder, with ONNX weights. Default `Xenova/nli-deberta-v3-xsmall`. */
  readonly model?: string | undefined
  /** Which weights to load, such as `"q8"`. Default `"fp32"`. */
  readonly dtype?: string | undefined
}

// NLI models are trained on pairs of at most this length, and some of their tokenizers state no limit.
const MAX_TOKENS = 512

async function load(name: string, dtype: string): Promise<(pair: Pair) => Promise<number | null>> {
  const { AutoModelForSequenceClassification, AutoTokenizer } = await loadTransformers()
  const model = await AutoModelForSequenceClassification.from_pretrained(name, { dtype })
  const tokenizer = await AutoTokenizer.from_pretrained(name)
  const labels = Object.entries(model.config.id2label ?? {})
  const entailment = labels.find(([, label]) => /^entail/i.test(label))?.[0]
  if (entailment === undefined) throw new Error('the model has no "entailment" label, so it is not an NLI model')
  const limit = Math.min(tokenizer.model_max_length, MAX_TOKENS)

  return async ({ premise, hypothesis }) => {
    if (tokenizer.encode(premise, { text_pair: hypothesis }).length > limit) return null
    const { logits } = await model(tokenizer(premise, { text_pair: hypothesis, truncation: false }))
    const values = Array.from(logits.data)
    const own = values[Number(entailment)] ?? Number.NaN
    return 1 / values.reduce((sum, logit) => sum + Math.exp(logit - own), 0)
  }
}

export function nliScorer(options: NliOptions = {}): Scorer {
  checkOptions(options, "nliScorer()", new Set(["model", "dtype"]))
  const { model = "Xenova/nli-deberta-v3-xsmall", dtype = "fp32" } = options
  let loading: ReturnType<typeof load> | undefined
  return {
    id: model,
    async score(pairs) {
      // A failed download is tried again by the next call.
      loading ??= load(model, dtype).catch((error: unknown) => {
        loading = undefined
        throw error
      })
      const scoreOne = await loading
      const scores: (number | null)[] = []
      for (const pair of pairs) scores.push(await scoreOne(pair))
      return scores
    },
  }
}
