// Model calls of the Vercel AI SDK, 6 and 7, as steps: a language model middleware.
import { at, type Loose, without } from "../shapes.ts"
import { providerOf, whyUnseen } from "./ai-sdk-provider.ts"
import { callsLast, metered, meterHosted, meterUsage } from "./parts.ts"
import { asParts, asResult, dialectOf } from "./planned-ai-sdk.ts"
import { relevantHeaders, requestHookIn } from "./settings.ts"
import { checkModelOptions, isInTask, type Meter, type ModelOptions, modelStep, ordinals } from "./step.ts"

interface Request {
  readonly params: { readonly prompt: ReadonlyArray<{ readonly role: string; readonly content: unknown }> }
  readonly model: { readonly provider: string; readonly modelId: string }
}

/** Fits `wrapLanguageModel` of both versions. */
export interface ModelMiddleware {
  readonly specificationVersion: "v3"
  readonly wrapGenerate: <Result extends object>(
    call: Request & { doGenerate: () => PromiseLike<Result> },
  ) => Promise<Result>
  readonly wrapStream: <Result extends { stream: ReadableStream }>(
    call: Request & { doStream: () => PromiseLike<Result> },
  ) => Promise<Result>
}

/** Mastra notes the time on each message and part, for itself. */
function forProvider(item: object): Loose {
  const options = without(at(item, "providerOptions") ?? {}, (provider) => provider === "mastra")
  return { ...item, providerOptions: options }
}

/** The conversation without what differs between two runs of it: ids, the provider's echoes, the order of finishing. */
function conversation(prompt: Request["params"]["prompt"]): unknown[] {
  const place = ordinals()
  return prompt.map(forProvider).map((message) => {
    const { role, content } = message
    if (!Array.isArray(content)) return message
    if (role === "user") return { ...message, content: content.map(forProvider) }
    const parts = (content as Loose[]).map((part) => ({
      ...part,
      toolCallId: part.toolCallId && place(part.toolCallId),
      approvalId: part.approvalId && place(part.approvalId),
      // Item ids and signatures of the model's own earlier output. A custom part has nothing else.
      providerOptions: part.type === "custom" ? forProvider(part).providerOptions : undefined,
    }))
    const rank = (part: (typeof parts)[number]) => Number(part.toolCallId ?? part.approvalId)
    return { ...message, content: role === "tool" ? parts.toSorted((a, b) => rank(a) - rank(b)) : parts }
  })
}

async function describe({ params, model }: Request) {
  const { prompt, abortSignal, headers, ...settings } = params as Request["params"] & Loose
  return {
    model: model.modelId,
    messages: conversation(prompt),
    settings: [model.provider, at(model, "specificationVersion"), settings, relevantHeaders(headers)],
    connection: await providerOf(model),
    unseen: whyUnseen(model),
    requestHook: requestHookIn([at(model, "config"), at(model, "settings")]),
    signal: abortSignal,
  }
}

/** A connection that closes early finishes for no reason of the provider's. */
function endedWell(finish: unknown): boolean {
  const reason = at(finish, "finishReason", "unified")
  return reason === "other"
    ? at(finish, "finishReason", "raw") !== undefined
    : reason !== "error" && reason !== "interrupted"
}

/** The HTTP exchange is left out: it holds the whole prompt, cookies and account ids. */
function storable(result: Loose): Loose {
  const response = without(result.response ?? {}, (name) => name === "headers" || name === "body")
  return { ...without(result, (name) => name === "request"), response }
}

const isSoundPart = (part: unknown) => (at(part, "type") === "finish" ? endedWell(part) : at(part, "type") !== "error")

/** Middleware for `wrapLanguageModel`. Inside a task, each call of the model is a step. Outside one, it does nothing. */
export function modelSteps(options: ModelOptions = {}): ModelMiddleware {
  checkModelOptions(options, "modelSteps")
  return {
    specificationVersion: "v3",
    async wrapGenerate<Result extends object>(call: Request & { doGenerate: () => PromiseLike<Result> }) {
      if (!isInTask()) return call.doGenerate()
      let live: Result | undefined
      const run = async (meter: Meter) => {
        live = await call.doGenerate()
        meterUsage(meter, live)
        for (const part of (live as Loose).content as Loose[]) await meterHosted(meter, part)
        return storable(live as Loose)
      }
      const stored = await modelStep(
        {
          ...(await describe(call)),
          method: "generate",
          isSound: endedWell,
          run,
          dialect: dialectOf(call.params.prompt, asResult),
        },
        options,
      )
      return live ?? (stored as Result)
    },
    async wrapStream<Result extends { stream: ReadableStream }>(
      call: Request & { doStream: () => PromiseLike<Result> },
    ) {
      if (!isInTask()) return call.doStream()
      let live: Result | undefined
      const run = async (meter: Meter) => {
        live = await call.doStream()
        return live.stream.pipeThrough(metered(meter))
      }
      const parts = await modelStep(
        {
          ...(await describe(call)),
          method: "stream",
          isSound: isSoundPart,
          run,
          dialect: dialectOf(call.params.prompt, asParts),
        },
        options,
      )
      return { ...live, stream: parts.pipeThrough(callsLast(isSoundPart)) } as Result
    },
  }
}

// The SDK takes any object as middleware, so in plain JavaScript `middleware: modelSteps` would record nothing, unnoticed.
Object.assign(modelSteps, modelSteps())
