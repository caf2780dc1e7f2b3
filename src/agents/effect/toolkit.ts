// Wraps a toolkit of `effect/ai`. A toolkit holds only descriptions and finds its handlers among the services, so it is the
// services that are wrapped.
import { randomUUID } from "node:crypto"
import type * as Tool from "effect/ai/Tool"
import type * as Toolkit from "effect/ai/Toolkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Effectable from "effect/Effectable"
import { sourceOf } from "../../source/index.ts"
import type { Source, Wrapped } from "../tools/call.ts"
import type { Handler } from "./handler.ts"

type AnyToolkit = Toolkit.Toolkit<Record<string, Tool.Any>>

export const isToolkit = (value: unknown): value is AnyToolkit =>
  typeof value === "function" && "~effect/ai/Toolkit" in value

/** Where a set of handlers was given to the toolkit. */
interface Origin extends Source {
  readonly positionFor?: (text: string) => string
}

/** What a toolkit keeps among the services for each tool. The last two are added here. */
interface Entry {
  readonly handler: Handler
  readonly original?: Handler
  readonly code?: Origin
}

/** Stands for the code of handlers whose file is not known, so that their results are reused only in this process. */
const THIS_PROCESS: Source = {
  text: randomUUID(),
  whyProcessOnly: "its handler was given to the original toolkit, and not to the wrapped one",
}

/** `define` makes the step of a tool whose handler has this source. */
export function wrapToolkit(toolkit: AnyToolkit, define: (tool: Tool.Any, source: Source) => Wrapped): AnyToolkit {
  const defined = new Map<string, Wrapped>()

  function wrapEntry(tool: Tool.Any, entry: Entry, codeOfNew: Origin): Entry {
    const { handler, original = handler, code = codeOfNew } = entry
    const position = code.positionFor?.(String(original)) ?? ""
    const text = `${tool.name}\n${String(original)}\n${code.text}${position}`
    const wrapped = defined.get(text) ?? define(tool, { ...code, text })
    defined.set(text, wrapped)
    // Loaded late, so that a program without Effect's AI module does not pay for it.
    const step: Handler = (input, context) =>
      Effect.flatMap(
        Effect.promise(() => import("./handler.ts")),
        ({ callHandler }) => callHandler(tool, original, wrapped, input, context),
      )
    return { ...entry, handler: step, original, code }
  }

  function withSteps<R>(services: Context.Context<R>, code: Origin): Context.Context<R> {
    const all = new Map(services.mapUnsafe)
    for (const tool of Object.values(toolkit.tools))
      if (all.has(tool.id)) all.set(tool.id, wrapEntry(tool, all.get(tool.id) as Entry, code))
    return Context.makeUnsafe(all)
  }

  // Handlers that the original toolkit was given are wrapped when they are looked up.
  const lookUp = Effectable.Prototype({
    label: "Toolkit",
    evaluate: () =>
      Effect.updateContext(toolkit, (services: Context.Context<Tool.Handler<string>>) =>
        withSteps(services, THIS_PROCESS),
      ),
  })
  const toHandlers: AnyToolkit["toHandlers"] = (build) => {
    const { version: text, whyProcessOnly, positionFor } = sourceOf()
    const origin = { text, whyProcessOnly, positionFor }
    return Effect.map(toolkit.toHandlers(build), (services) => withSteps(services, origin))
  }
  return Object.assign(function () {}, toolkit, lookUp, { toHandlers })
}
