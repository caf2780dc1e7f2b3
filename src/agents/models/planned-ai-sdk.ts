// The AI SDK's side of planned turns: its prompt as a list of turns, and a planned turn as a model's answer.
import { at, type Loose } from "../shapes.ts"
import { isSigned, type PlannedCall, type Transcript, transcriptOf } from "./planned.ts"

type Message = { readonly role: string; readonly content: unknown }

const partsOf = ({ content }: Message) => (Array.isArray(content) ? (content as Loose[]) : [])

const isPlainPart = (part: Loose) =>
  part.type === "tool-call"
    ? !part.providerExecuted && !isSigned(part.providerOptions)
    : part.type === "text" && String(part.text).trim() === ""

const readPrompt = (prompt: readonly Message[]): Transcript =>
  transcriptOf(prompt, (message) => {
    const parts = partsOf(message)
    const ofType = (type: string) => parts.filter((part) => part.type === type)
    if (message.role === "assistant")
      return {
        isPlain: parts.every(isPlainPart),
        calls: ofType("tool-call").map((part) => ({
          id: part.toolCallId,
          tool: String(part.toolName),
          input: part.input,
        })),
      }
    if (message.role !== "tool") return undefined
    return {
      results: ofType("tool-result").map(({ toolCallId, output }) => ({
        id: toolCallId,
        result: at(output, "value"),
        failed: !["text", "json", "content"].includes(String(at(output, "type"))),
      })),
    }
  })

export const dialectOf = <Result>(prompt: readonly Message[], answer: (calls: readonly PlannedCall[]) => Result) => ({
  transcript: () => readPrompt(prompt),
  answer,
})

const callParts = (calls: readonly PlannedCall[]) =>
  calls.map(({ id, tool, input }) => ({
    type: "tool-call",
    toolCallId: id,
    toolName: tool,
    input: JSON.stringify(input),
  }))

const finish = () => ({
  finishReason: { unified: "tool-calls", raw: undefined },
  usage: {
    inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 0, text: 0, reasoning: 0 },
  },
})

export const asResult = (calls: readonly PlannedCall[]): Loose => ({
  content: callParts(calls),
  ...finish(),
  warnings: [],
})

export const asParts = (calls: readonly PlannedCall[]): ReadableStream<Loose> =>
  new ReadableStream({
    start(out) {
      const parts = [{ type: "stream-start", warnings: [] }, ...callParts(calls), { type: "finish", ...finish() }]
      for (const part of parts) out.enqueue(part)
      out.close()
    },
  })
