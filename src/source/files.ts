// The project's files as they are on disk. Each is read once, and again only after one of them has changed.
import { readFileSync, statSync } from "node:fs"
import { dirname, extname } from "node:path"
import { performance } from "node:perf_hooks"
import * as Result from "effect/Result"
import { digest } from "../values/keys.ts"
import { importsOf } from "./imports.ts"
import { filesFor, forgetResolutions, isAlias, isInstalled, isOwn, isPath } from "./resolve.ts"

export interface SourceFile {
  readonly digest: string
  /** The project's files that it imports, in the order of its text. */
  readonly imports: readonly string[]
  /** It calls `import()` or `require()`, which can load newer code at any time. */
  readonly loadsLater: boolean
  /** One of those calls computes its path. */
  readonly hasComputedImport: boolean
  /** Why it may not be the code that this process runs. */
  readonly doubt: string | undefined
  /** The `ctime`, which unlike the `mtime` cannot be set back by `rsync` or `tar`. */
  readonly changedAt: number | undefined
}

const scripts = new Set([".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ""])

const changedAt = (path: string): number | undefined => Result.getOrUndefined(Result.try(() => statSync(path).ctimeMs))

export const withPlainLineEnds = (text: string): string => text.replaceAll("\r\n", "\n")

export const textOf = (path: string): string => withPlainLineEnds(readFileSync(path, "utf8"))

/** A folder's two times are set by one change of its entries, but not always in the same instant. */
const SAME_CHANGE_MS = 10
const movedFolders = new Map<string, boolean>()

/** A deploy may swap folders, which does not change the times of their files. A move shows as a new `ctime` with an old `mtime`. */
function wasMoved(folder: string): boolean {
  const known = movedFolders.get(folder)
  if (known !== undefined || dirname(folder) === folder) return known === true
  const { ctimeMs, mtimeMs } = statSync(folder)
  const isMoved = (ctimeMs > performance.timeOrigin && ctimeMs - mtimeMs > SAME_CHANGE_MS) || wasMoved(dirname(folder))
  movedFolders.set(folder, isMoved)
  return isMoved
}

function read(path: string): SourceFile {
  const isScript = scripts.has(extname(path))
  // Latin-1 keeps every byte of a file that is not text.
  const text = isScript ? textOf(path) : withPlainLineEnds(readFileSync(path, "latin1"))
  // Taken after the text, so that an edit in between is seen.
  const changed = statSync(path).ctimeMs
  const isNew = changed > performance.timeOrigin || wasMoved(dirname(path))
  let doubt = isNew ? `${path} has changed since this process started` : undefined
  const found = isScript && !path.endsWith(".d.ts") ? importsOf(text, path) : []
  const imports = found.flatMap(({ specifier }) => {
    // A package that defines tools is followed through its own files, and not into other packages.
    if (specifier === undefined || (isInstalled(path) && !isPath(specifier))) return []
    const files = filesFor(specifier, path)
    if (!files && (isPath(specifier) || isAlias(specifier)))
      doubt ??= `${path} imports "${specifier}", which is not found`
    return files?.filter((file) => !isOwn(file) && (isInstalled(path) || !isInstalled(file))) ?? []
  })
  return {
    digest: digest(text),
    imports,
    loadsLater: found.some(({ isStatic }) => !isStatic),
    hasComputedImport: found.some(({ specifier }) => specifier === undefined),
    doubt,
    changedAt: changed,
  }
}

const unreadable = (path: string): SourceFile => ({
  digest: "",
  imports: [],
  loadsLater: false,
  hasComputedImport: false,
  doubt: `the source of ${path} cannot be read`,
  changedAt: changedAt(path),
})

const known = new Map<string, SourceFile>()

export function fileAt(path: string): SourceFile {
  const file =
    known.get(path) ??
    Result.getOrElse(
      Result.try(() => read(path)),
      () => unreadable(path),
    )
  known.set(path, file)
  return file
}

/** The words of some code, in order. A compiler's own words, such as `__name` and `void`, are left out. */
const wordsOf = (code: string): string[] => code.replace(/\b(__\w*|import_\w*|void\b)/g, "").match(/[a-z]+/gi) ?? []

/** Whether the function with this text was written in this file. It throws if the file cannot be read. */
export function contains(path: string, functionText: string): boolean {
  if (!/\.[cm]?tsx?$/.test(path)) return textOf(path).includes(withPlainLineEnds(functionText))
  // Compiling TypeScript drops types, comments and spaces, but it keeps the other words in their order.
  const inFile = wordsOf(textOf(path))
  let next = 0
  return [...new Set(wordsOf(functionText))].every((word) => (next = inFile.indexOf(word, next) + 1) > 0)
}

/** Checking a file takes a few microseconds, so this pause keeps the checks to about 1% of a busy process's time. */
const PAUSE_MS_PER_FILE = 0.5
let lookedAt = 0
let edition = 0

/** A number that goes up when a known file has changed on disk, as it does under a server that reloads modules. */
export function currentEdition(): number {
  if (performance.now() - lookedAt < known.size * PAUSE_MS_PER_FILE) return edition
  lookedAt = performance.now()
  if ([...known].every(([path, file]) => changedAt(path) === file.changedAt)) return edition
  known.clear()
  movedFolders.clear()
  forgetResolutions()
  return ++edition
}
