// Model calls of `effect/ai` as steps. An answer is stored with a digest of the HTTP request that produced it. Before it is
// replayed, the provider builds its request again. If the request differs, the call is made as a new step.
import { ReadableStream } from "node:stream/web"
import * as LanguageModel from "effect/ai/LanguageModel"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { callsLast, metered, meterHosted, meterUsage } from "../models/parts.ts"
import { isInTask, isOffline, type Meter, type ModelCall, type ModelOptions, modelStep } from "../models/step.ts"
import { at, type Loose, without } from "../shapes.ts"
import { asAiError, type Bridge, throughPromises } from "./bridge.ts"
import { describeCall } from "./prompt.ts"
import { requestOf, THROUGH_OWN_FETCH, watching } from "./request.ts"

type Call = Effect.Effect<unknown, unknown, unknown>

/** A connection that closes early finishes for an unknown reason. */
const isSoundPart = (part: unknown) =>
  at(part, "type") === "finish"
    ? !["error", "unknown"].includes(at(part, "reason") as string)
    : at(part, "type") !== "error"

/** The HTTP exchange is left out: it holds cookies and account ids. */
const storable = (part: object): Loose => without(part, (name) => name === "request" || name === "response")

/** Returns a replayed answer only if it was made for today's request. `step` gives the answer and, if replayed, its digest. */
async function forThisRequest<A>(
  { run }: Bridge,
  { version }: ModelOptions,
  call: Call,
  step: (request: string | undefined) => Promise<[answer: A, replayedFor: unknown]>,
): Promise<A> {
  const [answer, replayedFor] = await step(undefined)
  if (replayedFor === undefined || isOffline()) return answer
  const request = await run(requestOf(call))
  const isKnown = version !== undefined || !request?.endsWith(THROUGH_OWN_FETCH)
  return isKnown && request === replayedFor ? answer : (await step(request ?? "none"))[0]
}

export function transformer(
  options: ModelOptions,
  code: string,
): Layer.Layer<LanguageModel.CurrentProviderTransformer> {
  function step<Result>(
    { context, signal }: Bridge,
    given: LanguageModel.ProviderOptions,
    request: string | undefined,
    call: Pick<ModelCall<Result>, "method" | "isSound" | "run">,
  ) {
    const { settings, ...described } = describeCall(given, context)
    const requestHook = request?.endsWith(THROUGH_OWN_FETCH) ? "fetch" : undefined
    return modelStep(
      { ...described, ...call, settings: [settings, request], requestHook, connection: code, signal },
      options,
    )
  }

  const generate = (call: Effect.Effect<readonly object[], unknown, unknown>, given: LanguageModel.ProviderOptions) =>
    throughPromises(async (bridge) => {
      if (!isInTask()) return call
      let live: readonly object[] | undefined
      async function run(meter: Meter) {
        let request: string | undefined
        live = await bridge.run(
          Effect.provideContext(
            call,
            watching(bridge.context, (digest) => (request = digest)),
          ),
        )
        meterUsage(
          meter,
          live.find((part) => at(part, "type") === "finish"),
        )
        for (const part of live) await meterHosted(meter, part as Loose)
        return { request, parts: live.map(storable) }
      }
      const isSound = (answer: unknown) => (at(answer, "parts") as unknown[]).every(isSoundPart)
      const parts = await forThisRequest(bridge, options, call, async (request) => {
        const stored = await step(bridge, given, request, { method: "generate", isSound, run })
        return live ? [live, undefined] : [stored.parts, stored.request]
      })
      return Effect.succeed(parts)
    }).pipe(Effect.flatten)

  const stream = (call: Stream.Stream<object, unknown, unknown>, given: LanguageModel.ProviderOptions) =>
    throughPromises(async (bridge) => {
      if (!isInTask()) return call
      let isLive = false
      async function run(meter: Meter) {
        isLive = true
        let request: string | undefined
        const services = watching(bridge.context, (digest) => (request = digest))
        // The first chunk is the digest, which is known once the provider has begun to answer.
        const chunks = Stream.zipWithIndex(Stream.provideContext(call, services)).pipe(
          Stream.flatMap(([part, index]) =>
            Stream.fromArray(index === 0 ? [{ request }, storable(part)] : [storable(part)]),
          ),
        )
        return ReadableStream.from(await bridge.run(Stream.toAsyncIterableEffect(chunks))).pipeThrough(metered(meter))
      }
      const parts = await forThisRequest(bridge, options, Stream.runDrain(call), async (request) => {
        const chunks = await step(bridge, given, request, { method: "stream", isSound: isSoundPart, run })
        const reader = chunks.getReader()
        const cancel = () => void reader.cancel().catch(() => {})
        bridge.signal.addEventListener("abort", cancel)
        const first = await reader.read().finally(() => bridge.signal.removeEventListener("abort", cancel))
        reader.releaseLock()
        return [chunks, isLive ? undefined : first.value?.request]
      })
      return Stream.fromAsyncIterable(parts.pipeThrough(callsLast(isSoundPart)), asAiError)
    }).pipe(Stream.unwrap)

  return LanguageModel.layerProviderTransformer({
    generateText: generate,
    streamText: stream,
  } as unknown as LanguageModel.ProviderTransformer)
}
