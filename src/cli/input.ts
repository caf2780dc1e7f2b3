// What a command reads: a file, or standard input when the file is left out or is "-".
import { createReadStream } from "node:fs"
import type { Readable } from "node:stream"
import { InvalidInput } from "../values/errors.ts"
import { messageOf } from "../values/thrown.ts"

const isStdin = (file: string | undefined): file is undefined | "-" => file === undefined || file === "-"

/** On a terminal, a missing file is an error. Otherwise the command would wait in silence for typed input. */
export function inputOf(file: string | undefined, what: string): string | Readable {
  if (file === undefined && process.stdin.isTTY) throw new InvalidInput(what, "is missing. Add --help for examples.")
  return isStdin(file) ? process.stdin : file
}

export async function readText(file: string | undefined, what: string, maxBytes: number): Promise<string> {
  const source = inputOf(file, what)
  const name = isStdin(file) ? "Standard input" : file
  const chunks: Buffer[] = []
  let size = 0
  try {
    for await (const chunk of typeof source === "string" ? createReadStream(source) : source) {
      size += (chunk as Buffer).length
      if (size > maxBytes) break
      chunks.push(chunk as Buffer)
    }
  } catch (error) {
    throw new InvalidInput(name, `cannot be read: ${messageOf(error)}.`)
  }
  if (size > maxBytes) throw new InvalidInput(name, `is larger than the limit of ${maxBytes} bytes.`)
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks))
  } catch {
    throw new InvalidInput(name, "is not UTF-8 text. Save it as UTF-8.")
  }
}
