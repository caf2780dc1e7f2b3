// The code behind one place that defines tools or steps: the files of that place, and the project's files that they import.
import { randomUUID } from "node:crypto"
import { pathToFileURL } from "node:url"
import * as Result from "effect/Result"
import { BoundedMap } from "../values/bounded.ts"
import { digest } from "../values/keys.ts"
import { programFile } from "../values/project.ts"
import { pathOf } from "./callers.ts"
import { contains, currentEdition, fileAt } from "./files.ts"
import { isInstalled, isOwn } from "./resolve.ts"

export const THIS_PROCESS: string = randomUUID()

export interface Code {
  /** The files of the place itself. */
  readonly roots: readonly string[]
  /** Those, and all the files that they import. */
  readonly paths: readonly string[]
  /** If there is a `doubt`, this digest is unique to this process. */
  readonly digest: string
  /** Why the files on disk may not be the code that is running. */
  readonly doubt: string | undefined
  /** The edition of the files that it was read from. Undefined if Node can never load any of them again. */
  readonly edition: number | undefined
}

function read(scripts: readonly string[]): Code {
  const edition = currentEdition()
  const roots = [...new Set(scripts.map(pathOf))]
  const paths = new Set(roots)
  for (const path of paths) for (const imported of fileAt(path).imports) paths.add(imported)
  const files = [...paths].map(fileAt)
  // Each line says which file imports which, by their contents. Otherwise two files could swap theirs unnoticed.
  const lines = files.map((file) => [file, ...file.imports.map(fileAt)].map((each) => each.digest).join())
  const doubt = files.length === 0 ? "no file of the program is on the stack" : files.find((file) => file.doubt)?.doubt
  const isLoadedOnce = scripts.every((script) => script.startsWith("file:")) && !files.some((file) => file.loadsLater)
  return {
    roots,
    paths: [...paths],
    digest: digest(`${lines.sort().join("\n")}${doubt ? THIS_PROCESS : ""}`).slice(0, 16),
    doubt,
    edition: isLoadedOnce ? undefined : edition,
  }
}

/** Keyed by the code's digest and a function's text. Its capacity is roughly in bytes. */
const held = new BoundedMap<string, boolean>(10_000_000)

/** Whether the function with this text was written in one of the covered files. */
export function holdsFunction(code: Code, text: string): boolean {
  const key = code.digest + text
  const known = held.get(key)
  if (known !== undefined) return known
  const isHeld = code.paths.some((path) => Result.getOrUndefined(Result.try(() => contains(path, text))))
  held.set(key, isHeld, key.length)
  return isHeld
}

const byPlace = new Map<string, Code>()

export const isUpToDate = ({ edition }: Code): boolean => edition === undefined || edition === currentEdition()

/** A program that does not import these scripts only hosts them, as a test runner or a serverless runtime does. */
function withProgram(scripts: readonly string[]): readonly string[] {
  const program = programFile()
  if (!program || isInstalled(program) || isOwn(program)) return scripts
  // As a URL it counts as loaded only once, which holds for a program of either module format.
  const script = pathToFileURL(program).href
  const { paths } = codeAt([script])
  return scripts.map(pathOf).some((path) => isInstalled(path) || paths.includes(path)) ? [...scripts, script] : scripts
}

/** If the scripts are not the whole chain of callers, any file of the program may have handed them the function. */
export function codeAt(scripts: readonly string[], isWhole = true): Code {
  const place = `${isWhole}\n${scripts.join("\n")}`
  const known = byPlace.get(place)
  if (known && isUpToDate(known)) return known
  const code = read(isWhole ? scripts : withProgram(scripts))
  byPlace.set(place, code)
  return code
}
