// An embedder for any service that speaks OpenAI's `POST /embeddings`: OpenAI, Ollama, vLLM, LiteLLM and others.

import * as Schema from "effect/Schema"
import { serviceUrl, whyFetchFailed } from "../values/endpoint.ts"
import { InvalidInput } from "../values/errors.ts"
import { checkOptions } from "../values/options.ts"
import { type Embedder, safeLength } from "./embedder.ts"

export interface OpenAIEmbedderOptions {
  readonly model: string
  /** What comes before `/embeddings`. Default: OpenAI's. */
  readonly baseUrl?: string
  /** Default: `OPENAI_API_KEY`, but only without `baseUrl`, so that the key never goes to another service. */
  readonly apiKey?: string
  readonly dimensions?: number
  /** The longest text that the model surely reads whole; many servers cut a longer one off silently. Default 500. */
  readonly maxChars?: number
  /** Default 10,000. */
  readonly timeoutMs?: number
}

const known = new Set(["model", "baseUrl", "apiKey", "dimensions", "maxChars", "timeoutMs"])

const decodeAnswer = Schema.decodeUnknownSync(
  Schema.fromJsonString(
    Schema.Struct({
      data: Schema.Array(
        Schema.Struct({ index: Schema.optional(Schema.Number), embedding: Schema.Array(Schema.Finite) }),
      ),
    }),
  ),
)

class HttpFailure extends Error {
  readonly status: number
  readonly retryAfterMs: number

  constructor({ status, headers }: Response, body: string) {
    super(`HTTP ${status} ${body}`)
    this.status = status
    // The header holds seconds or a date.
    const after = headers.get("retry-after") ?? "0"
    const ms = Number.isNaN(Number(after)) ? Date.parse(after) - Date.now() : Number(after) * 1000
    this.retryAfterMs = ms > 0 ? ms : 0
  }
}

export function openAIEmbedder(options: OpenAIEmbedderOptions): Embedder {
  // With `baseURL`, as OpenAI's own client spells it, texts that were meant for a local server would go to OpenAI.
  checkOptions(options, "openAIEmbedder()", known)
  const { model, baseUrl, dimensions, maxChars = safeLength, timeoutMs = 10_000 } = options
  if (!model) throw new InvalidInput("model", 'of openAIEmbedder() must be a name, such as "text-embedding-3-small".')
  const url = serviceUrl(baseUrl ?? "https://api.openai.com/v1")
  if (!url) {
    throw new InvalidInput("baseUrl", "must be an http(s) URL without credentials. Pass a key as apiKey.")
  }
  url.pathname = url.pathname.replace(/(?:\/embeddings)?\/?$/, "/embeddings")
  // The query may hold a key, so it stays out of the id and of messages.
  const endpoint = url.origin + url.pathname
  const apiKey = options.apiKey ?? (baseUrl === undefined ? process.env.OPENAI_API_KEY : undefined)

  async function request(input: string[]): Promise<number[][]> {
    const response = await fetch(url as URL, {
      method: "POST",
      headers: { "content-type": "application/json", ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
      body: JSON.stringify({ model, input, dimensions, encoding_format: "float" }),
      signal: AbortSignal.timeout(timeoutMs),
    })
    const body = await response.text()
    if (!response.ok) throw new HttpFailure(response, body)
    const { data } = decodeAnswer(body)
    if (data.length !== input.length) throw new Error(`${data.length} vectors came back for ${input.length} texts`)
    return data.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => [...embedding])
  }

  return {
    id: `openai:${endpoint}:${model}:${dimensions ?? "full"}`,
    fits: (text) => text.length <= maxChars,
    embed: (texts) =>
      request(texts).catch((error: Error) => {
        // Services echo a rejected key, so the original error is not passed on as a cause.
        const reason = whyFetchFailed(error)
        const shown = apiKey ? reason.replaceAll(apiKey, "[key]") : reason
        const { status, retryAfterMs } = error as Partial<HttpFailure>
        const message = `Embedding with ${model} at ${endpoint} failed: ${shown.slice(0, 300)}`
        throw Object.assign(new Error(message), { status, retryAfterMs })
      }),
  }
}
