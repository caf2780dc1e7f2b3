// What a file imports, read from its text.
import { createRequire } from "node:module"
import { dirname } from "node:path"
import * as Result from "effect/Result"
import { parse } from "es-module-lexer"

export interface Import {
  /** Undefined where the program computes it, as in `import(path)`. A template's substitution is a `*`. */
  readonly specifier: string | undefined
  /** An `import` declaration, which is loaded once and with its file. The others are `import()` and `require()`. */
  readonly isStatic: boolean
}

/** Such as `./locales/*.js`: the files of one folder that it can stand for can be listed. */
const isFilePattern = (glob = ""): boolean => glob.startsWith(".") && !dirname(glob).includes("*")

const requireCalls = ["require(", "require (", "createRequire(import.meta.url)("]

const lexed = (text: string, path: string): Import[] =>
  parse(text, path)[0].flatMap((found): Import[] => {
    if (found.type === "import-meta") return []
    if (found.type !== "dynamic") return found.typeOnly ? [] : [{ specifier: found.specifier, isStatic: true }]
    return [{ specifier: found.glob && !isFilePattern(found.specifier) ? undefined : found.specifier, isStatic: false }]
  })

/** The lexer is ten times as quick, but it does not know JSX. */
function parsed(text: string, path: string): Import[] {
  const { parseSync } = createRequire(import.meta.url)("oxc-parser") as typeof import("oxc-parser")
  const { module, errors } = parseSync(path, text, { lang: "tsx" })
  const [error] = errors
  if (error) throw new SyntaxError(error.message)
  const declared = [
    ...module.staticImports.filter(({ entries }) => entries.length === 0 || entries.some(({ isType }) => !isType)),
    ...module.staticExports.flatMap(({ entries }) => entries.filter(({ isType }) => !isType)),
  ]
  return [
    ...declared.flatMap(({ moduleRequest }) =>
      moduleRequest ? [{ specifier: moduleRequest.value, isStatic: true }] : [],
    ),
    ...module.dynamicImports.flatMap(({ start, end }) => lexed(text.slice(start, end), path)),
  ]
}

/** The imports that exist when the file runs, so not those of types. Throws if the text is not a program. */
export function importsOf(text: string, path: string): Import[] {
  const read = (code: string): Import[] =>
    path.endsWith("sx")
      ? parsed(code, path)
      : Result.getOrElse(
          Result.try(() => lexed(code, path)),
          () => parsed(code, path),
        )
  // Neither library reports `require()`, but both know an `import()` from the same letters in a string or a comment.
  const requiring = requireCalls.reduce((code, call) => code.replaceAll(call, " import("), text)
  return requiring === text ? read(text) : [...read(text), ...read(requiring).filter(({ isStatic }) => !isStatic)]
}
