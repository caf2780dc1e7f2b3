// One call of a toolkit's handler as a step.

import * as Prompt from "effect/ai/Prompt"
import type * as Tool from "effect/ai/Tool"
import type * as Toolkit from "effect/ai/Toolkit"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Wrapped } from "../tools/call.ts"
import { textFor } from "../tools/shown.ts"
import { throughPromises } from "./bridge.ts"

export type HandlerContext = Toolkit.HandlerContext<Tool.Any>
export type Handler = (input: unknown, context: HandlerContext) => Effect.Effect<unknown, unknown, unknown>

/** The result is stored as the model reads it, in its schema's JSON form. So any process can bring it back. */
export const callHandler = (
  tool: Tool.Any,
  handler: Handler,
  wrapped: Wrapped,
  input: unknown,
  given: HandlerContext,
) =>
  throughPromises(async ({ context, signal, run }) => {
    const codec = Schema.toCodecJson(tool.successSchema)
    let live: { readonly value: unknown } | undefined
    let hasOwnOutput = false
    const modelOutput: HandlerContext["modelOutput"] = (parts) => {
      hasOwnOutput = true
      return given.modelOutput(parts)
    }
    const { result, isRepeat } = await wrapped.call({
      input,
      context,
      services: context,
      signal,
      async run(input) {
        live = { value: await run(handler(input, { ...given, modelOutput })) }
        return run(Schema.encodeUnknownEffect(codec)(live.value))
      },
      // What the handler showed the model is no part of its result, so a replay would lose it.
      isPersonal: () => hasOwnOutput,
    })
    if ((isRepeat || wrapped.compress) && !hasOwnOutput && !tool.toModelOutput) {
      const text = await textFor(result, { isRepeat, compress: wrapped.compress })
      await run(given.modelOutput([Prompt.makePart("text", { text })]))
    }
    return live ? live.value : run(Schema.decodeUnknownEffect(codec)(result))
  })
