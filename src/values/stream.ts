// A recorded stream as stored text: ">", a letter for the kind of stream, then one encoded chunk a line.
import { Readable } from "node:stream"
import { ReadableStream } from "node:stream/web"

const STREAM = ">"

/** A web stream, a Node stream, or any other async iterable, which comes back as a generator. */
export type Flavour = "w" | "n" | "g"

export const isStream = (value: unknown): value is AsyncIterable<unknown> =>
  typeof value === "object" && value !== null && Symbol.asyncIterator in value

export const flavourOf = (stream: object): Flavour =>
  stream instanceof ReadableStream ? "w" : stream instanceof Readable ? "n" : "g"

export function asFlavour(flavour: Flavour, chunks: AsyncGenerator<unknown, unknown>): AsyncIterable<unknown> {
  if (flavour === "w") return ReadableStream.from(chunks)
  return flavour === "n" ? Readable.from(chunks) : chunks
}

export const joinChunks = (flavour: Flavour, texts: readonly string[]): string =>
  [STREAM + flavour, ...texts].join("\n")

/** Undefined if the text is not a stream's. */
export function splitChunks(text: string): { flavour: Flavour; texts: string[] } | undefined {
  return text[0] === STREAM ? { flavour: text[1] as Flavour, texts: text.split("\n").slice(1) } : undefined
}
