// `reprise/effect`: the Effect API.
export type { SessionOptions, TaskOptions } from "../engine/index.ts"
export * from "../shared.ts"
export { flush, forget, invalidate, lookup, metrics, prune, reportUsage, resolve, stats, subscribe } from "./admin.ts"
export { Session, type SessionHandle, Task, type TaskHandle, withSession, withTask } from "./scopes.ts"
export { layer, Reprise } from "./service.ts"
export { type CurrentStep, currentStep, tool } from "./tool.ts"
export { withTransaction } from "./transaction.ts"
