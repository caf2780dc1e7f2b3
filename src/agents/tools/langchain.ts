// Tools of LangChain and LangGraph. `_call` is wrapped, because it runs after validation and before the call id is added.
import { isStream } from "../../values/stream.ts"
import { at, callOn, isObject, type Loose } from "../shapes.ts"
import type { Adapter } from "./call.ts"
import { resultFor } from "./shown.ts"

const blockTypes = new Set<unknown>([
  "text",
  "image",
  "image_url",
  "audio",
  "video",
  "file",
  "text-plain",
  "document",
  "search_result",
])
const isBlock = (item: unknown) => blockTypes.has(at(item, "type"))

/** A `ToolMessage` or a `Command`, which LangChain passes on as it is. */
const isDirect = (result: unknown): result is Loose => at(result, "lc_direct_tool_output") === true
const isMessage = (result: unknown): result is Loose => isDirect(result) && result.type === "tool"

/** A generator's chunks are progress events, and what it returns is the result. */
async function settle(returned: unknown, runManager: unknown): Promise<unknown> {
  const result = await returned
  if (!isStream(result) || !("next" in result)) return result
  for (const events = result[Symbol.asyncIterator](); ; ) {
    const { done, value } = await events.next()
    if (done) return value
    if (isObject(runManager)) await callOn(runManager, "handleToolEvent", value)
  }
}

/**
 * LangChain's `tool()` rejects as soon as a call is aborted, while the user's function goes on. A write would then be marked
 * before its effect, and be left in doubt. So the signal is hidden from LangChain, and shows only in the user's copy of `config`.
 */
function callToItsEnd(tool: Loose, input: unknown, runManager: unknown, config: unknown): unknown {
  if (!isObject(config) || !String(tool.func).includes("runWithConfig"))
    return callOn(tool, "_call", input, runManager, config)
  let isCopying = false
  const withoutSignal = new Proxy(config, {
    ownKeys: (target) => ((isCopying = true), Reflect.ownKeys(target)),
    get: (target, key) => (key === "signal" && !isCopying ? undefined : target[key]),
  })
  const returned = callOn(tool, "_call", input, runManager, withoutSignal)
  isCopying = false
  return returned
}

export const langChain: Adapter = {
  matches: (tool) => typeof tool._call === "function" && Array.isArray(tool.lc_namespace),
  parts: (tool) => [tool.func ?? tool._call, tool.schema],
  members: (tool, { call, compress }) => ({
    async _call(input: unknown, runManager: unknown, config: unknown) {
      // LangGraph counts the calls of `interrupt()` here.
      const interrupts = () => at(config, "configurable", "__pregel_scratchpad", "interruptCounter")
      const before = interrupts()
      let message: Loose | undefined
      let isFailure = false
      const { result, isRepeat } = await call({
        input,
        context: config,
        signal: at(config, "signal"),
        async run(input) {
          const result = await settle(callToItsEnd(tool, input, runManager, config), runManager)
          // The MCP adapter puts its error message in the place of the content.
          isFailure = [result].flat().some((part) => isMessage(part) && part.status === "error")
          if (!isMessage(result)) return result
          // A message holds this call's id, so its content alone is kept, and LangChain makes a new one around that.
          message = result
          return result.artifact === undefined ? result.content : result
        },
        failed: () => isFailure,
        isPersonal: () => interrupts() !== before,
        // LangGraph starts an interrupted tool again from its top.
        didNothing: (failure) => at(failure, "name") === "GraphInterrupt",
      })
      if (message && (isFailure || result === message || !compress)) return message
      const showing = { isRepeat, compress }
      const show = (content: unknown) =>
        isDirect(content) || tool.returnDirect ? content : resultFor(content, showing, isBlock)
      const hasArtifact = tool.responseFormat === "content_and_artifact" && Array.isArray(result)
      return hasArtifact ? result.with(0, await show(result[0])) : show(result)
    },
  }),
}
