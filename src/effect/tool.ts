// Tools as functions that return Effects.
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Stream from "effect/Stream"
import { callTool, declare, defineTool, runningStep, type ToolOptions } from "../engine/index.ts"
import type { RepriseError } from "../values/errors.ts"
import { eagerly, frameOf, inFrame, type Reprise, withEngine } from "./service.ts"
import { type Streamable, throughStreams } from "./streams.ts"

/** The default version is a digest of `fn`'s source, and `Effect.fn` hides that: give such a tool a `version`. */
export function tool<Args extends unknown[], A, E, R>(
  options: NoInfer<ToolOptions<Args, A>>,
  fn: (...args: Args) => Effect.Effect<A, E, R>,
): (...args: Args) => Effect.Effect<A, E | RepriseError, R | Reprise>
/** A streaming tool. The effect is the call; `Stream.unwrap` turns it into the stream of its chunks. */
export function tool<Args extends unknown[], A, E, R>(
  options: NoInfer<ToolOptions<Args, A>>,
  fn: (...args: Args) => Stream.Stream<A, E, R>,
): (...args: Args) => Effect.Effect<Stream.Stream<A, E | RepriseError>, RepriseError, R | Reprise>
export function tool(options: ToolOptions<unknown[], unknown>, fn: (...args: unknown[]) => Streamable): unknown {
  const definition = defineTool(options, fn)
  declare(definition, frameOf(Fiber.getCurrent()))
  return (...args: unknown[]) =>
    withEngine((engine, frame) =>
      throughStreams((toCore) =>
        callTool(
          frame,
          () => engine.root,
          definition,
          args,
          undefined,
          (inside, args) =>
            inFrame(
              inside,
              toCore(() => fn(...args)),
            ),
        ),
      ),
    )
}

export interface CurrentStep {
  /** The same for every try of one act, and new for the next act. */
  readonly idempotencyKey: string
  /** Adds key spaces that only the result reveals. */
  readonly reads: (...spaces: string[]) => Effect.Effect<void, RepriseError>
  /** Adds key spaces that the step changes, and ends once they are announced. */
  readonly writes: (...spaces: string[]) => Effect.Effect<void, RepriseError>
}

export const currentStep: Effect.Effect<CurrentStep, RepriseError> = eagerly((frame) => {
  const { idempotencyKey, reads, writes } = runningStep(frame)
  return Effect.succeed({
    idempotencyKey,
    reads: (...spaces) => eagerly(() => Effect.succeed(reads(...spaces))),
    writes: (...spaces) => eagerly(() => writes(...spaces)),
  })
})
