// The three methods through which a LangChain chat model reaches its provider, each as a step.
import { at, callOn, type Loose } from "../shapes.ts"
import { conversation, listAt, loadReviver, storedGeneration } from "./langchain-messages.ts"
import { connectionOf, settingsOf } from "./langchain-settings.ts"
import { asChunks, asEvents, asGenerations, dialectOf } from "./planned-langchain.ts"
import { requestHookIn } from "./settings.ts"
import { CUT_SHORT, type Meter, type ModelOptions, modelStep } from "./step.ts"

export interface ChatCall {
  readonly model: Loose
  /** What it was given by `bindTools` and the like, which a model may keep out of sight. */
  readonly bindings: readonly unknown[]
  readonly options: ModelOptions
  readonly args: [messages: Loose[], callOptions: Loose | undefined, runManager: Loose | undefined]
}

function describe(call: ChatCall) {
  const { model, args } = call
  const id = [model.model, model.modelName, model.modelId].find((id) => typeof id === "string")
  return {
    model: id ?? String(callOn(model, "_llmType")),
    messages: conversation(args[0]),
    settings: [settingsOf(model, args[1] ?? {}), call.bindings],
    connection: connectionOf(model),
    requestHook: requestHookIn([model.lc_kwargs, model.clientConfig, model.clientOptions, args[1]?.options]),
    signal: args[1]?.signal,
  }
}

async function meterHosted(meter: Meter, blocks: readonly unknown[]): Promise<void> {
  for (const block of blocks)
    if (
      /^(server_tool_call(_chunk)?|server_tool_use|mcp_tool_use)$/.test(String(at(block, "type"))) &&
      at(block, "name")
    )
      await meter.hosted(at(block, "name"))
}

/** The usage of each chunk adds to that of the others. */
const meterUsage = (meter: Meter, usages: readonly unknown[]) => {
  const total = (field: string) => usages.reduce<number>((sum, usage) => sum + Number(at(usage, field) ?? 0), 0)
  meter.used(total("input_tokens"), total("output_tokens"))
}

export async function generate(call: ChatCall): Promise<unknown> {
  const revive = await loadReviver()
  let live: Loose | undefined
  const run = async (meter: Meter) => {
    live = (await callOn(call.model, "_generate", ...call.args)) as Loose
    const generations = listAt(live, "generations")
    // Each of several choices carries the usage of all.
    meterUsage(meter, [at(generations[0], "message", "usage_metadata")])
    for (const { message } of generations) await meterHosted(meter, listAt(message, "contentBlocks"))
    return { ...live, generations: generations.map(storedGeneration) }
  }
  const stored = await modelStep(
    {
      ...describe(call),
      method: "generate",
      isSound: () => true,
      run,
      dialect: dialectOf(call.args[0], asGenerations),
    },
    call.options,
  )
  return live ?? { ...stored, generations: stored.generations.map(revive.generation) }
}

const throwIfAborted = ({ args: [, options] }: ChatCall) =>
  (options?.signal as AbortSignal | undefined)?.throwIfAborted()

/**
 * ChatOpenAI takes a connection that closes early for the end of the answer. A whole one has a finish reason or a usage.
 * One with tool calls is kept even so: LangChain runs them, and a retry must not reword a write.
 */
const mayEndEarly = ({ model }: ChatCall) => callOn(model, "_llmType") === "openai"

export async function* streamChunks(call: ChatCall): AsyncGenerator {
  const revive = await loadReviver()
  const [, , runManager] = call.args
  const originals = new WeakMap<object, Loose>()
  async function* run(meter: Meter) {
    const usages: unknown[] = []
    let isKept = !mayEndEarly(call)
    for await (const chunk of callOn(call.model, "_streamResponseChunks", ...call.args) as AsyncIterable<Loose>) {
      const usage = at(chunk, "message", "usage_metadata")
      usages.push(usage)
      isKept ||= Boolean(
        usage ?? at(chunk, "generationInfo", "finish_reason") ?? listAt(chunk, "message", "tool_call_chunks")[0],
      )
      await meterHosted(meter, listAt(chunk, "message", "contentBlocks"))
      const stored = storedGeneration(chunk)
      originals.set(stored, chunk)
      yield stored
    }
    throwIfAborted(call)
    meterUsage(meter, usages)
    if (!isKept) yield CUT_SHORT
  }
  for await (const stored of await modelStep(
    { ...describe(call), method: "stream", isSound: () => true, run, dialect: dialectOf(call.args[0], asChunks) },
    call.options,
  )) {
    if (stored === CUT_SHORT) continue
    const chunk = originals.get(stored) ?? revive.chunk(stored)
    yield chunk
    // A live model tells the callbacks itself. LangGraph's "messages" stream is made of these calls.
    if (runManager && !originals.has(stored))
      await callOn(runManager, "handleLLMNewToken", chunk.text, undefined, undefined, undefined, undefined, { chunk })
  }
}

export async function* streamEvents(call: ChatCall): AsyncGenerator {
  async function* run(meter: Meter) {
    let usage: unknown
    let isKept = !mayEndEarly(call)
    for await (const event of callOn(call.model, "_streamChatModelEvents", ...call.args) as AsyncIterable<Loose>) {
      usage = event.usage ?? usage
      isKept ||= Boolean(event.usage ?? event.reason) || String(at(event, "content", "type")).includes("tool_call")
      await meterHosted(meter, [event.content])
      yield event
    }
    throwIfAborted(call)
    meterUsage(meter, [usage])
    if (!isKept) yield CUT_SHORT
  }
  const isSound = (event: unknown) => at(event, "event") !== "error"
  let finish: Loose | undefined
  // A reader stops at the message's end, which must not cut the step short.
  for await (const event of await modelStep(
    { ...describe(call), method: "events", isSound, run, dialect: dialectOf(call.args[0], asEvents) },
    call.options,
  ))
    if (at(event, "event") === "message-finish") finish = event
    else if (event !== CUT_SHORT) yield event
  if (finish) yield finish
}
