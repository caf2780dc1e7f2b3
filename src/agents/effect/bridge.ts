// The code that the adapters share is written for promises. This calls it from a fiber, and lets it run the framework's effects.

import { AiError, UnknownError } from "effect/ai/AiError"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { frameOf, inFrame, Reprise } from "../../effect/service.ts"
import { ambient, type Frame } from "../../engine/index.ts"
import { isRepriseError } from "../../values/errors.ts"

export interface Bridge {
  readonly context: Context.Context<never>
  /** Aborted when the fiber is interrupted. */
  readonly signal: AbortSignal
  /** Runs an effect with the fiber's services, as part of the step that is running. */
  readonly run: <A>(effect: Effect.Effect<A, unknown, unknown>) => Promise<A>
}

/** Effect's AI module knows only `AiError`, so Reprise's own errors are wrapped in one. */
export const asAiError = (error: unknown): unknown =>
  isRepriseError(error)
    ? new AiError({ module: "Reprise", method: error._tag, reason: new UnknownError({ description: error.message }) })
    : error

/** An interrupted fiber waits for `start` to settle, because a write that has begun is seen to its end. */
export const throughPromises = <A>(start: (bridge: Bridge) => Promise<A>): Effect.Effect<A, unknown> =>
  Effect.withFiber((fiber) =>
    Effect.callback<A, unknown>((resume, signal) => {
      const { context } = fiber
      const causes = new Map<unknown, Cause.Cause<unknown>>()
      async function run<B>(effect: Effect.Effect<B, unknown, unknown>): Promise<B> {
        const frame = ambient.getStore()
        const inside = (frame ? inFrame(frame, effect) : effect) as Effect.Effect<B, unknown>
        const exit = await Effect.runPromiseExitWith(context)(inside, { signal })
        if (Exit.isSuccess(exit)) return exit.value
        const error = Cause.squash(exit.cause)
        causes.set(error, exit.cause)
        throw error
      }
      const around = frameOf(fiber) ?? Context.getOrUndefined(context, Reprise)?.root
      const settled = ambient
        .run(around as Frame, async () => start({ context, signal, run }))
        .then(
          (value) => resume(Effect.succeed(value)),
          (error: unknown) => resume(Effect.failCause(causes.get(error) ?? Cause.fail(asAiError(error)))),
        )
      return Effect.promise(() => settled)
    }),
  )
