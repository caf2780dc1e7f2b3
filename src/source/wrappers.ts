// Whether a function's text may stand for several bodies. That is judged from words alone, and a doubt counts as a yes.
import * as Result from "effect/Result"
import type { Code } from "./code.ts"
import { fileAt, type SourceFile, textOf } from "./files.ts"

/** A bound function, or one that hands on whatever arguments it gets. */
const FORWARDS = /\[native code\]|\(\s*\.\.\.|\barguments\b|\.(apply|call)\(/
/** As in `fn(x)`. Methods are left out, and so are a compiler's helpers, such as `__name`. */
const CALLED = /(?<![\w$.#]|\bfunction\s)(?!__)[a-z_$][\w$]*(?=\s*(?:\?\.|!)?\()/gi
/** As in `(name, fn)`, `{ fn }`, `{ run: fn }` and `fn =>`. An argument looks the same. */
const AS_PARAMETER = /(?<![\w$])(?=[a-z_$])(?:(?<=[(,{[:]\s*)[\w$]+(?=\s*[,)}\]:=?/])|[\w$]+(?=\s*=>))/gi
const MODULE_LISTS = /\b(?:import|export)\s[\w$\s,]*\{[^}]*\}/g

interface Names {
  readonly called: ReadonlySet<string>
  readonly parameters: ReadonlySet<string>
}

const namesByFile = new WeakMap<SourceFile, Names>()

function namesIn(path: string): Names {
  const file = fileAt(path)
  const known = namesByFile.get(file)
  if (known) return known
  const text = Result.getOrUndefined(Result.try(() => textOf(path).replace(MODULE_LISTS, ""))) ?? ""
  const names = { called: new Set(text.match(CALLED)), parameters: new Set(text.match(AS_PARAMETER)) }
  namesByFile.set(file, names)
  return names
}

/** A name that none of the files calls shows a package's wrapper. One that is a parameter shows the project's own. */
export function isWrapper({ paths }: Code, text: string): boolean {
  const isHandedIn = (name: string) =>
    paths.some((path) => namesIn(path).parameters.has(name)) || !paths.some((path) => namesIn(path).called.has(name))
  return FORWARDS.test(text) || (text.match(CALLED) ?? []).some(isHandedIn)
}
