// Everything that the command prints. Results go to stdout, and notes, progress and errors to stderr.
//
// Stored text comes from tools, so no control character of it reaches a terminal.
import type { Page } from "../inspect/index.ts"
import { maskText } from "../values/secrets.ts"
import { messageOf } from "../values/thrown.ts"
import type { JsonFlag } from "./options.ts"

/** Controls, line separators and the marks that reorder text. */
const unsafe = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu

const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`

/** For a value within a line: line breaks and tabs are spelled out too. */
export const oneLine = (text: string): string =>
  text.replace(unsafe, (found) => ({ "\n": "\\n", "\t": "\\t", "\r": "\\r" })[found] ?? escaped(found))

export const harmless = (text: string): string =>
  text.replace(unsafe, (found) => (found === "\n" || found === "\t" ? found : escaped(found)))

/** Each text stays on one line. */
export const lines = (...texts: string[]): string => texts.map(oneLine).join("\n")

export const paragraphs = (...texts: Array<string | false>): string => texts.filter(Boolean).join("\n\n")

export function print(text: string): void {
  process.stdout.write(`${harmless(text)}\n`)
}

/** The escapes that `print` adds are JSON's own, so a parser gets the very text that was stored. */
export const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2))

/** Prints `value` under `--json`, and else the text for people. */
export const printResult = <A>(flags: JsonFlag, value: A, text: (value: A) => string) =>
  flags.json ? printJson(value) : print(text(value))

/** Prints one page of a list, and says how to get the next. `none` is the note for an empty one. */
export function printPage<Item>(
  flags: JsonFlag,
  page: Page<Item>,
  text: (items: Item[]) => string,
  none: string,
): void {
  if (flags.json) return printJson(page)
  if (page.items.length === 0) return note(none.trim())
  print(text(page.items))
  if (page.next) note(`There are more. Raise --limit, or add --cursor ${page.next}`)
}

/** A note may quote what was typed, so passwords are masked, also in a database URL too broken to parse. */
export function note(text: string): void {
  const masked = maskText(text.replace(/(postgres(?:ql)?:\/\/[^\s:/@]*:)(?!password@)[^\n]*@/gi, "$1[redacted]@"))
  process.stderr.write(`${harmless(masked)}\n`)
}

export const report = (error: unknown): void => note(`error: ${messageOf(error)}`)

/** A reader that has seen enough, such as `head`, is no error. The command finishes its work without printing. */
export function endQuietlyOnClosedPipe(): void {
  for (const stream of [process.stdout, process.stderr])
    stream.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code === "EPIPE") return
      if (stream === process.stdout) report(error)
      process.exitCode = 1
    })
}
