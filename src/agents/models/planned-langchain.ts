// LangChain's side of planned turns: its messages as a list of turns, and a planned turn as a stored answer.
import { at, type Loose } from "../shapes.ts"
import { listAt } from "./langchain-messages.ts"
import { isSigned, type PlannedCall, type Transcript, transcriptOf } from "./planned.ts"

/** Providers repeat each call as a block of the content. */
const isPlainBlock = (block: unknown) =>
  /^(tool_use|tool_call|tool_call_chunk|functionCall|input_json_delta)$/.test(String(at(block, "type"))) ||
  (at(block, "type") === "text" && String(at(block, "text")).trim() === "")

const isPlain = (message: Loose) =>
  (Array.isArray(message.content) ? message.content.every(isPlainBlock) : String(message.content).trim() === "") &&
  listAt(message, "invalid_tool_calls").length === 0 &&
  !isSigned([message.content, message.additional_kwargs, message.tool_calls])

const readMessages = (messages: readonly Loose[]): Transcript =>
  transcriptOf(messages, (message) => {
    const { type, tool_call_id: id, content: result, status } = message
    if (type === "tool") return { results: [{ id, result, failed: status === "error" }] }
    if (type !== "ai") return undefined
    const calls = listAt(message, "tool_calls").map(({ id, name, args }) => ({ id, tool: String(name), input: args }))
    return { isPlain: isPlain(message), calls }
  })

export const dialectOf = <Result>(messages: readonly Loose[], answer: (calls: readonly PlannedCall[]) => Result) => ({
  transcript: () => readMessages(messages),
  answer,
})

const toolCall = ({ id, tool, input }: PlannedCall) => ({ type: "tool_call", id, name: tool, args: input })
const toolCallChunk = (call: PlannedCall, index: number) => ({
  ...toolCall(call),
  type: "tool_call_chunk",
  args: JSON.stringify(call.input),
  index,
})

const generation = (name: string, fields: Loose): Loose => ({
  text: "",
  class: name,
  message: { content: "", response_metadata: {}, ...fields },
})

export const asGenerations = (calls: readonly PlannedCall[]) => ({
  generations: [generation("AIMessage", { tool_calls: calls.map(toolCall) })],
})

export async function* asChunks(calls: readonly PlannedCall[]): AsyncGenerator<Loose> {
  yield generation("AIMessageChunk", { tool_call_chunks: calls.map(toolCallChunk) })
}

export async function* asEvents(calls: readonly PlannedCall[]): AsyncGenerator<Loose> {
  yield { event: "message-start" }
  for (const [index, call] of calls.entries()) {
    yield { event: "content-block-start", index, content: toolCallChunk(call, index) }
    yield { event: "content-block-finish", index, content: toolCall(call) }
  }
  yield { event: "message-finish", normalizedFinishReason: "tool_call", reason: "tool_use" }
}
