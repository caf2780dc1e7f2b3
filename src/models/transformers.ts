// The only file that loads transformers.js, an optional peer. It is imported on first use, and the few parts that Reprise
// calls are typed here, so that the source and its declarations compile without it.

interface Tensor {
  readonly data: ArrayLike<number>
  tolist(): number[][]
}

interface Tokenizer {
  (text: string, options: { text_pair: string; truncation: boolean }): Record<string, Tensor>
  encode(text: string, options?: { text_pair?: string }): number[]
  readonly model_max_length: number
}

interface Classifier {
  (inputs: Record<string, Tensor>): Promise<{ logits: Tensor }>
  readonly config: { readonly id2label?: Record<string, string> }
}

export interface FeatureExtractor {
  (texts: string[], options: { pooling: "mean" | "cls"; normalize: boolean }): Promise<Tensor>
  readonly tokenizer: Tokenizer
}

interface LoadOptions {
  dtype?: string
  cache_dir?: string
}

interface Transformers {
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
