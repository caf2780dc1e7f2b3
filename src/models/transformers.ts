// The one door to transformers.js, an optional peer. It is imported on first use, and the few parts that Reprise
// calls are typed here, so that the source and its declarations compile without it.

export interface Tensor {
  readonly dims: readonly number[]
  readonly data: ArrayLike<number>
  tolist(): number[][]
}

export interface Tokenizer {
  (
    texts: string | string[],
    options?: { text_pair?: string | string[]; padding?: boolean; truncation?: boolean; max_length?: number },
  ): Record<string, Tensor>
  encode(text: string, options?: { text_pair?: string; add_special_tokens?: boolean }): number[]
  readonly model_max_length: number
  readonly unk_token_id?: number
}

export interface Classifier {
  (inputs: Record<string, Tensor>): Promise<{ logits: Tensor }>
  readonly config: { readonly id2label?: Record<string, string>; readonly max_position_embeddings?: number }
}

export interface FeatureExtractor {
  (texts: string[], options: { pooling: "mean" | "cls"; normalize: boolean }): Promise<Tensor>
  readonly tokenizer: Tokenizer
}

export interface LoadOptions {
  dtype?: string
  cache_dir?: string
  revision?: string
}

export interface Transformers {
  pipeline(task: "feature-extraction", model: string, options?: LoadOptions): Promise<FeatureExtractor>
  AutoTokenizer: { from_pretrained(model: string, options?: LoadOptions): Promise<Tokenizer> }
  AutoModelForSequenceClassification: { from_pretrained(model: string, options?: LoadOptions): Promise<Classifier> }
}

const peer: string = "@huggingface/transformers"

export async function loadTransformers(): Promise<Transformers> {
  try {
    return (await import(peer)) as Transformers
  } catch (cause) {
    throw new Error(`A local model needs the optional package ${peer}, which did not load. Run: npm install ${peer}`, {
      cause,
    })
  }
}
