// The engine's nouns. They refer to each other; the modules beside this one act on them.
// Those that are made for every call are written out field by field: `{ ...a, b }` takes microseconds on Node 20.
export type * from "./model/engine.ts"
export * from "./model/outcome.ts"
export * from "./model/scope.ts"
export * from "./model/step.ts"
