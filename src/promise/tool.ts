// `tool` as a function and as a method decorator, and `currentStep`.
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import {
  ambient,
  callTool,
  type Definition,
  declare,
  defineTool,
  type Engine,
  type Frame,
  follow,
  runningStep,
  type ToolOptions,
} from "../engine/index.ts"
import { InvalidInput, PartitionRequired } from "../values/errors.ts"
import { checkFunction } from "../values/text.ts"
import { inFrame, toPromise } from "./bridge.ts"

// For parameters that nothing gives a type: those of a decorator's options, and of a function in a JavaScript file.
// oxlint-disable-next-line typescript/no-explicit-any
type Any = any
type AsyncMethod = (this: Any, ...args: Any[]) => PromiseLike<unknown>

/** Works as a standard decorator and under `experimentalDecorators`. */
export interface ToolDecorator {
  <Method extends AsyncMethod>(method: Method, context: ClassMethodDecoratorContext): Method
  <Method extends AsyncMethod>(target: object, name: string | symbol, descriptor: TypedPropertyDescriptor<Method>): void
}

export interface DefineTool {
  /** Wraps a function so that its calls are recorded, replayed and invalidated. */
  <Args extends Any[], Result>(
    options: NoInfer<ToolOptions<Args, Awaited<Result>>>,
    fn: (...args: Args) => Result,
  ): (...args: Args) => Promise<Awaited<Result>>
  /** The same for a method. */
  (options: ToolOptions<Any[], Any, Any>): ToolDecorator
}

type Fn = (this: unknown, ...args: unknown[]) => unknown

/** An Effect does nothing until it is run. A write that returned one would get a receipt although nothing had happened. */
function refuseEffect({ name, kind }: Definition, result: unknown): unknown {
  if (kind !== "write" || !Effect.isEffect(result) || Exit.isExit(result) || result instanceof Error) return result
  throw new InvalidInput(`Tool "${name}"`, `returned an Effect, which was not run. Use tool() from "reprise/effect".`)
}

/** A method without a partition may be called on one instance alone, since two would share their results. */
function firstInstanceOnly({ name }: Definition): (instance: unknown) => void {
  let first: WeakRef<object> | undefined
  return (instance) => {
    if (instance) first ??= new WeakRef(instance)
    if (first?.deref() !== instance)
      throw new PartitionRequired(name, "is a method that was called on a second instance")
  }
}

/** `engine` is asked on every call, since a test engine can replace the default one. */
export function toolFunction(engine: () => Engine): DefineTool {
  const outside = () => engine().root

  function wrap(options: ToolOptions<unknown[], unknown>, fn: Fn, isMethod: boolean): Fn {
    const run = (frame: Frame, args: readonly unknown[], instance: unknown) =>
      inFrame(frame, () => refuseEffect(definition, fn.apply(instance, args as unknown[])))
    const definition: Definition = { ...defineTool(options, checkFunction(fn, options)), detached: { run, isMethod } }
    declare(definition, ambient.getStore(), engine())
    follow()
    // `this` is passed on only where it is part of the identity. Otherwise it could change the answer unnoticed.
    const passesThis = isMethod || typeof options.partition === "function"
    const checkInstance = isMethod && !definition.partitioning ? firstInstanceOnly(definition) : undefined
    function tool(this: unknown, ...args: unknown[]) {
      const instance = passesThis ? this : undefined
      return toPromise(() => {
        checkInstance?.(instance)
        return callTool(ambient.getStore(), outside, definition, args, instance, (frame, args) =>
          run(frame, args, instance),
        )
      })
    }
    return Object.defineProperty(tool, "name", { value: definition.name })
  }

  return ((options: ToolOptions<unknown[], unknown>, ...rest: [fn?: Fn]) => {
    if (rest.length > 0) return wrap(options, rest[0] as Fn, false)
    return (method: Fn, _context: unknown, descriptor?: PropertyDescriptor) =>
      descriptor ? { ...descriptor, value: wrap(options, descriptor.value as Fn, true) } : wrap(options, method, true)
  }) as DefineTool
}

export interface CurrentStep {
  /** It stays the same when a `once` write is tried again, and is new for every other call. Hand it to the service behind a write. */
  readonly idempotencyKey: string
  /** Adds key spaces that only the result reveals. */
  readonly reads: (...spaces: string[]) => void
  /** Adds key spaces that the step changes. Await it before the change if a crash must not hide that. */
  readonly writes: (...spaces: string[]) => Promise<void>
}

/** The step that is running. Only inside a tool or a `task.step`. */
export function currentStep(): CurrentStep {
  const step = Result.getOrThrow(runningStep(ambient.getStore()))
  return {
    idempotencyKey: step.idempotencyKey,
    reads: (...spaces) => Result.getOrThrow(step.reads(spaces)),
    writes: (...spaces) => {
      const announced = Result.getOrThrow(step.writes(spaces))
      const stored = toPromise(() => announced)
      // Awaiting this is optional, because the step itself handles a failure when it ends.
      stored.catch(() => {})
      return stored
    },
  }
}
