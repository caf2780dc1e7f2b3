// The default embedder: a sentence-transformers model run in this process by transformers.js.

import { type FeatureExtractor, loadTransformers } from "../models/transformers.ts"
import { checkOptions } from "../values/options.ts"
import type { Embedder } from "./embedder.ts"

export interface LocalEmbedderOptions {
  /** A Hugging Face name or a folder, with ONNX weights. */
  readonly model?: string
  /** Where downloads are kept. */
  readonly cacheDir?: string
  /** The longest input that the model was trained on. Tokenizers often declare more. Default 256. */
  readonly maxTokens?: number
  readonly pooling?: "mean" | "cls"
}

export const defaultModel = "all-MiniLM-L6-v2"

/** One copy of a model serves every tool. A failed load is forgotten, so the next call tries again. */
const loaded = new Map<string, Promise<FeatureExtractor>>()

function load(model: string, cacheDir: string | undefined): Promise<FeatureExtractor> {
  const loading =
    loaded.get(model) ??
    loadTransformers().then((transformers) =>
      transformers
        .pipeline("feature-extraction", model, { dtype: "fp32", cache_dir: cacheDir })
        .catch((cause: Error) => {
          throw new Error(`The embedding model "${model}" did not load: ${cause.message}`, { cause })
        }),
    )
  loaded.set(model, loading)
  loading.catch(() => loaded.delete(model))
  return loading
}

export function localEmbedder(options: LocalEmbedderOptions = {}): Embedder {
  checkOptions(options, "localEmbedder()", new Set(["model", "cacheDir", "maxTokens", "pooling"]))
  const { model = `Xenova/${defaultModel}`, cacheDir, maxTokens = 256, pooling = "mean" } = options
  return {
    id: `local:${model}:${pooling}`,
    async fits(text) {
      const { tokenizer } = await load(model, cacheDir)
      return tokenizer.encode(text).length <= Math.min(maxTokens, tokenizer.model_max_length)
    },
    async embed(texts) {
      const extract = await load(model, cacheDir)
      return (await extract(texts, { pooling, normalize: true })).tolist()
    },
  }
}
