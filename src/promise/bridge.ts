// Between promises and the Effect core. A user's error passes both ways as the very object that was thrown.

import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { ambient, type Frame, frameOn, onBranch } from "../engine/index.ts"
import { enter } from "../observe/spans.ts"
import type { Branch } from "../values/branch.ts"

/** The caller has yet to await its call, so this reaches what follows that and no other branch. */
const goOn = (branch: Branch, frame: Frame): void => ambient.enterWith(frameOn(frame, branch))

/** `start` may throw, which rejects. An abort interrupts the effect, and rejects with the signal's reason. */
export const toPromise = <A>(start: () => Effect.Effect<A, unknown>, signal?: AbortSignal): Promise<A> =>
  new Promise((resolve, reject) => {
    const settle = (exit: Exit.Exit<A, unknown>) => {
      if (Exit.isSuccess(exit)) resolve(exit.value)
      else reject(signal?.aborted && Cause.hasInterrupts(exit.cause) ? signal.reason : Cause.squash(exit.cause))
    }
    signal?.throwIfAborted()
    const run = () => {
      const effect = start()
      if (Exit.isExit(effect)) settle(effect as Exit.Exit<A, unknown>)
      else Effect.runFork(effect, signal && { signal }).addObserver(settle)
    }
    onBranch(ambient.getStore(), run, goOn)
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
    enter(frame, () => promiseOf(fn)).then(
      (value) => resume(Effect.succeed(value)),
      (error: unknown) => resume(Effect.fail(error)),
    )
  })
