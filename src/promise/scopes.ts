// The objects that the bodies of `withSession` and `withTask` are handed.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import {
  ambient,
  type Task as CoreTask,
  callOneOff,
  checkByHand,
  defineStep,
  innermostIn,
  keepOpen,
  type RecordOptions,
  type RunSummary,
  recordByHand,
  replayWhole,
  type SessionFrame,
  type SessionStats,
  type StepOptions,
  type TaskFrame,
  type TraceStep,
  TraceView,
  whyNotCached,
} from "../engine/index.ts"
import type { Starter } from "../source/index.ts"
import { type Duplicate, InvalidInput } from "../values/errors.ts"
import { inFrame, toPromise } from "./bridge.ts"

export interface Session {
  readonly id: string
  readonly namespace: string
  /** The earlier result, if this call repeats one that no write has outdated. An array is the list of arguments. */
  readonly check: (name: string, args: unknown) => Promise<Duplicate | undefined>
  /** Remembers a call that the program made itself. */
  readonly record: (name: string, args: unknown, result: unknown, options?: RecordOptions) => Promise<void>
  readonly stats: () => SessionStats
  /** Forgets the calls so far. Receipts stay. */
  readonly reset: () => void
  /** Keeps the scope open after the body has returned. A rejection discards a task's recording. */
  readonly waitUntil: (promise: PromiseLike<unknown>) => void
  /** Attaches a callback to this scope and to the step that is running in it, wherever it is called from. */
  readonly bind: <Args extends unknown[], Result>(fn: (...args: Args) => Result) => (...args: Args) => Result
}

export interface Task extends Session {
  readonly key: string
  /** The whole recording is valid, so the same calls will run nothing. */
  readonly cached: boolean
  /** The trace so far. */
  readonly steps: TraceStep[]
  /** On a hit, every top-level step's result in call order. On a miss, throws `NotRecorded`. */
  readonly replay: () => unknown[]
  /** A one-off step: a model call, the clock, a random id. */
  readonly step: <Result>(
    name: string,
    fn: () => Result,
    options?: NoInfer<StepOptions<Awaited<Result>>>,
  ) => Promise<Awaited<Result>>
  /** Settles when the task has closed, after its commit. Do not await it in the body. */
  readonly ended: Promise<RunSummary>
}

export const sessionHandle = (frame: SessionFrame, signal: AbortSignal | undefined): Session => ({
  id: frame.session.id,
  namespace: frame.namespace,
  check: (name, args) => toPromise(() => checkByHand(frame, ambient.getStore(), name, args)),
  record: (name, args, result, options = {}) =>
    toPromise(() => recordByHand(frame, ambient.getStore(), name, args, result, options)),
  stats: () => frame.session.stats,
  reset: () => frame.session.reset(),
  waitUntil: (promise) =>
    Result.getOrThrow(
      keepOpen(frame.session, () =>
        Effect.runFork(
          Effect.tryPromise(() => promise),
          signal && { signal },
        ),
      ),
    ),
  bind: (fn) => {
    const bound = innermostIn(frame, ambient.getStore())
    return function (this: unknown, ...args) {
      return ambient.run(bound, () => fn.apply(this, args))
    }
  },
})

/** What both APIs show of a task. An object literal with getters is slow to make, and a replay makes one each time. */
export class TaskView<Ended> {
  readonly #task: CoreTask
  readonly #waitFor: (ended: CoreTask["ended"]) => Ended
  #trace: TraceView | undefined
  readonly key: string

  constructor(task: CoreTask, waitFor: (ended: CoreTask["ended"]) => Ended) {
    this.#task = task
    this.#waitFor = waitFor
    this.key = task.run.key
  }

  get cached(): boolean {
    return whyNotCached(this.#task) === undefined
  }

  get steps(): TraceStep[] {
    return (this.#trace ??= new TraceView(this.#task)).steps()
  }

  get ended(): Ended {
    return this.#waitFor(this.#task.ended)
  }
}

const asPromise = (ended: CoreTask["ended"]) => toPromise(() => Deferred.await(ended))

// V8 puts a function that is assigned to a property in the old generation, where it would keep the whole run alive.
export const taskHandle = (frame: TaskFrame, signal: AbortSignal | undefined, starter: Starter): Task =>
  Object.assign(new TaskView(frame.task, asPromise), sessionHandle(frame, signal), {
    replay: () => Result.getOrThrow(replayWhole(frame.task)),
    step: (name, fn, options = {}) =>
      toPromise(() => {
        if (typeof fn !== "function") throw new InvalidInput(`Step "${name}"`, "needs a function to run.")
        const oneOff = { definition: defineStep(name, fn, options, starter), inputs: options?.inputs }
        return callOneOff(frame, ambient.getStore(), oneOff, (inside) => inFrame(inside, fn))
      }),
  } satisfies Pick<Task, "replay" | "step">)
