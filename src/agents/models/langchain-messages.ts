// LangChain's messages: as the identity of a prompt, as stored data, and as instances again.
import { at, callOn, isObject, type Loose, without } from "../shapes.ts"
import { ordinals } from "./step.ts"

/** What a provider puts in its own content blocks that is new on every run. */
const ECHOES = new Set([
  "id",
  "call_id",
  "tool_use_id",
  "toolCallId",
  "index",
  "signature",
  "extras",
  "encrypted_content",
])

export const listAt = (value: unknown, ...path: string[]): Loose[] => {
  const list = at(value, ...path)
  return Array.isArray(list) ? list.filter(isObject) : []
}

/** The conversation without what differs between two runs of it: ids, metadata, the order in which tools finished. */
export function conversation(messages: readonly Loose[]): unknown[] {
  const place = ordinals()
  const turns: Array<Array<Loose & { answers?: number }>> = []
  for (const message of messages) {
    const { type, name, content, additional_kwargs: extra } = message
    if (type === "ai") {
      const calls = [...listAt(message, "tool_calls"), ...listAt(message, "invalid_tool_calls")]
      turns.push([
        {
          type,
          name,
          content: Array.isArray(content)
            ? content.map((block: unknown) => (isObject(block) ? without(block, (key) => ECHOES.has(key)) : block))
            : content,
          calls: calls.map((call) => [place(call.id), call.name, call.args]),
          extra: [at(extra, "function_call"), at(extra, "audio")],
        },
      ])
    } else if (type === "tool") {
      if (turns.at(-1)?.[0]?.type !== "tool") turns.push([])
      turns
        .at(-1)
        ?.push({ type, content, extra, failed: message.status === "error", answers: place(message.tool_call_id) })
    } else turns.push([{ type, name, role: message.role, content, extra }])
  }
  return turns.flatMap((turn) => turn.toSorted((a, b) => (a.answers ?? 0) - (b.answers ?? 0)))
}

const FIELDS = ["content", "id", "name", "role", "additional_kwargs", "usage_metadata"]
const withoutHeaders = (metadata: unknown) =>
  isObject(metadata) ? without(metadata, (name) => name === "headers") : {}

/** A generation, or a chunk of one, as plain data. */
export function storedGeneration({ text, generationInfo, message }: Loose): Loose {
  const fields = message as Loose
  // A chunk derives its tool calls from their pieces.
  const calls =
    listAt(message, "tool_call_chunks").length > 0 ? ["tool_call_chunks"] : ["tool_calls", "invalid_tool_calls"]
  const kept = [...FIELDS, ...calls].filter((name) => fields[name] !== undefined).map((name) => [name, fields[name]])
  return {
    text,
    ...(isObject(generationInfo) && { generationInfo: withoutHeaders(generationInfo) }),
    class: callOn(fields.constructor as unknown as Loose, "lc_name"),
    message: { ...Object.fromEntries(kept), response_metadata: withoutHeaders(fields.response_metadata) },
  }
}

type Classes = Record<string, new (fields: unknown) => Loose>

export interface Reviver {
  readonly generation: (stored: Loose) => Loose
  readonly chunk: (stored: Loose) => Loose
}

let loading: Promise<Reviver> | undefined

/** esbuild bundles these two where the package is installed, and passes over a guarded import where it is not. */
async function loadClasses(): Promise<[messages: Classes, outputs: Classes]> {
  try {
    return [
      await import(/* webpackIgnore: true */ "@langchain/core/messages"),
      await import(/* webpackIgnore: true */ "@langchain/core/outputs"),
    ]
  } catch (cause) {
    throw new Error(
      "wrapChatModel needs @langchain/core to rebuild messages, and it did not load. Install it, and keep it outside a webpack bundle.",
      { cause },
    )
  }
}

async function load(): Promise<Reviver> {
  const [messages, outputs] = await loadClasses()
  const generation = ({ class: name, message, ...rest }: Loose) => ({
    ...rest,
    message: new (messages[String(name)] ?? (messages.AIMessage as Classes[string]))(message),
  })
  return { generation, chunk: (stored) => new (outputs.ChatGenerationChunk as Classes[string])(generation(stored)) }
}

/** LangChain recognises a chunk by its prototype, so a replay needs the program's own classes. */
export const loadReviver = (): Promise<Reviver> => (loading ??= load())
