// A model call as a one-off step of the task around it, identified by everything that the model is sent.

import * as Result from "effect/Result"
import {
  ambient,
  callOneOff,
  defineStep,
  type Frame,
  reportUsage,
  runningStep,
  type StepOptions,
} from "../../engine/index.ts"
import { inFrame, toPromise } from "../../promise/bridge.ts"
import { InvalidInput } from "../../values/errors.ts"
import { checkOptions } from "../../values/options.ts"
import { EVERYTHING } from "../../values/spaces.ts"
import { fingerprint } from "../fingerprint.ts"
import { type Dialect, followTurn } from "./planned.ts"

export interface ModelOptions extends Pick<StepOptions, "ttl" | "version" | "cost" | "store"> {
  /** The step's name in traces and statistics. Default: `model:` and the model's id. */
  readonly name?: string | undefined
  /** Names of tools that the provider runs and that change nothing. Any other counts as a write to everything. */
  readonly hostedReads?: readonly string[] | undefined
  /** Answers a turn from the job's plan where earlier runs agree that it only calls reads. */
  readonly plan?: boolean | undefined
}

const modelOptions = new Set(["name", "hostedReads", "plan", "ttl", "version", "cost", "store"])

export function checkModelOptions(options: ModelOptions, owner: string): void {
  checkOptions(options, owner, modelOptions)
  const { name = "model", hostedReads = [], plan = false, ...rest } = options
  if (typeof plan !== "boolean") throw new InvalidInput("plan", "must be true or false.")
  if (!Array.isArray(hostedReads)) throw new InvalidInput("hostedReads", "must be an array of tool names.")
  Result.getOrThrow(defineStep(name, "", rest))
}

/** Outside a task a model is always asked, because two equal prompts may well be meant to get two answers. */
export const isInTask = (): boolean => ambient.getStore()?.task !== undefined

export const isOffline = (): boolean => ambient.getStore()?.task?.run.mode === "offline"

/** Replaces each random id by its place in the conversation. */
export function ordinals(): (id: unknown) => number {
  const places = new Map<unknown, number>()
  return (id) => {
    if (!places.has(id)) places.set(id, places.size)
    return places.get(id) as number
  }
}

export interface ModelCall<Result> {
  readonly model: string
  /** The method that is called, since each has a result of its own shape. */
  readonly method: string
  readonly messages: readonly unknown[]
  readonly settings: unknown
  /** The provider's address and headers. They make the default version, so that an offline test needs neither. */
  readonly connection: unknown
  /** Why the request cannot be seen in full, if so. Such a call always runs live. */
  readonly unseen?: string | undefined
  /** The client's setting that may change the request out of sight, such as `fetch`. A given `version` vouches for it. */
  readonly requestHook?: string | undefined
  readonly signal: unknown
  /** Whether the result, or a chunk of it, is free of errors. */
  readonly isSound: (result: unknown) => boolean
  readonly run: (meter: Meter) => Result
  /** How its turns can be planned, if they can. */
  readonly dialect?: Dialect<Result>
}

/** How a live call reports its usage. It works from any callback, because those of a stream run outside the step. */
export interface Meter {
  readonly used: (inputTokens: unknown, outputTokens: unknown) => void
  /** The provider has run this tool. */
  readonly hosted: (tool: unknown) => Promise<void>
}

const count = (tokens: unknown) => (typeof tokens === "number" && tokens > 0 ? tokens : 0)

const meterFor = (frame: Frame, hostedReads: readonly unknown[]): Meter => ({
  used: (input, output) => void reportUsage({ inputTokens: count(input), outputTokens: count(output) }, frame),
  hosted: async (tool) => {
    if (!hostedReads.includes(tool))
      await toPromise(() => Result.getOrThrow(Result.flatMap(runningStep(frame), ({ writes }) => writes([EVERYTHING]))))
  },
})

/** Ends a stream that the provider did not finish, so that the step is refused. It never reaches the framework. */
export const CUT_SHORT = { type: "cut-short" }

const hookMayChange = (hook: string) =>
  `the model's client has its own \`${hook}\`, which may change the request. To replay them, give the model adapter a \`version\`, and change it whenever \`${hook}\` would send something else`

/** Makes the call as a step. It must be called inside a task. */
export function modelStep<Result>(call: ModelCall<Result>, options: ModelOptions): Promise<Awaited<Result>> {
  const { model, method, messages, settings, connection, requestHook, signal, isSound, run, dialect } = call
  const { name = `model:${model}`, hostedReads = [], plan, ...rest } = options
  const frame = ambient.getStore() as Frame
  // Only digests are stored, because each prompt repeats the one before it, and may hold what a tool's `redact` masks.
  const inputs = {
    model,
    method,
    messages: messages.length,
    prompt: fingerprint(messages),
    settings: fingerprint([settings, hostedReads]),
  }
  const unseen = call.unseen ?? (requestHook && rest.version === undefined ? hookMayChange(requestHook) : undefined)
  if (unseen) frame.engine.warn(`unseen ${name}`, `Calls of "${name}" are not replayed, because ${unseen}.`)
  const step: StepOptions = {
    ...rest,
    ...(unseen && { ttl: 0 }),
    version: rest.version === undefined ? undefined : fingerprint([rest.version, connection]),
    inputs,
    stream: method !== "generate",
    // A provider may end early, and cleanly, when it is aborted.
    cacheIf: (result) => result !== CUT_SHORT && isSound(result) && !(signal instanceof AbortSignal && signal.aborted),
  }
  const definition = Result.map(defineStep(name, fingerprint(connection), step), (defined) => ({ ...defined, model }))
  return toPromise(() => {
    if (signal instanceof AbortSignal) signal.throwIfAborted()
    const setup = [model, inputs.settings, rest.version, connection]
    const planned =
      plan && dialect && frame.task && !unseen && followTurn(frame.task, messages, setup, dialect.transcript())
    const answer = (inside: Frame) => {
      const ask = () => run(meterFor(inside, hostedReads))
      return planned ? planned(inside).then((calls) => (calls ? dialect.answer(calls) : ask())) : ask()
    }
    return callOneOff(
      frame,
      frame,
      { definition, inputs },
      (inside) => inFrame(inside, () => answer(inside)),
      (step) => frame.task?.planning?.ahead?.ignore(step),
    )
  }) as Promise<Awaited<Result>>
}
