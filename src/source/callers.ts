// Reads the stack to find the files whose code is defining a tool or a step at this moment.
import { findSourceMap } from "node:module"
import { sep } from "node:path"
import { fileURLToPath } from "node:url"
import { BoundedMap } from "../values/bounded.ts"
import { isInstalled, isOwn } from "./resolve.ts"

const MAX_FRAMES = 100

const asSites = (_: Error, sites: NodeJS.CallSite[]) => sites

/** The calls on the stack below `top`, innermost first. */
export function callsBelow(top: (...args: never[]) => unknown): NodeJS.CallSite[] {
  // oxlint-disable-next-line typescript/unbound-method -- it is only put back
  const { prepareStackTrace, stackTraceLimit } = Error
  const holder: { stack?: NodeJS.CallSite[] } = {}
  Error.prepareStackTrace = asSites
  Error.stackTraceLimit = MAX_FRAMES
  Error.captureStackTrace(holder, top)
  const calls = holder.stack ?? []
  Error.prepareStackTrace = prepareStackTrace
  Error.stackTraceLimit = stackTraceLimit
  return calls
}

/** The script of a call as V8 names it, before any source map is applied. A built-in function has none. */
const scriptOf = (call: NodeJS.CallSite): string => call.getFileName() || (call.isEval() ? "[eval]" : "")

export function pathOf(script: string): string {
  if (script.startsWith("file:")) return fileURLToPath(script)
  // On Node 20, tsx runs an imported CommonJS file under a `data:` URL.
  return (script.startsWith("data:") && new URL(script).searchParams.get("filePath")) || script
}

/**
 * The script that called Reprise, and the project's scripts that led to that call. They all count, because a project's
 * own `makeTool(fn)` is handed its function by its caller. The chain ends where Node loads a module or where Reprise
 * runs a task's body, because whoever imported the module or started the task has no part in the definition.
 */
function definersAmong(scripts: readonly string[]): string[] {
  const found = new Set<string>()
  for (const script of scripts) {
    const path = pathOf(script)
    if (found.size > 0 && (isOwn(path) || script.startsWith("node:internal/modules/"))) break
    if (isOwn(path) || script.startsWith("node:") || path.includes(`${sep}node_modules${sep}effect${sep}`)) continue
    if (found.size === 0 || !isInstalled(path)) found.add(script)
  }
  return [...found]
}

const definersByStack = new BoundedMap<string, readonly string[]>(10_000)

/** The scripts that define whatever the innermost of these calls asks Reprise for. */
export function definersOf(calls: readonly NodeJS.CallSite[]): readonly string[] {
  const scripts = calls.map(scriptOf).filter((script, index, all) => script && script !== all[index - 1])
  const stack = scripts.join("\n")
  const known = definersByStack.get(stack)
  if (known) return known
  const definers = definersAmong(scripts)
  definersByStack.set(stack, definers)
  return definers
}

/** A loader such as tsx writes the file's path into the code, so only the columns of the original source are stable. */
function lineAndColumn(call: NodeJS.CallSite): string {
  const [line, column] = [(call.getLineNumber() ?? 1) - 1, (call.getColumnNumber() ?? 1) - 1]
  const original = findSourceMap(scriptOf(call))?.findEntry(line, column)
  return original && "originalLine" in original
    ? `${original.originalLine}:${original.originalColumn}`
    : `${line}:${column}`
}

/** Where the definers called Reprise, and where they called each other directly on the way there. */
export function positionOf(calls: readonly NodeJS.CallSite[], definers: readonly string[]): string {
  const isDefiner = (call: NodeJS.CallSite) => definers.includes(scriptOf(call)) && !call.isAsync()
  const fromFirst = calls.slice(calls.findIndex(isDefiner)).filter(scriptOf)
  const end = fromFirst.findIndex((call) => !isDefiner(call))
  return (end < 0 ? fromFirst : fromFirst.slice(0, end)).map(lineAndColumn).join()
}
