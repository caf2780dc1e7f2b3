// The operations that are not steps, such as `invalidate`, `lookup` and `stats`, as Effects.
import * as Effect from "effect/Effect"
import type * as Lifetime from "effect/Scope"
import * as admin from "../engine/index.ts"
import type { Scope } from "../inspect/request.ts"
import * as events from "../observe/events.ts"
import { flushEngine } from "../runtime/engine.ts"
import * as retention from "../runtime/retention.ts"
import * as prometheus from "../savings/prometheus.ts"
import * as report from "../savings/report.ts"
import type { RepriseError } from "../values/errors.ts"
import { type Reprise, withEngine, withFrame } from "./service.ts"

type Operation<A> = Effect.Effect<A, RepriseError, Reprise>

/** For a function that checks its options before it returns its effect. */
const checking = <A, E>(start: () => Effect.Effect<A, E>) =>
  Effect.flatten(Effect.fromResult(admin.fields.checked(start)))

export const invalidate = (spaces: string | readonly string[], options?: admin.InvalidateOptions): Operation<void> =>
  withEngine((engine, frame) => admin.invalidate(engine, frame, spaces, options))

export const lookup = (key: string, options?: admin.NamespaceOptions): Operation<admin.Trajectory | undefined> =>
  withEngine((engine, frame) => admin.lookup(engine, frame, key, options))

export const forget = (key: string, options?: admin.NamespaceOptions): Operation<boolean> =>
  withEngine((engine, frame) => admin.forget(engine, frame, key, options))

export const resolve = (receipt: string, resolution: admin.Resolution): Operation<void> =>
  withEngine((engine) => admin.resolve(engine, receipt, resolution))

export const prune = (options?: retention.PruneOptions): Operation<retention.Pruned> =>
  withEngine((engine) => checking(() => retention.prune(engine, options)))

export const flush: Operation<void> = withEngine(flushEngine)

export const stats = (query: report.StatsQuery = {}): Operation<report.Stats> =>
  withEngine((engine, frame) => report.stats(engine, admin.scoped(engine, frame, query)))

export const metrics = (scope: Scope = {}): Operation<string> =>
  withEngine((engine, frame) => prometheus.metrics(engine, admin.scoped(engine, frame, scope)))

/** Listens until the surrounding `Scope` closes. */
export const subscribe = (listener: events.Listener): Effect.Effect<void, RepriseError, Reprise | Lifetime.Scope> =>
  Effect.asVoid(
    Effect.acquireRelease(
      withEngine((engine) => checking(() => Effect.succeed(events.subscribe(engine, listener)))),
      Effect.sync,
    ),
  )

/** Says what the running tool has spent, so that a hit on its result counts as saving that. */
export const reportUsage = (spent: admin.Usage): Effect.Effect<void, RepriseError> =>
  withFrame((frame) => Effect.fromResult(admin.reportUsage(spent, frame)))
