// The limits on what may be compressed.
import { InvalidInput } from "../values/errors.ts"

export const MAX_TEXT_LENGTH = 16_000_000

export class TextTooLarge extends RangeError {
  readonly _tag = "TextTooLarge"
  override readonly name = "TextTooLarge"
  readonly limit = MAX_TEXT_LENGTH
  readonly length: number

  constructor(length: number) {
    super(`The text has ${length} characters and the limit is ${MAX_TEXT_LENGTH}. Compress it in parts.`)
    this.length = length
  }
}

export function requireText(text: unknown): void {
  if (typeof text !== "string") {
    throw new InvalidInput(
      "text",
      `must be a string, not ${text === null ? "null" : typeof text}. For a value, use compressToolResult.`,
    )
  }
  if (text.length > MAX_TEXT_LENGTH) throw new TextTooLarge(text.length)
}
