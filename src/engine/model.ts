// The engine's nouns. They refer to each other; the modules beside this one act on them.
//
// Two habits keep those that are made for every call cheap. They are written out field by field, since `{ ...a, b }`
// takes microseconds on Node 20. And a step and a task are classes: after one long task, V8 would put every later
// literal of theirs straight into the old generation, where it keeps its results alive until a full collection.
export type * from "./model/engine.ts"
export type * from "./model/outcome.ts"
export * from "./model/scope.ts"
export * from "./model/step.ts"
