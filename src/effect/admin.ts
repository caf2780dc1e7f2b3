// What is done to the store from outside a step, as Effects.
import type * as Effect from "effect/Effect"
import * as admin from "../engine/admin.ts"
import { flushEngine } from "../engine/engine.ts"
import type { NamespaceOptions } from "../engine/options.ts"
import type { Trajectory } from "../engine/trace.ts"
import type { RepriseError } from "../values/errors.ts"
import { type Reprise, withEngine } from "./service.ts"

type Operation<A> = Effect.Effect<A, RepriseError, Reprise>

export const invalidate = (spaces: string | readonly string[], options?: NamespaceOptions): Operation<void> =>
  withEngine((engine, frame) => admin.invalidate(engine, frame, spaces, options))

export const lookup = (key: string, options?: NamespaceOptions): Operation<Trajectory | undefined> =>
  withEngine((engine, frame) => admin.lookup(engine, frame, key, options))

export const forget = (key: string, options?: NamespaceOptions): Operation<boolean> =>
  withEngine((engine, frame) => admin.forget(engine, frame, key, options))

export const resolve = (receipt: string, resolution: admin.Resolution): Operation<void> =>
  withEngine((engine) => admin.resolve(engine, receipt, resolution))

export const flush: Operation<void> = withEngine(flushEngine)
