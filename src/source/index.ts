// The default version of a tool or a step: a digest of the files that define it, and of the project's files that they
// import. It holds no path, so it is the same on every machine. Where the files on disk may not be the code that is
// running, the version also holds a value that no other process has, and so its results are reused in this one alone.
import { randomUUID } from "node:crypto"
import * as Result from "effect/Result"
import { BoundedMap } from "../values/bounded.ts"
import { digest } from "../values/keys.ts"
import { definers, pathOf, scriptsBelow } from "./callers.ts"
import { currentEdition, fileAt, textOf, withPlainLineEnds } from "./files.ts"

const THIS_PROCESS = randomUUID()

/** The code behind one place that defines tools or steps. */
interface Code {
  readonly paths: readonly string[]
  readonly digest: string
  readonly doubt: string | undefined
  /** The edition of the files that it was read from. Undefined if Node can never load any of them again. */
  readonly edition: number | undefined
  /** By the text of the function. */
  readonly versions: BoundedMap<string, string>
}

function codeOf(scripts: readonly string[]): Code {
  const edition = currentEdition()
  const paths = new Set(scripts.map(pathOf))
  for (const path of paths) for (const imported of fileAt(path).imports) paths.add(imported)
  const files = [...paths].map(fileAt)
  // Each line says which file imports which, by their contents. Otherwise two files could swap theirs unnoticed.
  const lines = files.map((file) => [file, ...file.imports.map(fileAt)].map((each) => each.digest).join())
  const isLoadedOnce = scripts.every((script) => script.startsWith("file:")) && !files.some((file) => file.loadsLater)
  return {
    paths: [...paths],
    digest: digest(lines.sort().join("\n")),
    doubt: files.length === 0 ? "no file of the program is on the stack" : files.find((file) => file.doubt)?.doubt,
    edition: isLoadedOnce ? undefined : edition,
    versions: new BoundedMap(1_000_000),
  }
}

/** A loader of plug-ins defines tools from functions whose files no import names. */
function doubtAboutOrigin({ paths }: Code, text: string): string | undefined {
  const loader = paths.find((path) => fileAt(path).hasComputedImport)
  const holdsText = (path: string) => Result.getOrUndefined(Result.try(() => textOf(path).includes(text)))
  if (loader === undefined || paths.some(holdsText)) return undefined
  return `${loader} imports a computed path, and the function may have come from there`
}

const placeByStack = new BoundedMap<string, string>(10_000)
const codeByPlace = new Map<string, Code>()
const doubts = new BoundedMap<string, string>(10_000)

function codeBehind(scripts: readonly string[]): Code {
  const stack = scripts.join("\n")
  const seen = placeByStack.get(stack)
  const place = seen ?? definers(scripts).join("\n")
  if (seen === undefined) placeByStack.set(stack, place)
  const known = codeByPlace.get(place)
  if (known && (known.edition === undefined || known.edition === currentEdition())) return known
  const code = codeOf(definers(scripts))
  codeByPlace.set(place, code)
  return code
}

/**
 * Twelve hex digits for the code that is calling Reprise. Call it synchronously from the function that the user
 * called, since it reads the stack. The text of `fn` tells apart two functions of one file.
 */
export function codeVersion(fn?: Function): string {
  const code = codeBehind(scriptsBelow(codeVersion))
  const source = typeof fn === "function" ? Function.prototype.toString.call(fn) : ""
  const known = code.versions.get(source)
  if (known) return known

  const text = withPlainLineEnds(source)
  const doubt = code.doubt ?? doubtAboutOrigin(code, text)
  const version = digest(`${code.digest}\n${text}\n${doubt ? THIS_PROCESS : ""}`).slice(0, 12)
  code.versions.set(source, version, source.length + 100)
  if (doubt) doubts.set(version, doubt)
  return version
}

/** Why a version of `codeVersion` holds in this process alone, as a clause. Undefined if every process has it. */
export const whyThisProcessOnly = (version: string): string | undefined => doubts.get(version)
