// `reprise/client`: the library's tools and tasks, with the engine behind `reprise serve`. It loads no database driver.
export type { Source, TraceStep } from "../engine/index.ts"
export type { CurrentStep } from "../promise/tool.ts"
export * from "../values/errors.ts"
export { taskKeyFor } from "../values/keys.ts"
export { type Client, type ClientOptions, createClient } from "./client.ts"
export { ServerError } from "./connection.ts"
export type { Session, SessionOptions, Task, TaskOptions } from "./scopes.ts"
export { currentStep } from "./tool.ts"
