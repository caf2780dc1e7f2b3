// `withTask` and `withSession` as pipeable Effect scopes. The body reaches its scope through `Task` or `Session`.
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { dual } from "effect/Function"
import type * as Scope from "effect/Scope"
import {
  callOneOff,
  checkByHand,
  defineStep,
  innermostIn,
  keepOpen,
  type RecordOptions,
  type RunSummary,
  recordByHand,
  replayWhole,
  runSession,
  runTask,
  type SessionFrame,
  type SessionOptions,
  type SessionStats,
  type StepOptions,
  type TaskFrame,
  type TaskOptions,
  type TraceStep,
} from "../engine/index.ts"
import { TaskView } from "../promise/scopes.ts"
import { Starter } from "../source/index.ts"
import type { Duplicate, RepriseError } from "../values/errors.ts"
import { forkInFrame, frameOf, inFrame, type Reprise, withEngine, withFrame } from "./service.ts"
import { throughStreams } from "./streams.ts"

export interface SessionHandle {
  readonly id: string
  readonly namespace: string
  readonly check: (name: string, args: unknown) => Effect.Effect<Duplicate | undefined, RepriseError>
  readonly record: (
    name: string,
    args: unknown,
    result: unknown,
    options?: RecordOptions,
  ) => Effect.Effect<void, RepriseError>
  readonly stats: () => SessionStats
  readonly reset: () => Effect.Effect<void>
  /** Forks the effect, and keeps the scope open until it ends. A failure discards a task's recording. */
  readonly waitUntil: <R>(effect: Effect.Effect<unknown, unknown, R>) => Effect.Effect<void, RepriseError, R>
  /** Attaches an effect to this scope and to the step that is running in it, whichever fiber runs it. */
  readonly bind: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
}

export interface TaskHandle extends SessionHandle {
  readonly key: string
  readonly cached: boolean
  readonly steps: TraceStep[]
  readonly replay: () => Effect.Effect<unknown[], RepriseError>
  /** A one-off step: a model call, the clock, a random id. */
  readonly step: <A, E, R>(
    name: string,
    body: Effect.Effect<A, E, R> | (() => Effect.Effect<A, E, R>),
    options?: NoInfer<StepOptions<A>>,
  ) => Effect.Effect<A, E | RepriseError, R>
  /** Ends when the task has closed, after its commit. Do not run it in the body. */
  readonly ended: Effect.Effect<RunSummary>
}

export class Session extends Context.Service<Session, SessionHandle>()("reprise/Session") {}
export class Task extends Context.Service<Task, TaskHandle>()("reprise/Task") {}

const sessionHandle = (frame: SessionFrame): SessionHandle => ({
  id: frame.session.id,
  namespace: frame.namespace,
  check: (name, args) => withFrame((around) => checkByHand(frame, around, name, args)),
  record: (name, args, result, options = {}) =>
    withFrame((around) => recordByHand(frame, around, name, args, result, options)),
  stats: () => frame.session.stats,
  reset: () => Effect.sync(() => frame.session.reset()),
  waitUntil: <R>(effect: Effect.Effect<unknown, unknown, R>) =>
    Effect.contextWith((context: Context.Context<R>) =>
      Effect.fromResult(keepOpen(frame.session, () => forkInFrame(frame, context, effect))),
    ),
  bind: (effect) => inFrame(innermostIn(frame, frameOf(Fiber.getCurrent())), effect),
})

// It is built with `Object.assign` to save time and memory. See `TaskView` and `taskHandle` in promise/scopes.ts.
const taskHandle = (frame: TaskFrame, starter: Starter): TaskHandle =>
  Object.assign(new TaskView(frame.task, Deferred.await), sessionHandle(frame), {
    replay: () => Effect.suspend(() => Effect.fromResult(replayWhole(frame.task))),
    step: (name, body, options = {}) => {
      // An Effect has no text. As a bound function, it is told from another one by its position in the file.
      const make = Effect.isEffect(body) ? (() => body).bind(undefined) : body
      // The step is defined here and not inside the effect, because the default version is read off the caller's stack.
      const oneOff = { definition: defineStep(name, make, options, starter), inputs: options?.inputs }
      return withFrame((around) =>
        throughStreams((toCore) => callOneOff(frame, around, oneOff, (inside) => inFrame(inside, toCore(make)))),
      ) as Effect.Effect<never>
    },
  } satisfies Pick<TaskHandle, "replay" | "step">)

type Scoped<A, E, R, Handles> = Effect.Effect<A, E | RepriseError, Exclude<R, Handles | Scope.Scope> | Reprise>
const isBodyFirst = (args: IArguments) => Effect.isEffect(args[0])

/**
 * Runs the effect as a task. It gets a `Scope`, whose finalizers run before the commit; only a success commits, so a
 * failure, a defect or an interruption leaves the earlier recording as it was.
 */
export const withTask: {
  (key: string, options?: TaskOptions): <A, E, R>(body: Effect.Effect<A, E, R>) => Scoped<A, E, R, Task | Session>
  <A, E, R>(body: Effect.Effect<A, E, R>, key: string, options?: TaskOptions): Scoped<A, E, R, Task | Session>
} = dual(isBodyFirst, <A, E, R>(body: Effect.Effect<A, E, R>, key: string, options: TaskOptions = {}) => {
  const starter = new Starter()
  return withEngine((engine, around) =>
    runTask(engine, around, key, options, (frame) => {
      const handle = taskHandle(frame, starter)
      return inFrame(
        frame,
        Effect.scoped(Effect.provideContext(body, Context.add(Context.make(Task, handle), Session, handle))),
      )
    }),
  )
})

export const withSession: {
  (options?: SessionOptions): <A, E, R>(body: Effect.Effect<A, E, R>) => Scoped<A, E, R, Session>
  <A, E, R>(body: Effect.Effect<A, E, R>, options?: SessionOptions): Scoped<A, E, R, Session>
} = dual(isBodyFirst, <A, E, R>(body: Effect.Effect<A, E, R>, options: SessionOptions = {}) =>
  withEngine((engine, around) =>
    runSession(engine, around, options, (frame) =>
      inFrame(frame, Effect.scoped(Effect.provideService(body, Session, sessionHandle(frame)))),
    ),
  ),
)
