// Module hooks for a job, on top of those of tsx. They run in Node's loader thread.
import { readFileSync } from "node:fs"
import type { InitializeHook, LoadHook, ResolveHook } from "node:module"

const commonJs = /\brequire\s*[(.]|\bmodule\.exports\b|\bexports\s*[.,[]|\b__(dir|file)name\b/
const moduleOnly = /\bimport\.meta\b|^(for |(export )?(const|let|var) [^=\n]+= *)?await\b/m

/** Without `"type": "module"`, tsx takes every file for CommonJS, in which a top-level `await` is an error. */
function isModule(url: string): boolean {
  if (!/^file:.*\.[jt]sx?$/.test(url) || url.includes("/node_modules/")) return false
  const code = readFileSync(new URL(url), "utf8").replace(/^\s*(\/\/|\/?\*).*$/gm, "")
  return moduleOnly.test(code) || !commonJs.test(code)
}

export const resolve: ResolveHook = async (specifier, context, next) => {
  // The job gets the copy of Reprise that runs it, wherever the job's file is. So both have the same default engine.
  if (/^reprise(\/|$)/.test(specifier)) return next(specifier, { ...context, parentURL: import.meta.url })
  const found = await next(specifier, context)
  return found.format !== "module" && isModule(found.url) ? { ...found, format: "module" } : found
}

let main: string | undefined

export const initialize: InitializeHook<string | undefined> = (url) => void (main = url)

/** Makes `import.meta.main` true in the job, since Node takes the command for the main module. The padding keeps the source map right. */
export const load: LoadHook = async (url, context, next) => {
  const loaded = await next(url, context)
  if (url !== main || loaded.format !== "module" || !loaded.source) return loaded
  const source = typeof loaded.source === "string" ? loaded.source : new TextDecoder().decode(loaded.source)
  return {
    ...loaded,
    source: source.replace(/(?<!["'`])\bimport\.meta\.main\b/g, (found) => "true".padEnd(found.length)),
  }
}
