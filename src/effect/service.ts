// The engine as a service, and the frame as a reference that fibers inherit.

import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { ambient, type Engine, type EngineOptions, type Frame, frameOn, onBranch } from "../engine/index.ts"
import { enter } from "../observe/spans.ts"
import { coreOf, type Engine as PromiseEngine } from "../promise/engine.ts"
import { closeEngine, makeEngine } from "../runtime/engine.ts"
import type { Branch } from "../values/branch.ts"
import { type InvalidInput, isRepriseError, type RepriseError } from "../values/errors.ts"

export class Reprise extends Context.Service<Reprise, Engine>()("reprise/Reprise") {
  /** An engine that is flushed and closed with the layer. Without options it uses the store that the environment names. */
  static readonly layer = (options: EngineOptions = {}): Layer.Layer<Reprise, InvalidInput> =>
    Layer.effect(
      Reprise,
      Effect.acquireRelease(
        Effect.try({ try: () => makeEngine(options), catch: (error) => error as InvalidInput }),
        closeEngine,
      ),
    )

  /** Shares an engine of the Promise API, which stays its maker's to close. */
  static readonly layerFrom = (engine: PromiseEngine): Layer.Layer<Reprise> => Layer.sync(Reprise, () => coreOf(engine))
}

export const layer: typeof Reprise.layer = Reprise.layer

const CurrentFrame = Context.Reference<Frame | undefined>("reprise/CurrentFrame", { defaultValue: () => undefined })

/** A fiber that was started from a promise inside a scope belongs to that scope. */
export const frameOf = (fiber: Fiber.Fiber<unknown, unknown> | undefined): Frame | undefined =>
  fiber?.getRef(CurrentFrame) ?? ambient.getStore()

/** Each fiber is a branch of its task. */
const branches = new WeakMap<Fiber.Fiber<unknown, unknown>, Branch>()

function startOn<A>(fiber: Fiber.Fiber<unknown, unknown>, start: (frame: Frame | undefined) => A): A {
  const frame = frameOf(fiber)
  const branch = frame?.task && branches.get(fiber)
  return onBranch(branch ? frameOn(frame, branch) : frame, start, (longer) => branches.set(fiber, longer))
}

/** Runs one of the core's eager functions. What it throws is a typed failure if it is one of our errors. */
export const eagerly = <A, E, R>(
  start: (frame: Frame | undefined) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E | RepriseError, R> =>
  Effect.catchDefect(
    Effect.withFiber((fiber) => startOn(fiber, start)),
    (defect) => (isRepriseError(defect) ? Effect.fail(defect) : Effect.die(defect)),
  )

export const withEngine = <A, E, R>(
  start: (engine: Engine, frame: Frame | undefined) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E | RepriseError, R | Reprise> => Reprise.use((engine) => eagerly((frame) => start(engine, frame)))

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
