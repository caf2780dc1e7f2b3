// `reprise`: the Promise API.
import { defaultEngine, type Engine } from "./promise/engine.ts"

export { createEngine, type Engine, type SessionOptions, type TaskOptions } from "./promise/engine.ts"
export type { Session, Task } from "./promise/scopes.ts"
export { type CurrentStep, currentStep } from "./promise/tool.ts"
export * from "./shared.ts"

export const tool: Engine["tool"] = defaultEngine.tool
export const withTask: Engine["withTask"] = defaultEngine.withTask
export const withSession: Engine["withSession"] = defaultEngine.withSession
export const invalidate: Engine["invalidate"] = defaultEngine.invalidate
export const lookup: Engine["lookup"] = defaultEngine.lookup
export const forget: Engine["forget"] = defaultEngine.forget
export const resolve: Engine["resolve"] = defaultEngine.resolve
export const flush: Engine["flush"] = defaultEngine.flush
export const close: Engine["close"] = defaultEngine.close
