// Tools as functions that return Effects.
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Stream from "effect/Stream"
import {
  callTool,
  declare,
  defineTool,
  type Frame,
  type Partition,
  runningStep,
  type ToolOptions,
} from "../engine/index.ts"
import type { RepriseError } from "../values/errors.ts"
import { checkFunction } from "../values/text.ts"
import { frameOf, inFrame, type Reprise, withEngine, withFrame } from "./service.ts"
import { type Streamable, throughStreams } from "./streams.ts"

/** Besides what the Promise API takes, `partition` may be an Effect or a service. The tool then requires what that does. */
export type EffectToolOptions<Args extends unknown[], A, P> = OmitEach<NoInfer<ToolOptions<Args, A>>, "partition"> & {
  readonly partition?:
    | Effect.Effect<unknown, never, P>
    | (() => Effect.Effect<unknown, never, P>)
    | Partition<unknown>
    | undefined
}
type OmitEach<Options, Name extends string> = Options extends unknown ? Omit<Options, Name> : never

export function tool<Args extends unknown[], A, E, R, P = never>(
  options: EffectToolOptions<NoInfer<Args>, NoInfer<A>, P>,
  fn: (...args: Args) => Effect.Effect<A, E, R>,
): (...args: Args) => Effect.Effect<A, E | RepriseError, R | P | Reprise>
/** A streaming tool. The effect is the call, and `Stream.unwrap` turns it into the stream of its chunks. */
export function tool<Args extends unknown[], A, E, R, P = never>(
  options: EffectToolOptions<NoInfer<Args>, NoInfer<A>, P>,
  fn: (...args: Args) => Stream.Stream<A, E, R>,
): (...args: Args) => Effect.Effect<Stream.Stream<A, E | RepriseError>, RepriseError, R | P | Reprise>
export function tool(given: unknown, fn: (...args: unknown[]) => Streamable): unknown {
  const options = given as ToolOptions<unknown[], unknown>
  // The cast is safe, because a plan's guess is forked with all the services of its task.
  const run = (frame: Frame, args: readonly unknown[]) =>
    throughStreams((toCore) =>
      inFrame(
        frame,
        toCore(() => fn(...args)),
      ),
    ) as Effect.Effect<unknown, unknown>
  const fiber = Fiber.getCurrent()
  const definition = {
    ...defineTool(options, checkFunction(fn, options)),
    isRebuilt: fiber !== undefined,
    detached: { run },
  }
  declare(definition, frameOf(fiber))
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
  /** It stays the same when a `once` write is tried again, and is new for every other call. */
  readonly idempotencyKey: string
  /** Adds key spaces that only the result reveals. */
  readonly reads: (...spaces: string[]) => Effect.Effect<void, RepriseError>
  /** Adds key spaces that the step changes, and ends once they are announced. */
  readonly writes: (...spaces: string[]) => Effect.Effect<void, RepriseError>
}

export const currentStep: Effect.Effect<CurrentStep, RepriseError> = withFrame((frame) =>
  Effect.map(Effect.fromResult(runningStep(frame)), ({ idempotencyKey, reads, writes }) => ({
    idempotencyKey,
    reads: (...spaces) => Effect.suspend(() => Effect.fromResult(reads(spaces))),
    writes: (...spaces) => Effect.suspend(() => Effect.flatten(Effect.fromResult(writes(spaces)))),
  })),
)
