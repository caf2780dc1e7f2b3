// What turns texts into vectors, and the checks that every embedder's answer goes through.
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { InvalidInput } from "../values/errors.ts"

export interface Embedder {
  /** Names the model and every setting that changes its vectors. Vectors of different ids are never compared. */
  readonly id: string
  /** A rejection with a `status` of 429 or 503 says that the service is busy. It may have a `retryAfterMs`. */
  embed(texts: string[]): Promise<number[][]>
  /** Whether the model reads all of the text. Without it, texts of up to 500 characters are taken to fit. */
  fits?(text: string): boolean | Promise<boolean>
}

/** Requests are short. This also bounds the guards' work, which is quadratic in places. */
export const longestText = 2000
/** About 128 tokens, the least that common embedding models read. */
export const safeLength = 500

/** Texts in one request. Some servers take no more than this by default. */
const BATCH = 32
const RETRIES = 4
const FIRST_WAIT_MS = 250
/** A service that asks for a longer wait has run out of quota, and is not asked again. */
const LONGEST_WAIT_MS = 20_000

type Vector = number[] | undefined

const isEmbeddable = async (embedder: Embedder, text: string): Promise<boolean> =>
  text.length <= longestText && text.trim() !== "" && (embedder.fits?.(text) ?? text.length <= safeLength)

function toUnitVectors(embedder: Embedder, answer: number[][] | undefined, count: number): Vector[] {
  return Array.from({ length: count }, (_, at) => {
    const vector = Array.from(answer?.length === count ? (answer[at] ?? []) : [])
    if (vector.length === 0 || !vector.every(Number.isFinite)) {
      throw new InvalidInput("embedder", `"${embedder.id}" must return one array of finite numbers for each text.`)
    }
    const length = Math.hypot(...vector)
    return length === 0 ? undefined : vector.map((value) => value / length)
  })
}

/**
 * Undefined for a text that may not be matched: blank, too long, or given no direction by the model.
 * A busy service is not waited for, because the call that asks can run live instead.
 */
export async function unitVector(embedder: Embedder, text: string): Promise<Vector> {
  if (!(await isEmbeddable(embedder, text))) return undefined
  return toUnitVectors(embedder, await embedder.embed([text]), 1)[0]
}

type Failure = { readonly status?: number; readonly retryAfterMs?: number } | undefined

const isBusy = (failure: Failure): boolean =>
  (failure?.status === 429 || failure?.status === 503) && (failure.retryAfterMs ?? 0) <= LONGEST_WAIT_MS

const backOff = Schedule.exponential(FIRST_WAIT_MS).pipe(
  Schedule.jittered,
  Schedule.setInputType<Failure>(),
  Schedule.addDelay(({ input }) => Effect.succeed(input?.retryAfterMs ?? 0)),
)

const embedPatiently = (embedder: Embedder, texts: string[]): Promise<number[][]> =>
  Effect.tryPromise({ try: async () => embedder.embed(texts), catch: (error) => error as Failure }).pipe(
    Effect.retry({ while: isBusy, times: RETRIES, schedule: backOff }),
    Effect.runPromise,
  )

/** `unitVector` for each text, in batches. */
export async function unitVectors(embedder: Embedder, texts: readonly string[]): Promise<Vector[]> {
  const embeddable: string[] = []
  for (const text of new Set(texts)) if (await isEmbeddable(embedder, text)) embeddable.push(text)
  const vectors = new Map<string, Vector>()
  for (let start = 0; start < embeddable.length; start += BATCH) {
    const batch = embeddable.slice(start, start + BATCH)
    const answer = toUnitVectors(embedder, await embedPatiently(embedder, batch), batch.length)
    for (const [at, text] of batch.entries()) vectors.set(text, answer[at])
  }
  return texts.map((text) => vectors.get(text))
}
