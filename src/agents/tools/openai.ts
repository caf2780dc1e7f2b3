// Function tools of OpenAI Agents: `{ name, invoke(context, json, details) }`.
//
// `invoke` turns a throw into whatever the tool's `errorFunction` returns, and says nothing of it. But on each of its
// paths it reads a private symbol of `details`, so the symbols that were read tell a failure from a result.
import * as Result from "effect/Result"
import { at, callOn, isObject, type Loose } from "../shapes.ts"
import type { Adapter } from "./call.ts"
import { isSubAgent, watchApprovals } from "./openai-approvals.ts"
import { HIDDEN_MCP_ERRORS, mayHideMcpError } from "./openai-mcp.ts"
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

/** `toolNamespace` notes the namespace on a copy of the tool, under a private symbol. */
function namespaceOf(tool: unknown): string | undefined {
  const symbols = isObject(tool) ? Object.getOwnPropertySymbols(tool) : []
  const symbol = symbols.find(({ description }) => description === "functionToolNamespace")
  return symbol && String((tool as Loose)[symbol])
}

/** `crm.lookup` for the tool `lookup` in the namespace `crm`, as the SDK names it. */
export const qualifiedName = (tool: unknown): unknown =>
  namespaceOf(tool) ? `${namespaceOf(tool)}.${String(at(tool, "name"))}` : at(tool, "name")

export const openAiAgents: Adapter = {
  matches: (tool) => tool.type === "function" && typeof tool.invoke === "function",
  parts: (tool) => [tool.invoke, tool.parameters, tool.outputSchema],
  members: (tool, wrapped) => ({
    async invoke(context: unknown, json: string, given: unknown) {
      // A tool may be put in a namespace after it was wrapped.
      const isMoved = namespaceOf(this) !== undefined && namespaceOf(this) !== namespaceOf(tool)
      const { call, compress } = isMoved ? wrapped.named(String(qualifiedName(this))) : wrapped
      const { details, wasRefused, hasFailed } = watch(given)
      const isError = (result: unknown) => hasFailed() || (typeof result === "string" && DEFAULT_FAILURE.test(result))
      let isWaiting = false
      const failed = (result: unknown) => isWaiting || isError(result)

      async function runSubAgent() {
        const approvals = watchApprovals(context)
        try {
          const answer = await callOn(tool, "invoke", approvals.context, json, details)
          isWaiting = !isError(answer) && approvals.isWaiting(answer)
          return answer
        } finally {
          approvals.stop()
        }
      }

      const { result, isRepeat } = await call({
        input: Result.getOrElse(
          Result.try((): unknown => JSON.parse(json)),
          () => json,
        ),
        context,
        signal: at(given, "signal"),
        // A run that goes on after an approval is never answered with another run's result, nor kept for one.
        resumedWith: at(given, "resumeState") === undefined ? undefined : (at(given, "toolCall", "callId") ?? null),
        isPersonal: () => at(given, "resumeState") !== undefined,
        run: () => (isSubAgent(tool) ? runSubAgent() : callOn(tool, "invoke", context, json, details)),
        failed,
        unclear: (result) => (mayHideMcpError(tool, result) ? HIDDEN_MCP_ERRORS : undefined),
        didNothing: () => isWaiting || wasRefused(),
      })
      // The model has been promised a result of the output schema's shape.
      return tool.outputSchema || failed(result) ? result : resultFor(result, { isRepeat, compress }, isBlock)
    },
  }),
}
