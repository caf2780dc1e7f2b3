// Function tools of OpenAI Agents: `{ name, invoke(context, json, details) }`.
//
// `invoke` turns a throw into whatever the tool's `errorFunction` returns, and says nothing of it. But on each of its
// paths it reads a private symbol of `details`, so the symbols that were read tell a failure from a result.
import * as Result from "effect/Result"
import { at, callOn, isObject } from "../shapes.ts"
import type { Adapter } from "./call.ts"
import { resultFor } from "./shown.ts"

const ENTERED = "functionToolTimeoutAlreadyEnforced"
const PARSED = "openai.agents.functionToolParsedInputCallback"
const FAILED = ["functionToolTraceIncludeSensitiveData", "openai.agents.functionToolInvalidOutputFailureCallback"]
const DEFAULT_FAILURE = /^(An error occurred while running the tool\. Please try again\.|Tool '.*' timed out after \d)/

function watch(given: unknown) {
  const original = isObject(given) ? given : {}
  const read = new Set<string | undefined>()
  const spy = new Proxy(original, {
    get(target, key) {
      if (typeof key === "symbol") read.add(key.description)
      return target[key]
    },
  })
  // The spy is the prototype, which the SDK's own copies keep.
  const details: unknown = Object.create(
    spy,
    Object.getOwnPropertyDescriptors(Object.fromEntries(Object.entries(original))),
  )
  // Only a release that has the symbol can show, by not reading it, that the input was refused.
  const reportsParsing = Object.getOwnPropertySymbols(original).some((symbol) => symbol.description === PARSED)
  const wasRefused = () => reportsParsing && read.has(ENTERED) && !read.has(PARSED)
  return { details, wasRefused, hasFailed: () => wasRefused() || FAILED.some((symbol) => read.has(symbol)) }
}

const isBlock = (item: unknown) => ["text", "image", "file"].includes(at(item, "type") as string)

export const openAiAgents: Adapter = {
  matches: (tool) => tool.type === "function" && typeof tool.invoke === "function",
  parts: (tool) => [tool.invoke, tool.parameters, tool.outputSchema],
  members: (tool, { call, compress }) => ({
    async invoke(context: unknown, json: string, given: unknown) {
      const { details, wasRefused, hasFailed } = watch(given)
      const failed = (result: unknown) => hasFailed() || (typeof result === "string" && DEFAULT_FAILURE.test(result))
      const { result, isRepeat } = await call({
        input: Result.getOrElse(
          Result.try((): unknown => JSON.parse(json)),
          () => json,
        ),
        context,
        signal: at(given, "signal"),
        run: () => callOn(tool, "invoke", context, json, details),
        failed,
        didNothing: wasRefused,
      })
      // The model has been promised a result of the output schema's shape.
      return tool.outputSchema || failed(result) ? result : resultFor(result, { isRepeat, compress }, isBlock)
    },
  }),
}
