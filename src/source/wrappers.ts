// Whether a function may only wrap a body that was written in another file. That is judged from words alone, and a doubt
// counts as a yes.
import * as Result from "effect/Result"
import { BoundedMap } from "../values/bounded.ts"
import { type Code, holdsFunction } from "./code.ts"
import { fileAt, type SourceFile, textOf } from "./files.ts"

/** A bound function, or one that hands on whatever arguments it gets. */
const FORWARDS = /\[native code\]|\(\s*\.\.\.|\barguments\b|\.(apply|call)\(/
/** As in `fn(x)`. Methods are left out, and so are a compiler's helpers, such as `__name`. */
const CALLED = /(?<![\w$.#]|\bfunction\s)(?!__)[a-z_$][\w$]*(?=\s*(?:\?\.|!)?\()/gi
/** Where names are bound to what a caller gives: `(name, { fn }) =>`, `(fn) {`, `(fn): T`, `fn =>` and `const { fn } =`. */
const BINDINGS = /\((?:[^()]|\([^()]*\))*\)\s*(?:=>|[{:])|(?<![\w$])[\w$]+\s*=>|\b(?:const|let|var)\s*[[{][^=]*/g
const NAME = /[\w$]+/g
/** An `import()` or a `require()` of anything but a plain string, with the start of its statement. */
const COMPUTED_IMPORT = /(?:^|;)[^;\n]{0,200}\b(?:import|require)\s*\((?!\s*["'][^"']*["']\s*[,)])/gm
/** What such a statement assigns to, as in `const plugin =`, `const { run } =` and `plugins[name] =`. */
const ASSIGNED = /(?<![\w$])[\w$]+(?=(?:\[[^\]]*\])?\s*=[^=>])|\{[^{}]*\}(?=\s*=[^=>])/g

interface Names {
  readonly called: ReadonlySet<string>
  readonly parameters: ReadonlySet<string>
  /** The names that hold a module whose path is computed. */
  readonly loaded: ReadonlySet<string>
}

const namesByFile = new WeakMap<SourceFile, Names>()

function namesIn(path: string): Names {
  const file = fileAt(path)
  const known = namesByFile.get(file)
  if (known) return known
  const text = Result.getOrUndefined(Result.try(() => textOf(path))) ?? ""
  const loading = file.hasComputedImport ? text.match(COMPUTED_IMPORT) : undefined
  const names = {
    called: new Set(text.match(CALLED)),
    parameters: new Set(text.match(BINDINGS)?.join().match(NAME)),
    loaded: new Set(loading?.join().match(ASSIGNED)?.join().match(NAME)),
  }
  namesByFile.set(file, names)
  return names
}

/** A name that none of the files calls shows a package's wrapper. One that is a parameter shows the project's own. */
function isWrapper({ paths }: Code, text: string): boolean {
  const isHandedIn = (name: string) =>
    paths.some((path) => namesIn(path).parameters.has(name)) || !paths.some((path) => namesIn(path).called.has(name))
  return FORWARDS.test(text) || (text.match(CALLED) ?? []).some(isHandedIn)
}

/** Keyed by the code's digest and a function's text. Its capacity is roughly in bytes. */
const verdicts = new BoundedMap<string, boolean>(10_000_000)

/** Whether the function with this text was written in one of the covered files, and is no wrapper. */
export function holdsBody(code: Code, text: string): boolean {
  const key = code.digest + text
  const known = verdicts.get(key)
  if (known !== undefined) return known
  const isHeld = holdsFunction(code, text) && !isWrapper(code, text)
  verdicts.set(key, isHeld, key.length)
  return isHeld
}

/** Whether the function imports a computed path, or names a module that its own files have loaded from one. */
export const usesComputedImport = ({ roots }: Code, text: string): boolean =>
  text.search(COMPUTED_IMPORT) >= 0 ||
  (text.match(NAME) ?? []).some((name) => roots.some((path) => namesIn(path).loaded.has(name)))
