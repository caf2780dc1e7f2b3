// Which file an import names, and whose file that is: the project's, a package's or Reprise's own.
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { createRequire, isBuiltin } from "node:module"
import { basename, dirname, extname, isAbsolute, join, resolve, sep } from "node:path"
import { fileURLToPath } from "node:url"
import * as Result from "effect/Result"
import type { ResolverFactory } from "oxc-resolver"

/** Reprise's `dist/` or `src/`. There is none when Reprise has been bundled into the program. */
function findOwnFolder(): string | undefined {
  const isOwn = (folder: string) => JSON.parse(readFileSync(join(folder, "../package.json"), "utf8")).name === "reprise"
  // A CommonJS bundle has no `import.meta`.
  if (!import.meta.url) return undefined
  const here = dirname(fileURLToPath(import.meta.url))
  return [here, dirname(here)].find((folder) => Result.getOrUndefined(Result.try(() => isOwn(folder))))
}

const ownFolder = findOwnFolder()

export const isOwn = (path: string): boolean => ownFolder !== undefined && path.startsWith(ownFolder + sep)

export const isInstalled = (path: string): boolean => path.includes(`${sep}node_modules${sep}`)

export const isPath = (specifier: string): boolean => specifier.startsWith(".") || isAbsolute(specifier)

/** No package has such a name, so it is an alias for the project's own files. */
export const isAlias = (specifier: string): boolean =>
  ["@/", "~", "#", "$"].some((start) => specifier.startsWith(start))

const loadable = [".js", ".ts", ".tsx", ".jsx", ".mjs", ".mts", ".cjs", ".cts", ".json"]

let resolvers: readonly ResolverFactory[] | undefined

/** One for `import` and one for `require`, because a package's `exports` and `imports` may give each its own file. */
function makeResolvers(): ResolverFactory[] {
  const oxc = createRequire(import.meta.url)("oxc-resolver") as typeof import("oxc-resolver")
  const options = (condition: string) => ({
    tsconfig: "auto" as const,
    conditionNames: ["node", condition],
    extensions: [...loadable, ".node", ".d.ts"],
    extensionAlias: {
      ".js": [".js", ".ts", ".tsx", ".d.ts"],
      ".jsx": [".jsx", ".tsx"],
      ".mjs": [".mjs", ".mts"],
      ".cjs": [".cjs", ".cts"],
    },
  })
  const forImport = new oxc.ResolverFactory(options("import"))
  return [forImport, forImport.cloneWithOptions(options("require"))]
}

export const forgetResolutions = (): void => resolvers?.[0]?.clearCache()

/** The ending is not compared, since `.js` may stand for `.ts`. */
function filesLike(pattern: string): string[] {
  const folder = dirname(pattern)
  const [start = ""] = basename(pattern).split("*")
  const names = existsSync(folder) ? readdirSync(folder).sort() : []
  return names
    .filter((name) => name.startsWith(start) && loadable.includes(extname(name)))
    .map((name) => join(folder, name))
}

/** Every file that `specifier` may stand for in the file `importer`. Undefined if it is not found. */
export function filesFor(specifier: string, importer: string): string[] | undefined {
  if (isBuiltin(specifier) || specifier === "reprise" || specifier.startsWith("reprise/")) return []
  if (specifier.includes("*")) return filesLike(resolve(dirname(importer), specifier))
  // A bundler has resolved all that belongs to the project, and a bundle may run without the resolver beside it.
  if (ownFolder === undefined) return isPath(specifier) ? [resolve(dirname(importer), specifier)] : []
  resolvers ??= makeResolvers()
  const request = specifier.startsWith("file:") ? fileURLToPath(specifier) : specifier
  const found = (isPath(request) ? resolvers.slice(0, 1) : resolvers).flatMap(
    (resolver) => resolver.resolveFileSync(importer, request).path?.split("?")[0] ?? [],
  )
  return found.length > 0 ? [...new Set(found)] : undefined
}
