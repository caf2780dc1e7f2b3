// Reads the stack to find the place in the program that is defining a tool or a step at this moment.
import { findSourceMap } from "node:module"
import { sep } from "node:path"
import { fileURLToPath } from "node:url"
import { BoundedMap } from "../values/bounded.ts"
import { isInstalled, isOwn } from "./resolve.ts"

/** All the callers count, because a project's own `makeTool(fn)` is handed its function by one of them. */
export interface Place {
  /** The script that called Reprise, and the project's scripts that led to that call. */
  readonly scripts: readonly string[]
  /** The lines and columns of their calls. */
  readonly position: string
  /** The calls lead back to the top level of a module. Otherwise a caller may have left the stack. */
  readonly isWhole: boolean
}

const MAX_FRAMES = 100

/** Notes the calls on the stack. V8 does the rest of the work only if `placeOf` asks for them. */
export function captureStack(): Error {
  const { stackTraceLimit } = Error
  Error.stackTraceLimit = MAX_FRAMES
  const stack = new Error()
  Error.stackTraceLimit = stackTraceLimit
  return stack
}

const asSites = (_: Error, sites: NodeJS.CallSite[]) => sites

/** Innermost first. */
function callsOn(stack: Error): NodeJS.CallSite[] {
  // oxlint-disable-next-line typescript/unbound-method -- it is only put back
  const { prepareStackTrace } = Error
  Error.prepareStackTrace = asSites
  const calls = stack.stack as unknown as NodeJS.CallSite[] | undefined
  Error.prepareStackTrace = prepareStackTrace
  return calls ?? []
}

/** The script of a call as V8 names it, before any source map is applied. A built-in function has none. */
const scriptOf = (call: NodeJS.CallSite): string => call.getFileName() || (call.isEval() ? "[eval]" : "")

export function pathOf(script: string): string {
  if (script.startsWith("file:")) return fileURLToPath(script)
  // On Node 20, tsx runs an imported CommonJS file under a `data:` URL.
  return (script.startsWith("data:") && new URL(script).searchParams.get("filePath")) || script
}

/**
 * A loader such as tsx writes the file's path into the code, so only the columns of the file on disk are stable. A map
 * that leads to another file is ignored, because only some processes load it.
 */
function lineAndColumn(call: NodeJS.CallSite): string {
  const script = scriptOf(call)
  const [line, column] = [(call.getLineNumber() ?? 1) - 1, (call.getColumnNumber() ?? 1) - 1]
  const original = findSourceMap(script)?.findEntry(line, column)
  return original && "originalLine" in original && pathOf(original.originalSource ?? "") === pathOf(script)
    ? `${original.originalLine}:${original.originalColumn}`
    : `${line}:${column}`
}

const isTopLevel = (call: NodeJS.CallSite): boolean =>
  call.getEnclosingLineNumber() === 1 && call.getEnclosingColumnNumber() === 1 && !call.getFunctionName()

/** Effect's fibers are known by the names of their methods, which survive bundling. */
const isInFiber = (call: NodeJS.CallSite): boolean => call.getFunctionName()?.includes("~effect/") === true

const isRuntime = (script: string, path: string): boolean =>
  !script || script.startsWith("node:") || isOwn(path) || path.includes(`${sep}node_modules${sep}effect${sep}`)

/** The chain ends at a module's top level, or where Reprise runs a body. Whoever imported the module has no part in it. */
function placeAmong(calls: readonly NodeJS.CallSite[]): Place {
  const scripts = new Set<string>()
  const positions: string[] = []
  let isWhole = false
  let isBelowFiber = false
  for (const call of calls) {
    const script = scriptOf(call)
    const path = pathOf(script)
    const hasBegun = scripts.size > 0
    isWhole ||= hasBegun && script.startsWith("node:internal/modules/")
    if (isWhole || (hasBegun && isOwn(path))) break
    // What lies below a fiber depends on what woke it, so it differs between a live run and a replay.
    isBelowFiber ||= hasBegun && isInFiber(call)
    if (isRuntime(script, path) || (hasBegun && isInstalled(path))) continue
    scripts.add(script)
    if (!isBelowFiber) positions.push(lineAndColumn(call))
    isWhole = isTopLevel(call)
  }
  return { scripts: [...scripts], position: positions.join(), isWhole }
}

/** Keyed by the scripts and offsets of a stack's calls. Its capacity is roughly in bytes. */
const places = new BoundedMap<string, Place>(10_000_000)

export function placeOf(stack: Error): Place {
  const calls = callsOn(stack)
  let key = ""
  let previous = ""
  for (const call of calls) {
    const script = scriptOf(call)
    key += script === previous ? `,${call.getPosition()}` : `\n${script},${call.getPosition()}`
    previous = script
  }
  const known = places.get(key)
  if (known) return known
  const place = placeAmong(calls)
  places.set(key, place, key.length + 200)
  return place
}
