// What a LangChain chat model sends its provider besides the messages. No one method tells all of it.
import { at, callOn, isObject, type Loose, without } from "../shapes.ts"
import { dataIn, relevantHeaders } from "./settings.ts"

/** What LangChain and LangGraph put among a call's options, or a model's fields, for themselves. */
const RUNTIME = new Set(
  "signal timeout maxRetries maxConcurrency promptIndex context state config configurable toolCall toolCallId executionInfo serverInfo durability streamMode subgraphs version encoding callbacks tags verbose cache".split(
    " ",
  ),
)

/** Where requests go and with which headers. A model fills these in from its options and from the environment. */
const CONNECTION = /(url|endpoint|region|location|configuration|clientConfig|clientOptions|headers)$/i

/** Gemini's settings live in its client, and `useCachedContent` changes them there alone. */
const IN_CLIENT = ["cachedContent", "generationConfig", "safetySettings", "systemInstruction", "tools", "toolConfig"]

const fieldsOf = (source: unknown, keep: (name: string) => boolean): unknown =>
  dataIn(without(isObject(source) ? source : {}, (name) => RUNTIME.has(name) || !keep(name)))

const isConnection = (name: string) => CONNECTION.test(name)
// The metadata of a model is for tracing. What a provider is sent under that name is among the invocation's parameters.
const isSetting = (name: string) => !isConnection(name) && name !== "metadata"

export function settingsOf(model: Loose, given: Loose): unknown {
  const { headers, options, ...rest } = given
  return [
    callOn(model, "_llmType"),
    callOn(model, "invocationParams", given),
    fieldsOf(model.lc_kwargs, isSetting),
    fieldsOf(model.client, (name) => IN_CLIENT.includes(name)),
    // The model's own account of itself repeats its client's options, so only its plain values count.
    fieldsOf(scalarsOf(callOn(model, "_identifyingParams")), isSetting),
    // These stay whole, since they hold the tools.
    without(rest, (name) => RUNTIME.has(name) || dataIn(rest[name]) === undefined),
    relevantHeaders(headers),
    fieldsOf(options, () => true),
  ]
}

const scalarsOf = (fields: unknown) => (isObject(fields) ? without(fields, (name) => isObject(fields[name])) : {})

export const connectionOf = (model: Loose): unknown => [
  fieldsOf(model, isConnection),
  fieldsOf(model.lc_kwargs, isConnection),
  dataIn(at(model, "client", "_requestOptions")),
]
