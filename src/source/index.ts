// The default version of a tool or a step is a digest of the files that define it, and of the project's files that they
// import. It holds no path, so it is the same on every machine. Sometimes the files on disk may not be the code that is
// running. The version then also holds a value that is unique to this process, so no other process reuses its results.
import { relative, resolve, sep } from "node:path"
import { BoundedMap } from "../values/bounded.ts"
import { functionText } from "../values/function-text.ts"
import { digest } from "../values/keys.ts"
import { projectFolder } from "../values/project.ts"
import { captureStack, type Place, placeOf } from "./callers.ts"
import { type Code, codeAt, isUpToDate, THIS_PROCESS } from "./code.ts"
import { fileAt, withPlainLineEnds } from "./files.ts"
import type { Starter } from "./starter.ts"
import { holdsBody, usesComputedImport } from "./wrappers.ts"

export { Starter } from "./starter.ts"

export interface Source {
  /** Twelve hex digits. */
  readonly version: string
  /** Why the version holds only in this process, as a clause for a warning. Undefined if it holds in every process. */
  readonly whyProcessOnly: string | undefined
  /** For `isUnchanged`: a digest of the code, and the defining files as paths from the project, on a line each. */
  readonly origin: string
  /** What tells apart two functions of this text: the position of the call if the text hides the body, or else nothing. */
  readonly positionFor: (text: string) => string
}

/** A program that imports a computed path, such as a plug-in, may have got the function from a file that is not covered. */
function doubtAboutFunction(code: Code, text: string): string | undefined {
  const loader = code.paths.find((path) => fileAt(path).hasComputedImport)
  if (loader === undefined || (holdsBody(code, text) && !usesComputedImport(code, text))) return undefined
  return `${loader} imports a computed path, and the function's code may come from there`
}

const codeByOrigin = new BoundedMap<string, Code>(10_000)
/** Keyed by the code's digest and the function's text and position. Its capacity is roughly in bytes. */
const sources = new BoundedMap<string, Source>(10_000_000)

/** The text of a bound function, of `Effect.fn(body)` and of most libraries' wrappers is the same whatever they wrap. */
const hidesItsBody = (text: string): boolean => /\[native code\]|\.apply\(this, ?(args|arguments)\)/.test(text)

/** Where each such function was first used. One function keeps one version, wherever it is used again. */
const positions = new WeakMap<Function, string>()

function sourceFrom(code: Code, text: string, position: string): Source {
  const whyProcessOnly = code.doubt ?? doubtAboutFunction(code, text)
  const project = projectFolder()
  const covered = { ...code, digest: whyProcessOnly ? digest(code.digest + THIS_PROCESS) : code.digest }
  const origin = [covered.digest, ...code.roots.map((path) => relative(project, path).replaceAll(sep, "/"))].join("\n")
  codeByOrigin.set(origin, covered)
  const positionFor = (text: string) => (hidesItsBody(text) ? position : "")
  const version = digest(`${covered.digest}\n${text}${positionFor(text)}`).slice(0, 12)
  return { version, whyProcessOnly, origin, positionFor }
}

/** The files on the stack are enough if they hold the function's whole body. Otherwise any caller may have handed it in. */
function codeBehind(text: string, { scripts, isWhole }: Place, starter: Starter | undefined): Code {
  const own = codeAt(scripts)
  if (isWhole && !starter) return own
  if (holdsBody(own, text) && (!starter || starter.isWrittenIn(own))) return own
  return starter
    ? codeAt([...new Set([...scripts, ...starter.place.scripts])], starter.place.isWhole)
    : codeAt(scripts, false)
}

/**
 * The source of the code that is calling Reprise. It reads the stack, so call it synchronously from the function that the
 * user called. Two functions of one file are told apart by their text or, if that hides their body, by their position.
 */
export function sourceOf(fn?: Function, starter?: Starter): Source {
  const place = placeOf(captureStack())
  const text = typeof fn === "function" ? functionText(fn) : ""
  const code = codeBehind(text, place, starter)
  if (fn && hidesItsBody(text) && !positions.has(fn)) positions.set(fn, place.position)
  const position = (fn && positions.get(fn)) ?? place.position
  const key = code.digest + text + position
  const known = sources.get(key)
  if (known) return known
  const source = sourceFrom(code, withPlainLineEnds(text), position)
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
