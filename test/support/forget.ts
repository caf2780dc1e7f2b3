// Runs before each test file. A worker runs many files, and Reprise remembers some things for the life of a process.
import { everyTool, Registry } from "../../src/engine/state/registry.ts"
import { apart } from "../../src/engine/state/transaction.ts"
import { replaceDefault } from "../../src/promise/engine.ts"

// Otherwise a tool of an earlier file would decide what a name means, and which version of it is current.
Object.assign(everyTool, new Registry())
apart.clear()
replaceDefault(undefined)
