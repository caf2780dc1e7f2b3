// Starts a job's file, however it is written: TypeScript or JavaScript, a module or CommonJS, a function or a script.
import { readFileSync } from "node:fs"
import Module, { createRequire, register } from "node:module"
import { dirname, join } from "node:path"
import { pathToFileURL } from "node:url"
import * as Effect from "effect/Effect"
import type { Job } from "../../schedule/slot.ts"
import { InvalidInput } from "../../values/errors.ts"
import { nearest, useProgram } from "../../values/project.ts"

const exportsDefault =
  /^(?!\s*[/*]).*(\bexport\s+default\b|\bas\s+default\b|\bexport\s*=|\bexports\.default\s*=|\bmodule\.exports\s*=(?!\s*\{))/m

type Load = (this: unknown, request: string, ...rest: unknown[]) => unknown

/** What hooks.ts does for `import`. Node 20 has no public hook for `require`. */
function shareWithRequire(): void {
  const loader = Module as unknown as { _load: Load }
  const { _load } = loader
  const own = createRequire(import.meta.url)
  const native = own.extensions[".js"]
  loader._load = function (request, ...rest) {
    if (!/^reprise(\/|$)/.test(request)) return _load.call(this, request, ...rest)
    // tsx would compile a second copy to CommonJS.
    const compiling = own.extensions[".js"]
    own.extensions[".js"] = native
    try {
      return own(own.resolve(request))
    } finally {
      own.extensions[".js"] = compiling
    }
  }
}

type Compile = (this: unknown, code: string, filename: string, ...rest: unknown[]) => unknown

/** On Node 20, tsx loads an imported CommonJS file under a `data:` URL, which would make its `__dirname` nonsense. */
function keepFileNames(): void {
  const prototype = Module.prototype as unknown as { _compile: Compile }
  const { _compile } = prototype
  prototype._compile = function (code, filename, ...rest) {
    const path = /^data:[^?]*\?filePath=(.*)/.exec(filename)?.[1]
    return _compile.call(this, code, path ? decodeURIComponent(path) : filename, ...rest)
  }
}

/** `main` is the URL of the module in which `import.meta.main` is true. */
async function installHooks(file: string, main: string | undefined): Promise<void> {
  // tsx would look in the working directory.
  const project = nearest(dirname(file), "tsconfig.json")
  if (project) process.env.TSX_TSCONFIG_PATH ??= join(project, "tsconfig.json")
  const [forImport, forRequire] = await Promise.all([import("tsx/esm/api"), import("tsx/cjs/api")])
  shareWithRequire()
  keepFileNames()
  forRequire.register()
  forImport.register()
  register("./job-hooks.js", import.meta.url, { data: main })
}

const defaultOf = (exported: unknown): unknown => (exported as { default?: unknown } | null | undefined)?.default

/** A job that did nothing must not be reported as done. */
function checkCalled(exported: Record<string, unknown>, source: string): void {
  for (const name of ["main", "run", "job", "handler"])
    if (typeof exported[name] === "function" && source.split(new RegExp(`\\b${name}\\b`)).length === 2)
      throw new InvalidInput("The job", `exports ${name}() but never calls it. Add: export default ${name}`)
}

/** Runs the file's top-level code. Resolves with its default function, or with nothing for a script, which goes on. */
export async function loadJob(file: string, args: readonly string[]): Promise<Job | undefined> {
  const source = readFileSync(file, "utf8")
  const { href } = pathToFileURL(file)
  // A script is the main module, so that a guard such as `require.main === module` lets it run. A file with a default
  // function is not, or that guard would run it a second time.
  const isScript = !exportsDefault.test(source)
  useProgram(file)
  await installHooks(file, isScript ? href : undefined)
  process.argv.splice(1, Number.POSITIVE_INFINITY, isScript ? file : (process.argv[1] ?? ""), ...args)
  if (isScript && /\brequire\.main\b/.test(source)) {
    Module.runMain(file)
    return undefined
  }

  const exported = (await import(href)) as Record<string, unknown>
  // CommonJS gives its whole `exports` as the default.
  const job = defaultOf(exported.default) ?? exported.default
  if (Effect.isEffect(job)) return ({ signal }) => Effect.runPromise(job as Effect.Effect<unknown>, { signal })
  if (typeof job === "function") return job as Job
  if (job instanceof Promise) return () => job
  if (job !== undefined && !isScript)
    throw new InvalidInput("The job's default export", "must be a function. Export one, or call it at the top level.")
  checkCalled({ ...exported, ...(job as object | undefined) }, source)
  return undefined
}
