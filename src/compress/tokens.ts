// Counts o200k_base tokens. The vocabulary is large, so it loads on first use and never at import.

export type CountTokens = (text: string) => number

const CHUNK = 4096
// No token spans the end of a word or number and one of these marks, so a cut there leaves the count exact.
const TOKEN_BOUNDARY = /[A-Za-z0-9][ ",:\n]/
// Text that spells a special token, such as <|endoftext|>, is counted as the ordinary text that it is.
const AS_TEXT = { disallowedSpecial: new Set<string>() }

export async function loadTokenCounter(): Promise<CountTokens> {
  const { countTokens } = await import("gpt-tokenizer/encoding/o200k_base")
  // Merging is worse than linear in the length of an unbroken run, so the tokenizer only sees bounded chunks.
  return (text) => {
    let total = 0
    for (let start = 0; start < text.length; ) {
      const boundary = text.slice(start + CHUNK, start + 2 * CHUNK).search(TOKEN_BOUNDARY)
      const end = start + CHUNK + (boundary < 0 ? CHUNK : boundary + 1)
      total += countTokens(text.slice(start, end), AS_TEXT)
      start = end
    }
    return total
  }
}
