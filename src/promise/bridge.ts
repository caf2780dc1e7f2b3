// Connects promises and the Effect core. A user's error passes both ways as the very object that was thrown.

import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { type Frame, follow } from "../engine/index.ts"
import { enter } from "../observe/spans.ts"

/** Serves everything that the Promise API starts. An engine travels in the frame, since a tool joins whichever one calls it. */
const runtime = ManagedRuntime.make(Layer.empty)

/**
 * The runtime's own `runFork` lists each fiber in a map, for a disposal that never comes. V8 keeps the former tables of
 * such a map until a full collection, and with them every result that those fibers gave.
 */
const runFork = Effect.runForkWith(runtime.runSync(Effect.context()))

/** A user's function that `start` calls may throw, which rejects. An abort interrupts, and rejects with its reason. */
export const toPromise = <A>(start: () => Effect.Effect<A, unknown>, signal?: AbortSignal): Promise<A> =>
  new Promise((resolve, reject) => {
    const settle = (exit: Exit.Exit<A, unknown>) => {
      if (Exit.isSuccess(exit)) resolve(exit.value)
      else reject(signal?.aborted && Cause.hasInterrupts(exit.cause) ? signal.reason : Cause.squash(exit.cause))
    }
    signal?.throwIfAborted()
    const effect = start()
    if (Exit.isExit(effect)) settle(effect as Exit.Exit<A, unknown>)
    else runFork(effect, signal && { signal }).addObserver(settle)
  })

/** A lazy thenable, such as a query builder, starts its work in `then`, so that is called from here too. */
function promiseOf<A>(fn: () => A): Promise<Awaited<A>> {
  try {
    return Promise.resolve(fn())
  } catch (error) {
    return Promise.reject(error)
  }
}

/** Runs a user's function, sync or async, so that every tool it calls joins `frame`. */
export const inFrame = <A>(frame: Frame, fn: () => A): Effect.Effect<Awaited<A>, unknown> =>
  Effect.callback((resume) => {
    follow()
    enter(frame, () => promiseOf(fn)).then(
      (value) => resume(Effect.succeed(value)),
      (error: unknown) => resume(Effect.fail(error)),
    )
  })
