// What identifies a model call of `effect/ai`, as far as the module itself shows it.
import type { ProviderOptions } from "effect/ai/LanguageModel"
import { ModelName, ProviderName } from "effect/ai/Model"
import * as Tool from "effect/ai/Tool"
import * as Context from "effect/Context"
import { ordinals } from "../models/step.ts"
import { at, type Loose } from "../shapes.ts"

/** The conversation without what differs between two runs of it: ids, the provider's echoes, the order of finishing. */
function conversation({ content: messages }: ProviderOptions["prompt"]): unknown[] {
  const place = ordinals()
  return messages.map((message) => {
    if (message.role === "system" || message.role === "user") return message
    const parts = (message.content as readonly unknown[] as Loose[]).map(({ id, toolCallId, approvalId, ...part }) => ({
      ...part,
      options: undefined,
      places: [id, toolCallId, approvalId].filter((each) => each !== undefined).map(place),
    }))
    const inOrder = parts.toSorted((a, b) => Number(a.places[0]) - Number(b.places[0]))
    return { role: message.role, content: message.role === "tool" ? inOrder : parts }
  })
}

const describeTool = (tool: Tool.Any) => [
  tool.name,
  Tool.getDescription(tool),
  Tool.getJsonSchema(tool),
  at(tool, "args"),
]

export function describeCall(
  { prompt, tools, toolChoice, responseFormat }: ProviderOptions,
  services: Context.Context<never>,
) {
  const format = responseFormat.type === "json" && [
    responseFormat.objectName,
    Tool.getJsonSchemaFromSchema(responseFormat.schema),
  ]
  return {
    model: Context.getOrUndefined(services, ModelName) ?? "unnamed",
    messages: conversation(prompt),
    settings: [Context.getOrUndefined(services, ProviderName), tools.map(describeTool), toolChoice, format],
  }
}
