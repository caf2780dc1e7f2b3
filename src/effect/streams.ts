// The core knows streams as async iterables. This turns an Effect `Stream` into one on its way in, and back on its way out.
import { isPromise } from "node:util/types"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { isStream } from "../values/stream.ts"

type Work = Effect.Effect<unknown, unknown, unknown>
export type Streamable = Work | Stream.Stream<unknown, unknown, unknown>

/** `call` is given the function that prepares a user's effect or stream for the core. */
export function throughStreams(call: (toCore: (make: () => Streamable) => Work) => Work): Work {
  let wasIterable = false
  const convert = (result: unknown): Work => {
    wasIterable = isStream(result)
    return Stream.isStream(result) ? Stream.toAsyncIterableEffect(result) : Effect.succeed(result)
  }
  const toCore = (make: () => Streamable) =>
    Effect.suspend(() => {
      const made = make()
      // Untyped code may return a promise. It must be awaited, or a write would be marked before it had taken effect.
      if (isPromise(made))
        return Effect.flatMap(Effect.tryPromise({ try: () => made, catch: (error) => error }), convert)
      return Effect.isEffect(made) ? Effect.flatMap(made, convert) : convert(made)
    })
  return Effect.mapEager(call(toCore), (result) =>
    isStream(result) && !wasIterable ? Stream.fromAsyncIterable(result, (error) => error) : result,
  )
}
