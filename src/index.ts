// `reprise`: the Promise API.
import * as Result from "effect/Result"
import { ambient, reportUsage as report, type Usage } from "./engine/index.ts"
import { defaultEngine, type Engine } from "./promise/engine.ts"

export { createEngine, type Engine, type SessionOptions, type TaskOptions } from "./promise/engine.ts"
export type { Session, Task } from "./promise/scopes.ts"
export { type CurrentStep, currentStep } from "./promise/tool.ts"
export { withTransaction } from "./promise/transaction.ts"
export * from "./shared.ts"

export const tool: Engine["tool"] = defaultEngine.tool
export const withTask: Engine["withTask"] = defaultEngine.withTask
export const withSession: Engine["withSession"] = defaultEngine.withSession
export const invalidate: Engine["invalidate"] = defaultEngine.invalidate
export const lookup: Engine["lookup"] = defaultEngine.lookup
export const forget: Engine["forget"] = defaultEngine.forget
export const resolve: Engine["resolve"] = defaultEngine.resolve
export const prune: Engine["prune"] = defaultEngine.prune
export const stats: Engine["stats"] = defaultEngine.stats
export const metrics: Engine["metrics"] = defaultEngine.metrics
export const subscribe: Engine["subscribe"] = defaultEngine.subscribe
export const flush: Engine["flush"] = defaultEngine.flush
export const close: Engine["close"] = defaultEngine.close

/** Says what the running tool has spent, so that a hit on its result counts as saving that. */
export const reportUsage = (usage: Usage): void => Result.getOrThrow(report(usage, ambient.getStore()))
