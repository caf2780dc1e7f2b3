// One call of a framework's tool as a step. An adapter says what its framework does; the engine decides what runs.

import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { ambient, callTool, type Definition, declare, defineTool, type Engine, type Frame } from "../../engine/index.ts"
import { inFrame, toPromise } from "../../promise/bridge.ts"
import { DuplicateToolCall, isRepriseError } from "../../values/errors.ts"
import { at, type Loose } from "../shapes.ts"
import type { ToolPolicy } from "./policy.ts"

export interface ToolCall {
  readonly input: unknown
  /** A person's answer to a tool that had paused for one. It is part of a read's key, but a write stays the same write. */
  readonly resumedWith?: unknown
  /** The framework's context, for a `partition` function. Never part of the key. */
  readonly context: unknown
  /** For a `partition` that is an Effect or a service. */
  readonly services?: Context.Context<never>
  readonly signal: unknown
  readonly run: (input: unknown) => unknown
  /** Whether the framework has turned a failure into this result. */
  readonly failed?: (result: unknown) => boolean
  /** Why this result cannot be told from a failure, if so. It then counts as one, unless the policy has a `cacheIf`. */
  readonly unclear?: (result: unknown) => string | undefined
  /** Whether a person's answer went into the result, so that a read must ask again. */
  readonly isPersonal?: () => boolean
  /** Whether this failure means that the tool's work has not begun, so that a `once` write is not in doubt. */
  readonly didNothing?: (failure: unknown) => boolean
}

export interface Answer {
  readonly result: unknown
  /** The session refused the call as a repeat, and this is the earlier result. */
  readonly isRepeat: boolean
}

export interface Wrapped {
  readonly call: (call: ToolCall) => Promise<Answer>
  readonly compress: boolean
  readonly stream: boolean
  /** The same tool under another name, which shares no result with this one. */
  readonly named: (name: string) => Wrapped
}

/** What a wrapped tool's default version is made of. */
export interface Source {
  readonly text: string
  readonly whyProcessOnly: string | undefined
}

/** Runs a tool without the framework's context of a call, as a plan has to. */
type RunWithoutContext = (input: unknown) => unknown

export interface Adapter {
  readonly matches: (tool: Loose) => boolean
  /** The function that does the work, then the schemas: what the default version is made of. */
  readonly parts: (tool: Loose) => readonly [work: unknown, ...schemas: unknown[]]
  /** Only for a tool that is known to need no such context. */
  readonly withoutContext?: (tool: Loose) => RunWithoutContext | undefined
  /** The members that the tool's copy has in place of the original's. */
  readonly members: (tool: Loose, wrapped: Wrapped) => Loose
}

/** Frameworks hand on an MCP server's result as it is. */
const isMcpError = (result: unknown) => at(result, "isError") === true

const forTheModel = new Set(["DuplicateToolCall", "TooManyRepeats"])

function specialise(definition: Definition, call: ToolCall, engine: Engine): Definition {
  const { failed, unclear, isPersonal, didNothing, resumedWith } = call
  const { cacheIf, retryIf, key, kind, name, once } = definition
  const isClear = (result: unknown) => {
    const why = kind === "write" && !once ? undefined : unclear?.(result)
    const fate = kind === "write" ? "is left in doubt" : "is not reused"
    if (why) engine.warn(`unclear ${name}`, `A call of "${name}" ${fate}. ${why}.`)
    return !why
  }
  return {
    ...definition,
    key: key && kind !== "write" && resumedWith !== undefined ? (input) => [key(input), resumedWith] : key,
    cacheIf: (result) =>
      !isMcpError(result) &&
      !failed?.(result) &&
      (kind === "write" || !isPersonal?.()) &&
      (cacheIf ? cacheIf(result) : isClear(result)),
    retryIf: (failure) => didNothing?.(failure) === true || retryIf?.(failure) === true,
  }
}

export function defineWrapped(
  name: string,
  policy: ToolPolicy,
  source: Source,
  engine: () => Engine,
  withoutContext?: RunWithoutContext,
  formerName?: string,
): Wrapped {
  const { compress = false, ...options } = policy
  const definition = {
    ...defineTool({ ...options, name }, source.text),
    formerName,
    whyProcessOnly: options.version === undefined && options.kind !== "write" ? source.whyProcessOnly : undefined,
    detached: withoutContext && {
      run: (frame: Frame, [input]: readonly unknown[]) => inFrame(frame, () => withoutContext(input)),
    },
  }
  // A plan's guess runs under the declared definition, so that one must also recognise a failure.
  const cacheIf = (result: unknown) => !isMcpError(result) && (!definition.cacheIf || definition.cacheIf(result))
  declare({ ...definition, cacheIf }, ambient.getStore(), engine())
  const isWrite = definition.kind === "write"

  async function call(call: ToolCall): Promise<Answer> {
    const { input, context, run } = call
    const signal = call.signal instanceof AbortSignal ? call.signal : undefined
    const around = ambient.getStore()
    const position = around?.task?.trace.steps.length ?? 0
    const args = isWrite || call.resumedWith === undefined ? [input] : [input, call.resumedWith]
    let hasRun = false
    // A write that is aborted while it is being claimed never starts, so it is not in doubt.
    const didNothing = (failure: unknown) => !hasRun || call.didNothing?.(failure) === true
    try {
      signal?.throwIfAborted()
      const start = () =>
        callTool(
          around,
          () => engine().root,
          specialise(definition, { ...call, didNothing }, around?.engine ?? engine()),
          args,
          context,
          (frame, args) =>
            inFrame(frame, () => {
              signal?.throwIfAborted()
              hasRun = true
              return run(args[0])
            }),
        )
      const { services } = call
      const served = services ? () => Effect.provideContext(start(), services) : start
      // An aborted read is dropped, whatever it returns. A write is always awaited, so that its marks follow its effect.
      return { result: await toPromise(served, isWrite ? undefined : signal), isRepeat: false }
    } catch (error) {
      // Most frameworks show a tool's error to the model alone, which cannot mend a policy or settle a write.
      if (isRepriseError(error) && !forTheModel.has(error._tag))
        (around?.engine ?? engine()).warn(`${error._tag} ${name}`, `A call of "${name}" failed: ${error.message}`)
      if (hasRun || !(error instanceof DuplicateToolCall)) throw error
      // This conversation has not seen a write that an earlier run made, so it gets no note about a repeat. A note would change
      // the prompt. The retry would then lose the model's earlier answers, and with them the wording of its next write.
      const isFromEarlierRun = isWrite && around?.task?.trace.steps[position]?.occurrence === 0
      return { result: error.result, isRepeat: !isFromEarlierRun }
    }
  }

  const others = new Map<string, Wrapped>()
  function named(other: string): Wrapped {
    if (!others.has(other))
      others.set(other, defineWrapped(other, policy, source, engine, undefined, formerName ?? name))
    return others.get(other) as Wrapped
  }

  return { call, compress, stream: options.stream === true, named }
}
