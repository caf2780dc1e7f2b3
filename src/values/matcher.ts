// What the engine asks of a `semantic` option. Types only: the engine stores and searches vectors, and a matcher
// decides what is embedded and which neighbour may be served.

export interface Candidate {
  readonly text: string
  /** Cosine similarity to the text that is looked up. */
  readonly score: number
}

export interface Matcher {
  /** The embedder's id. Vectors of different ids are never compared. */
  readonly id: string
  /** The least cosine similarity of a candidate. */
  readonly threshold: number
  /** The free text of a call, and everything that must match exactly. Undefined when the call has no free text. */
  split(args: readonly unknown[]): { text: string; rest: unknown } | undefined
  /** A unit vector. Undefined when the text may not be matched, such as one longer than the model reads. */
  embed(text: string): Promise<number[] | undefined>
  /** The same for many texts, in few requests. Unlike `embed`, it waits and asks again when the service is busy. */
  embedAll(texts: readonly string[]): Promise<(number[] | undefined)[]>
  /** Given the nearest few, best first, the index of the one that is safe to serve. */
  choose(text: string, candidates: readonly Candidate[]): Promise<number | undefined>
}
