// `wrapChatModel`: a LangChain chat model whose calls are steps, as are those of every runnable that it makes.
import { InvalidInput } from "../../values/errors.ts"
import { callOn, copyWith, isObject, type Loose, type Method } from "../shapes.ts"
import { type ChatCall, generate, streamChunks, streamEvents } from "./langchain-calls.ts"
import { checkModelOptions, isInTask, type ModelOptions } from "./step.ts"

type Setup = Omit<ChatCall, "model" | "args">

const ORIGINAL = Symbol.for("reprise/model")
const calls = { _generate: generate, _streamResponseChunks: streamChunks, _streamChatModelEvents: streamEvents }

const isChatModel = (value: Loose) =>
  typeof value._generate === "function" && typeof value._streamResponseChunks === "function"

/** LangChain learns whether a model can stream by comparing its method with the base class's, so that one must stay. */
function overrides(model: Loose, method: string): boolean {
  let owners = 0
  for (let owner: object | null = model; owner; owner = Object.getPrototypeOf(owner))
    if (Object.hasOwn(owner, method)) owners++
  return owners > 1
}

/** A proxy, so that the model keeps one state. */
function wrapModel(model: Loose, setup: Setup): Loose {
  const members: Loose = Object.assign(Object.create(null), { [ORIGINAL]: model })
  const proxy: Loose = new Proxy(model, {
    get: (target, key, receiver) => members[key] ?? Reflect.get(target, key, receiver),
  })

  // Many of these build a new model from the constructor's fields.
  for (const method of ["bindTools", "withStructuredOutput", "withConfig"])
    if (typeof model[method] === "function")
      members[method] = (...args: unknown[]) =>
        wrapRunnable(
          callOn(model, method, ...args),
          method === "withConfig" ? setup : { ...setup, bindings: [...setup.bindings, method, args[0]] },
        )

  // What `initChatModel` returns only picks the model for each call.
  if (typeof model._getModelInstance === "function")
    members._getModelInstance = async (...args: unknown[]) =>
      wrapRunnable(await callOn(model, "_getModelInstance", ...args), setup)
  else
    for (const [method, asStep] of Object.entries(calls))
      if (method === "_generate" || overrides(model, method))
        members[method] = (...args: ChatCall["args"]) =>
          isInTask() ? asStep({ ...setup, model, args }) : (model[method] as Method)(...args)
  return proxy
}

/** The same runnable with each chat model in it wrapped: in a binding, a sequence or a map. */
function wrapRunnable(runnable: unknown, setup: Setup): unknown {
  if (!isObject(runnable)) return runnable
  if (isChatModel(runnable)) return wrapModel((runnable[ORIGINAL] as Loose | undefined) ?? runnable, setup)
  const wrap = (inner: unknown) => wrapRunnable(inner, setup)
  if (runnable.bound) return copyWith(runnable, { bound: wrap(runnable.bound) })
  if (runnable.first) return copyWith(runnable, { first: wrap(runnable.first) })
  if (!isObject(runnable.steps)) return runnable
  return copyWith(runnable, {
    steps: Object.fromEntries(Object.entries(runnable.steps).map(([key, step]) => [key, wrap(step)])),
  })
}

/** Returns a model of the same type. Inside a task, each of its calls is a step. Outside one, nothing changes. */
export function wrapChatModel<Model extends object>(model: Model, options: ModelOptions = {}): Model {
  checkModelOptions(options, "wrapChatModel")
  if (!isObject(model) || !isChatModel(model))
    throw new InvalidInput(
      "wrapChatModel(model)",
      "needs a LangChain chat model. Wrap it before binding tools or piping it. For the AI SDK, use modelSteps().",
    )
  return wrapRunnable(model, { options, bindings: [] }) as Model
}
