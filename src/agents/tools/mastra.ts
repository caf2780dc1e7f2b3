// Tools of Mastra: a class with `id` and `execute(input, context)`, which returns its validation errors.
import { at, callOn, isObject, type Method } from "../shapes.ts"
import type { Adapter } from "./call.ts"
import { modelOutputFor, textFor } from "./shown.ts"

const MARKER = Symbol.for("mastra.core.tool.Tool")

const isError = (result: unknown) => at(result, "error") === true
const isBadInput = (result: unknown) =>
  isError(result) && /^(Tool input|Request context) validation failed/.test(String(at(result, "message")))

export const mastra: Adapter = {
  matches: (tool) => MARKER in tool && typeof tool.execute === "function",
  parts: (tool) => [tool.execute, tool.inputSchema, tool.outputSchema],
  members(tool, { call, compress }) {
    // `toModelOutput` is not told which call it is for. A repeat is recognised by its result, since each caller gets its own copy.
    const repeats = new WeakSet<object>()
    return {
      async execute(input: unknown, context: unknown) {
        const holders = [context, at(context, "agent"), at(context, "workflow")].filter(isObject)
        let isSuspended = false
        // In place, because Mastra knows by the context object that the input has been validated and transformed.
        for (const holder of holders) {
          const suspend = holder.suspend as Method | undefined
          if (suspend)
            holder.suspend = (...args: unknown[]) => {
              isSuspended = true
              return suspend(...args)
            }
        }
        const { result, isRepeat } = await call({
          input,
          resumedWith: holders.map((holder) => holder.resumeData ?? undefined).find((data) => data !== undefined),
          context,
          signal: at(context, "abortSignal"),
          run: (input) => callOn(tool, "execute", input, context),
          failed: (result) => isSuspended || isError(result),
          // A suspended tool is started again from its top.
          didNothing: (failure) => isSuspended || isBadInput(failure),
        })
        if (isRepeat && isObject(result)) repeats.add(result)
        const carriesNote = isRepeat && !isObject(result) && !tool.outputSchema && !tool.toModelOutput
        return carriesNote ? textFor(result, { isRepeat, compress: false }) : result
      },
      async toModelOutput(output: unknown, ...rest: unknown[]) {
        const own = await callOn(tool, "toModelOutput", output, ...rest)
        const showing = { compress, isRepeat: repeats.has(output as object) }
        // Without an answer, Mastra shows the result itself.
        if (!showing.compress && !showing.isRepeat) return own
        return modelOutputFor(own ?? { type: "json", value: output }, showing)
      },
    }
  },
}
