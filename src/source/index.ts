// The default version of a tool or a step: a digest of the files that define it, and of the project's files that they
// import. It holds no path, so it is the same on every machine. Where the files on disk may not be the code that is
// running, the version also holds a value that no other process has, and so its results are reused in this one alone.
import { relative, resolve, sep } from "node:path"
import * as Result from "effect/Result"
import { BoundedMap } from "../values/bounded.ts"
import { digest } from "../values/keys.ts"
import { projectFolder } from "../values/project.ts"
import { definers, scriptsBelow } from "./callers.ts"
import { type Code, codeAt, isUpToDate, THIS_PROCESS } from "./code.ts"
import { fileAt, textOf, withPlainLineEnds } from "./files.ts"

export interface Source {
  /** Twelve hex digits. */
  readonly version: string
  /** Why it holds in this process alone, as a clause. Undefined if every process has it. */
  readonly whyProcessOnly: string | undefined
  /** For `isUnchanged`: a digest of the code, and the defining files as paths from the project, on a line each. */
  readonly origin: string
}

/** A loader of plug-ins defines tools from functions whose files no import names. */
function doubtAboutFunction({ paths }: Code, text: string): string | undefined {
  const loader = paths.find((path) => fileAt(path).hasComputedImport)
  const holdsText = (path: string) => Result.getOrUndefined(Result.try(() => textOf(path).includes(text)))
  if (loader === undefined || paths.some(holdsText)) return undefined
  return `${loader} imports a computed path, and the function may have come from there`
}

const placeByStack = new BoundedMap<string, string>(10_000)
const codeByOrigin = new BoundedMap<string, Code>(10_000)
/** By the code's digest and the function's text. Its capacity is roughly in bytes. */
const sources = new BoundedMap<string, Source>(10_000_000)

function sourceFrom(code: Code, text: string): Source {
  const whyProcessOnly = code.doubt ?? doubtAboutFunction(code, text)
  const project = projectFolder()
  const covered = { ...code, digest: whyProcessOnly ? digest(code.digest + THIS_PROCESS) : code.digest }
  const origin = [covered.digest, ...code.roots.map((path) => relative(project, path).replaceAll(sep, "/"))].join("\n")
  codeByOrigin.set(origin, covered)
  return { version: digest(`${covered.digest}\n${text}`).slice(0, 12), whyProcessOnly, origin }
}

/**
 * The source of the code that is calling Reprise. Call it synchronously from the function that the user called, since
 * it reads the stack. The text of `fn` tells apart two functions of one file.
 */
export function sourceOf(fn?: Function): Source {
  const scripts = scriptsBelow(sourceOf)
  const stack = scripts.join("\n")
  const seen = placeByStack.get(stack)
  const place = seen ?? definers(scripts).join("\n")
  if (seen === undefined) placeByStack.set(stack, place)
  const code = codeAt(place)
  const text = typeof fn === "function" ? Function.prototype.toString.call(fn) : ""
  const key = code.digest + text
  const known = sources.get(key)
  if (known) return known
  const source = sourceFrom(code, withPlainLineEnds(text))
  sources.set(key, source, key.length + 200)
  return source
}

export const codeVersion = (fn?: Function): string => sourceOf(fn).version

/** Whether the files behind an `origin` are still as they were. It answers before their code has defined anything. */
export function isUnchanged(origin: string): boolean {
  const known = codeByOrigin.get(origin)
  const code = known && isUpToDate(known) ? known : codeOnDisk(origin)
  return origin.startsWith(code.digest)
}

function codeOnDisk(origin: string): Code {
  const project = projectFolder()
  const paths = origin.split("\n").slice(1)
  const code = codeAt(paths.map((path) => resolve(project, path)).join("\n"))
  codeByOrigin.set(origin, code)
  return code
}
