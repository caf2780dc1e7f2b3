// The Promise API's engine, and the default one behind the top-level functions.

import type * as Effect from "effect/Effect"
import * as Core from "../engine/index.ts"
import type { Scope } from "../inspect/request.ts"
import { type Listener, subscribe } from "../observe/events.ts"
import { closeEngine, flushEngine, openEngine } from "../runtime/engine.ts"
import type { EngineOptions } from "../runtime/options.ts"
import { type Pruned, type PruneOptions, prune } from "../runtime/retention.ts"
import { metrics } from "../savings/prometheus.ts"
import { type Stats, type StatsQuery, stats } from "../savings/report.ts"
import { Starter } from "../source/index.ts"
import { InvalidInput } from "../values/errors.ts"
import { checkBody } from "../values/text.ts"
import { inFrame, toPromise } from "./bridge.ts"
import { type Session, sessionHandle, type Task, taskHandle } from "./scopes.ts"
import { type DefineTool, toolFunction } from "./tool.ts"

interface Abortable {
  /** Ends the scope: nothing is committed, and the call rejects with the signal's reason. */
  readonly signal?: AbortSignal | undefined
}

export interface TaskOptions extends Core.TaskOptions, Abortable {}
export interface SessionOptions extends Core.SessionOptions, Abortable {}

export interface Engine extends AsyncDisposable {
  readonly tool: DefineTool
  /** Runs `body`, replaying each tool call that is still valid, and records the run if it ends cleanly. */
  readonly withTask: <Result>(
    key: string,
    body: (task: Task) => Result,
    options?: TaskOptions,
  ) => Promise<Awaited<Result>>
  /** Runs `body`, answering a repeated call from the first. */
  readonly withSession: <Result>(
    body: (session: Session) => Result,
    options?: SessionOptions,
  ) => Promise<Awaited<Result>>
  /** Outdates every result that read these key spaces. */
  readonly invalidate: (spaces: string | readonly string[], options?: Core.InvalidateOptions) => Promise<void>
  /** Reads a recording without entering it. */
  readonly lookup: (key: string, options?: Core.NamespaceOptions) => Promise<Core.Trajectory | undefined>
  /** Drops a recording and the results behind it, but no receipt. Given a job's name, drops its plan. False if there was neither. */
  readonly forget: (key: string, options?: Core.NamespaceOptions) => Promise<boolean>
  /** Settles a write in doubt. */
  readonly resolve: (receipt: string, resolution: Core.Resolution) => Promise<void>
  /** Removes what is past retention now, in every namespace. Engines also do it by themselves, about once an hour. */
  readonly prune: (options?: PruneOptions) => Promise<Pruned>
  /** What caching has saved, per tool and in all. */
  readonly stats: (query?: StatsQuery) => Promise<Stats>
  /** The counts of every process on this store, as Prometheus text. */
  readonly metrics: (scope?: Scope) => Promise<string>
  /** Calls `listener` with every step and every end of a task, until the function that it returns is called. */
  readonly subscribe: (listener: Listener) => () => void
  /** Stores buffered counters and the run log. */
  readonly flush: () => Promise<void>
  /** Flushes and lets go of the store. A program need not call it to exit. */
  readonly close: () => Promise<void>
}

const CORE = Symbol.for("reprise/core")

/** The core behind a Promise engine, for the other edges. */
export const coreOf = (engine: Engine): Core.Engine => (engine as unknown as { [CORE]: () => Core.Engine })[CORE]()

/** Takes `signal` out of a scope's options. The core checks the others. */
function toScope<Options extends Abortable, A>(
  given: Options,
  owner: string,
  start: (options: Omit<Options, "signal">, signal: AbortSignal | undefined) => Effect.Effect<A, unknown>,
): Promise<A> {
  if (typeof given !== "object" || given === null)
    return Promise.reject(new InvalidInput(owner, "needs an object of options."))
  const { signal, ...options } = given
  if (signal && typeof signal.throwIfAborted !== "function")
    return Promise.reject(new InvalidInput("signal", "must be an AbortSignal, such as `controller.signal`."))
  return toPromise(() => start(options, signal), signal)
}

/** `own` is the engine for `tool`, `subscribe`, `flush` and `close`. `current` is the one for everything else. */
export function promiseApi(own: () => Core.Engine, current = own): Engine {
  const here =
    <Args extends unknown[], A>(
      operation: (engine: Core.Engine, frame: Core.Frame | undefined, ...args: Args) => Effect.Effect<A, unknown>,
    ) =>
    (...args: Args) =>
      toPromise(() => operation(current(), Core.ambient.getStore(), ...args))
  const close = () => toPromise(() => closeEngine(own()))

  const engine: Engine = {
    tool: toolFunction(own),
    withTask: (key, body, given = {}) =>
      toScope(given, "withTask", (options, signal) => {
        checkBody(body, "withTask(key, body)")
        const starter = new Starter(body)
        return Core.runTask(current(), Core.ambient.getStore(), key, options, (frame) =>
          inFrame(frame, () => body(taskHandle(frame, signal, starter))),
        )
      }),
    withSession: (body, given = {}) =>
      toScope(given, "withSession", (options, signal) => {
        checkBody(body, "withSession(body)")
        return Core.runSession(current(), Core.ambient.getStore(), options, (frame) =>
          inFrame(frame, () => body(sessionHandle(frame, signal))),
        )
      }),
    invalidate: here(Core.invalidate),
    lookup: here(Core.lookup),
    forget: here(Core.forget),
    resolve: (receipt, resolution) => toPromise(() => Core.resolve(current(), receipt, resolution)),
    prune: (options) => toPromise(() => prune(current(), options)),
    stats: here((core, frame, query = {}) => stats(core, Core.scoped(core, frame, query))),
    metrics: here((core, frame, scope = {}) => metrics(core, Core.scoped(core, frame, scope))),
    subscribe: (listener) => subscribe(own(), listener),
    flush: () => toPromise(() => flushEngine(own())),
    close,
    [Symbol.asyncDispose]: close,
  }
  return Object.assign(engine, { [CORE]: current })
}

/** Returns at once. The store is opened and migrated on first use. */
export function createEngine(options: EngineOptions = {}): Engine {
  const core = openEngine(options)
  return promiseApi(() => core)
}

let defaultCore: Core.Engine | undefined

/** Puts another core behind the top-level functions, and returns the one that was there. */
export function replaceDefault(core: Core.Engine | undefined): Core.Engine | undefined {
  const previous = defaultCore
  defaultCore = core
  return previous
}

const theDefault = () => (defaultCore ??= openEngine({}))

/** Inside a scope, the top-level functions use that scope's engine. */
export const defaultEngine: Engine = promiseApi(
  theDefault,
  () => Core.running(Core.ambient.getStore())?.engine ?? theDefault(),
)
