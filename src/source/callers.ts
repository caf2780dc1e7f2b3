// The files whose code is defining a tool or a step at this moment, read from the stack.
import { sep } from "node:path"
import { fileURLToPath } from "node:url"
import { isInstalled, isOwn } from "./resolve.ts"

const MAX_FRAMES = 100

const asSites = (_: Error, sites: NodeJS.CallSite[]) => sites

/** The scripts on the stack below `top`, innermost first, as V8 names them: before any source map is applied. */
export function scriptsBelow(top: (...args: never[]) => unknown): string[] {
  // oxlint-disable-next-line typescript/unbound-method -- it is only put back
  const { prepareStackTrace, stackTraceLimit } = Error
  const holder: { stack?: NodeJS.CallSite[] } = {}
  Error.prepareStackTrace = asSites
  Error.stackTraceLimit = MAX_FRAMES
  Error.captureStackTrace(holder, top)
  const sites = holder.stack ?? []
  Error.prepareStackTrace = prepareStackTrace
  Error.stackTraceLimit = stackTraceLimit
  const scripts: string[] = []
  for (const site of sites) {
    const script = site.getFileName() || (site.isEval() ? "[eval]" : undefined)
    if (script && script !== scripts.at(-1)) scripts.push(script)
  }
  return scripts
}

export function pathOf(script: string): string {
  if (script.startsWith("file:")) return fileURLToPath(script)
  // On Node 20, tsx runs an imported CommonJS file under a `data:` URL.
  return (script.startsWith("data:") && new URL(script).searchParams.get("filePath")) || script
}

/**
 * The script that called Reprise, and the project's scripts that led to that call. They all count, because a project's
 * own `makeTool(fn)` is handed its function by its caller. The chain ends where Node loads a module or where Reprise
 * runs a task's body: whoever imported the module or started the task has no part in the definition.
 */
export function definers(scripts: readonly string[]): string[] {
  const found = new Set<string>()
  for (const script of scripts) {
    const path = pathOf(script)
    if (found.size > 0 && (isOwn(path) || script.startsWith("node:internal/modules/"))) break
    if (isOwn(path) || script.startsWith("node:") || path.includes(`${sep}node_modules${sep}effect${sep}`)) continue
    if (found.size === 0 || !isInstalled(path)) found.add(script)
  }
  return [...found]
}
