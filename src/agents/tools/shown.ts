// What the model is shown of a result, where that is not the result itself.
import { at } from "../shapes.ts"

/** The note holds no time, because that would make every later prompt a new one. */
const NOTE = "You already made this call with the same arguments, so it was not run again. Its result was:"

export const asText = (result: unknown): string =>
  typeof result === "string" ? result : (JSON.stringify(result) ?? "null")

export interface Showing {
  readonly isRepeat: boolean
  readonly compress: boolean
}

export async function textFor(result: unknown, { isRepeat, compress }: Showing): Promise<string> {
  const text = compress ? await (await import("../../compress/index.ts")).compressToolResult(result) : asText(result)
  return isRepeat ? `${NOTE}\n${text}` : text
}

/** Content blocks may hold images and files, so they are never made into text. A note goes before them. */
const blocksFor = (blocks: readonly unknown[], { isRepeat }: Showing): readonly unknown[] =>
  isRepeat ? [{ type: "text", text: NOTE }, ...blocks] : blocks

/** For a framework in which the result is what the model reads. `isBlock` knows that framework's content blocks. */
export async function resultFor(
  result: unknown,
  showing: Showing,
  isBlock: (item: unknown) => boolean,
): Promise<unknown> {
  if (!showing.isRepeat && !showing.compress) return result
  const items = [result].flat()
  if (items.length === 0 || !items.every(isBlock)) return textFor(result, showing)
  return showing.isRepeat ? blocksFor(items, showing) : result
}

/** For the `{ type, value }` that `toModelOutput` gives in the AI SDK and in Mastra. */
export async function modelOutputFor(output: unknown, showing: Showing): Promise<unknown> {
  if (!showing.isRepeat && !showing.compress) return output
  const type = at(output, "type")
  const value = at(output, "value")
  if (type === "content" && Array.isArray(value)) return { ...(output as object), value: blocksFor(value, showing) }
  if (type !== "text" && type !== "json") return output
  return { ...(output as object), type: "text", value: await textFor(value, showing) }
}
