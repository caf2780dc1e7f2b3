// The default version of a tool or a step is a digest of the files that define it, and of the project's files that they
// import. It holds no path, so it is the same on every machine. Sometimes the files on disk may not be the code that is
// running. The version then also holds a value that is unique to this process, so no other process reuses its results.
import { relative, resolve, sep } from "node:path"
import { BoundedMap } from "../values/bounded.ts"
import { functionText } from "../values/function-text.ts"
import { digest } from "../values/keys.ts"
import { projectFolder } from "../values/project.ts"
import { captureStack, placeOf } from "./callers.ts"
import { type Code, codeAt, holdsFunction, isUpToDate, THIS_PROCESS } from "./code.ts"
import { fileAt, withPlainLineEnds } from "./files.ts"
import type { Starter } from "./starter.ts"
import { isWrapper } from "./wrappers.ts"

export { Starter } from "./starter.ts"

export interface Source {
  /** Twelve hex digits. */
  readonly version: string
  /** Why the version holds only in this process, as a clause for a warning. Undefined if it holds in every process. */
  readonly whyProcessOnly: string | undefined
  /** For `isUnchanged`: a digest of the code, and the defining files as paths from the project, on a line each. */
  readonly origin: string
  /** What tells apart two tools that are defined from this text: the position of the call for a wrapper, or else nothing. */
  readonly positionFor: (text: string) => string
}

/** A program that imports a computed path, such as a plug-in, may have got the function from a file that is not covered. */
function doubtAboutFunction(code: Code, text: string): string | undefined {
  const loader = code.paths.find((path) => fileAt(path).hasComputedImport)
  if (loader === undefined || holdsFunction(code, text)) return undefined
  return `${loader} imports a computed path, and the function may have come from there`
}

const codeByOrigin = new BoundedMap<string, Code>(10_000)
/** Keyed by the code's digest and the function's text and position. Its capacity is roughly in bytes. */
const sources = new BoundedMap<string, Source>(10_000_000)

function sourceFrom(code: Code, text: string, position: string, isStep: boolean): Source {
  const whyProcessOnly = code.doubt ?? doubtAboutFunction(code, text)
  const project = projectFolder()
  const covered = { ...code, digest: whyProcessOnly ? digest(code.digest + THIS_PROCESS) : code.digest }
  const origin = [covered.digest, ...code.roots.map((path) => relative(project, path).replaceAll(sep, "/"))].join("\n")
  codeByOrigin.set(origin, covered)
  const positionFor = (text: string) => (isStep || isWrapper(code, text) ? position : "")
  const version = digest(`${covered.digest}\n${text}${positionFor(text)}`).slice(0, 12)
  return { version, whyProcessOnly, origin, positionFor }
}

/**
 * The source of the code that is calling Reprise. It reads the stack, so call it synchronously from the function that the
 * user called. A step, which comes with a `starter`, is told from others by its text and by the position of the call.
 * A tool's position counts only if it is a wrapper, so that one factory makes the same tools wherever it is called.
 */
export function sourceOf(fn?: Function, starter?: Starter): Source {
  const { scripts, position, isWhole } = placeOf(captureStack())
  const text = typeof fn === "function" ? functionText(fn) : ""
  const code = codeAt(starter ? [...new Set([...scripts, ...starter.scripts])] : scripts, isWhole)
  const key = `${code.digest}${starter ? "step" : "tool"}${text}${position}`
  const known = sources.get(key)
  if (known) return known
  const source = sourceFrom(code, withPlainLineEnds(text), position, starter !== undefined)
  sources.set(key, source, key.length + 200)
  return source
}

/** Whether the files behind an `origin` are still as they were. It answers before their code has defined anything. */
export function isUnchanged(origin: string): boolean {
  const known = codeByOrigin.get(origin)
  const code = known && isUpToDate(known) ? known : codeOnDisk(origin)
  return origin.startsWith(code.digest)
}

function codeOnDisk(origin: string): Code {
  const project = projectFolder()
  const paths = origin.split("\n").slice(1)
  const code = codeAt(paths.map((path) => resolve(project, path)))
  codeByOrigin.set(origin, code)
  return code
}
