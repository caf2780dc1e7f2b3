// The objects that the bodies of `withSession` and `withTask` are handed.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import {
  ambient,
  callOneOff,
  checkByHand,
  isCached,
  keepOpen,
  type RecordOptions,
  recordByHand,
  replayWhole,
  resetSession,
  type StepOptions,
  type TraceStep,
  traceOf,
} from "../engine/index.ts"
import type * as Model from "../engine/model.ts"
import { type Duplicate, InvalidInput } from "../values/errors.ts"
import { inFrame, toPromise } from "./bridge.ts"

export interface Session {
  readonly id: string
  readonly namespace: string
  /** The earlier result, if this call repeats one that no write has outdated. An array is the list of arguments. */
  readonly check: (name: string, args: unknown) => Promise<Duplicate | undefined>
  /** Remembers a call that the program made itself. */
  readonly record: (name: string, args: unknown, result: unknown, options?: RecordOptions) => Promise<void>
  readonly stats: () => Model.SessionStats
  /** Forgets the calls so far. Receipts stay. */
  readonly reset: () => void
  /** Keeps the scope open after the body has returned. A rejection discards a task's recording. */
  readonly waitUntil: (promise: PromiseLike<unknown>) => void
  /** Attaches a callback to this scope, wherever it is called from. */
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
  readonly ended: Promise<Model.RunSummary>
}

export const sessionHandle = (
  frame: Model.Frame,
  session: Model.Session,
  signal: AbortSignal | undefined,
): Session => ({
  id: session.id,
  namespace: frame.namespace,
  check: (name, args) => toPromise(() => checkByHand(frame, ambient.getStore(), session, name, args)),
  record: (name, args, result, options = {}) =>
    toPromise(() => recordByHand(frame, ambient.getStore(), session, name, args, result, options)),
  stats: () => ({ ...session.stats }),
  reset: () => resetSession(frame.engine, session),
  waitUntil: (promise) =>
    keepOpen(session, () =>
      Effect.runFork(
        Effect.tryPromise(() => promise),
        signal && { signal },
      ),
    ),
  bind: (fn) =>
    function (this: unknown, ...args) {
      return ambient.run(frame, () => fn.apply(this, args))
    },
})

/** What both APIs show of a task. An object literal with getters is slow to make, and a replay makes one each time. */
export class TaskView<Ended> {
  readonly #task: Model.Task
  readonly #waitFor: (ended: Model.Task["ended"]) => Ended
  readonly key: string

  constructor(task: Model.Task, waitFor: (ended: Model.Task["ended"]) => Ended) {
    this.#task = task
    this.#waitFor = waitFor
    this.key = task.key
  }

  get cached(): boolean {
    return isCached(this.#task)
  }

  get steps(): TraceStep[] {
    return traceOf(this.#task)
  }

  get ended(): Ended {
    return this.#waitFor(this.#task.ended)
  }
}

const asPromise = (ended: Model.Task["ended"]) => toPromise(() => Deferred.await(ended))

// V8 puts a function that is assigned to a property in the old generation, where it would keep the whole run alive.
export const taskHandle = (frame: Model.Frame, task: Model.Task, signal: AbortSignal | undefined): Task =>
  Object.assign(new TaskView(task, asPromise), sessionHandle(frame, task.session, signal), {
    replay: () => replayWhole(task),
    step: (name, fn, options = {}) =>
      toPromise(() => {
        if (typeof fn !== "function") throw new InvalidInput(`Step "${name}"`, "needs a function to run.")
        return callOneOff(frame, ambient.getStore(), name, fn.toString(), options, (inside) => inFrame(inside, fn))
      }),
  } satisfies Pick<Task, "replay" | "step">)
