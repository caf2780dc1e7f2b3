// Tools of the Vercel AI SDK, 6 and 7: `{ inputSchema, execute(input, options) }`. The program always gets the result
// itself. A note or a compressed form reaches the model through `toModelOutput`.
import { isStream } from "../../values/stream.ts"
import { at, callOn, isObject, type Method } from "../shapes.ts"
import type { Adapter } from "./call.ts"
import { asText, modelOutputFor } from "./shown.ts"

async function lastOf(result: unknown): Promise<unknown> {
  if (!isStream(result)) return result
  let last: unknown
  for await (last of result);
  return last
}

/** What the SDK shows of a tool that has no `toModelOutput`. */
const plainOutput = (output: unknown) =>
  typeof output === "string" ? { type: "text", value: output } : { type: "json", value: JSON.parse(asText(output)) }

export const aiSdk: Adapter = {
  matches: (tool) => typeof tool.execute === "function",
  parts: (tool) => [tool.execute, tool.inputSchema, tool.outputSchema],
  withoutContext: (tool) =>
    (tool.execute as Method).length === 1 && !tool.needsApproval
      ? (input) => lastOf(callOn(tool, "execute", input))
      : undefined,
  members(tool, { call, compress, stream }) {
    // By the input object, since the call ids of two conversations may be the same.
    const repeats = new WeakSet<object>()
    // The SDK looks for a stream in what `execute` returns at once, before the store could be asked.
    const streams = stream || Object.prototype.toString.call(tool.execute) === "[object AsyncGeneratorFunction]"

    async function answer(input: unknown, options: unknown) {
      const { result, isRepeat } = await call({
        input,
        context: options,
        signal: at(options, "abortSignal"),
        run: (input) => {
          const result = callOn(tool, "execute", input, options)
          return streams ? result : lastOf(result)
        },
      })
      if (isRepeat && isObject(input)) repeats.add(input)
      return result
    }

    async function* chunks(input: unknown, options: unknown) {
      const result = await answer(input, options)
      yield* isStream(result) ? result : [result]
    }

    async function toModelOutput(given: unknown) {
      const own = await callOn(tool, "toModelOutput", given)
      // Mastra takes these tools too, and passes the output alone.
      const isSdk = isObject(given) && "toolCallId" in given && "output" in given
      const showing = { compress, isRepeat: isSdk && repeats.has(given.input as object) }
      return modelOutputFor(own ?? plainOutput(isSdk ? given.output : given), showing)
    }

    return { execute: streams ? chunks : answer, toModelOutput }
  },
}
