// The engine as a service, and the frame as a reference that fibers inherit.
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { ambient, type Engine, type Frame } from "../engine/index.ts"
import { enter } from "../observe/spans.ts"
import { coreOf, type Engine as PromiseEngine } from "../promise/engine.ts"
import { scopedEngine } from "../runtime/engine.ts"
import type { EngineOptions } from "../runtime/options.ts"
import type { InvalidInput } from "../values/errors.ts"

/** The `partition` of an engine may also be an Effect or a service, which every caller of its reads must then provide. */
export type LayerOptions = Omit<EngineOptions, "partition"> & {
  readonly partition?: EngineOptions["partition"] | Effect.Effect<unknown, never, unknown>
}

export class Reprise extends Context.Service<Reprise, Engine>()("reprise/Reprise") {
  /** An engine that is flushed and closed with the layer. Without options it uses the store that the environment names. */
  static readonly layer = (options: LayerOptions = {}): Layer.Layer<Reprise, InvalidInput> =>
    Layer.effect(Reprise, scopedEngine(options as EngineOptions))

  /** Shares an engine of the Promise API, which this layer does not close. */
  static readonly layerFrom = (engine: PromiseEngine): Layer.Layer<Reprise> => Layer.sync(Reprise, () => coreOf(engine))
}

export const layer: typeof Reprise.layer = Reprise.layer

const CurrentFrame = Context.Reference<Frame | undefined>("reprise/CurrentFrame", { defaultValue: () => undefined })

/** A fiber that was started from a promise inside a scope belongs to that scope. */
export const frameOf = (fiber: Fiber.Fiber<unknown, unknown> | undefined): Frame | undefined =>
  fiber?.getRef(CurrentFrame) ?? ambient.getStore()

/** Calls one of the engine's functions with the frame of the fiber that runs this. */
export const withFrame = <A, E, R>(
  start: (frame: Frame | undefined) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> => Effect.withFiber((fiber) => start(frameOf(fiber)))

export const withEngine = <A, E, R>(
  start: (engine: Engine, frame: Frame | undefined) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R | Reprise> =>
  Reprise.use((engine) =>
    Effect.withFiber((fiber) => {
      engine.clock.follow(fiber.getRef(Clock.Clock))
      return start(engine, frameOf(fiber))
    }),
  )

/** Starts a fiber in which every tool joins `frame`, those of the Promise API too. */
export const forkInFrame = <A, E, R>(
  frame: Frame,
  context: Context.Context<R>,
  effect: Effect.Effect<A, E, R>,
): Fiber.Fiber<A, E> => enter(frame, () => Effect.runForkWith(Context.add(context, CurrentFrame, frame))(effect))

export const inFrame = <A, E, R>(frame: Frame, effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.contextWith((context: Context.Context<R>) => {
    const fiber = forkInFrame(frame, context, effect)
    return Effect.onInterrupt(Fiber.join(fiber), () => Fiber.interrupt(fiber))
  })
