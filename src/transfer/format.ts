// The export file has one JSON object on each line. A header says how many rows follow. Every line carries a checksum of
// itself and all lines before it, so the check fails at the first line that was changed, lost or moved.
import { crc32 } from "node:zlib"
import { isObject } from "effect/Predicate"
import * as Result from "effect/Result"
import { InvalidInput } from "../values/errors.ts"
import { hasTooManyValues } from "../values/json.ts"
import { MB } from "../values/limits.ts"
import { LineSplitter } from "../values/lines.ts"
import { parseOrUndefined } from "../values/parse.ts"

const FORMAT = "reprise-export"
const VERSION = 1

/** Room for the largest step: its result twice over and its arguments, all escaped. */
const LINE_CHARACTERS = 256 * MB
const HEADER_CHARACTERS = MB
/** A row is flat but for a few lists, such as its key spaces. Results and arguments are strings in it. */
const LINE_VALUES = 1_000_000

export type Row = Record<string, unknown>

export interface Header {
  readonly schema: number
  readonly exportedAt: string
  /** Null for a whole store. */
  readonly namespace: string | null
  /** The highest number of any mark in the file. */
  readonly clock: number
  readonly rows: number
}

export const damaged = (line: number, problem: string): InvalidInput =>
  new InvalidInput(`Line ${line} of the export`, `${problem}. Nothing was imported.`)

/** It covers the data and not its spelling, so that a file survives another line ending, spacing or order of fields. */
const checksum = (name: string, row: object, before: number): number =>
  crc32(JSON.stringify([name, Object.entries(row).sort(([a], [b]) => (a < b ? -1 : 1))]), before)

export class Writer {
  private check = 0

  header(header: Header): string {
    const fields = { format: FORMAT, version: VERSION, ...header }
    this.check = checksum("", fields, 0)
    return `${JSON.stringify({ ...fields, check: this.check })}\n`
  }

  row(table: string, row: Row): string {
    this.check = checksum(table, row, this.check)
    return `${JSON.stringify({ table, row, check: this.check })}\n`
  }
}

function parse(text: string): Row | undefined {
  const value = hasTooManyValues(text, LINE_VALUES) ? undefined : parseOrUndefined(text)
  return isObject(value) ? value : undefined
}

export interface Line {
  readonly number: number
  readonly table: string
  readonly row: Row
}

const NOT_AN_EXPORT = "is not the header that `reprise export` writes, as uncompressed UTF-8"

/** Takes a file in pieces of any size and gives its rows. Throws `InvalidInput` at the first fault. */
export class Reader {
  header: Header | undefined
  private readonly decoder = new TextDecoder()
  private readonly lines = new LineSplitter()
  private number = 0
  private rows = 0
  private check = 0

  push(bytes: Uint8Array): Line[] {
    const texts = this.lines.push(this.decoder.decode(bytes, { stream: true }))
    const lines = texts.flatMap((text) => this.read(text) ?? [])
    if (this.lines.partial.length > (this.header ? LINE_CHARACTERS : HEADER_CHARACTERS))
      throw damaged(this.number + 1, this.header ? `is longer than ${LINE_CHARACTERS} characters` : NOT_AN_EXPORT)
    return lines
  }

  end(): Line[] {
    const last = this.lines.partial === "" ? undefined : this.read(this.lines.partial)
    if (!this.header) throw damaged(1, "is missing: the file is empty")
    if (this.rows < this.header.rows)
      throw damaged(this.number + 1, `is missing: the file ends after ${this.rows} of ${this.header.rows} rows`)
    return last ? [last] : []
  }

  private read(text: string): Line | undefined {
    const number = ++this.number
    if (text.trim() === "") return undefined
    const { check, ...fields } = parse(text) ?? {}
    if (!this.header) {
      if (fields.format !== FORMAT) throw damaged(number, NOT_AN_EXPORT)
      if (Number(fields.version) > VERSION)
        throw damaged(number, `names format version ${JSON.stringify(fields.version)}, which needs a newer Reprise`)
      this.verify(check, "", fields)
      this.header = fields as unknown as Header
      return undefined
    }
    if (++this.rows > this.header.rows) throw damaged(number, "comes after the last row. Import one export at a time")
    const { table, row } = fields
    if (typeof table !== "string" || !isObject(row)) throw damaged(number, "is cut short or damaged")
    this.verify(check, table, row)
    return { number, table, row }
  }

  private verify(check: unknown, name: string, row: Row): void {
    // A damaged line may be nested too deeply to be written out again.
    this.check = Result.getOrElse(
      Result.try(() => checksum(name, row, this.check)),
      () => Number.NaN,
    )
    if (check !== this.check)
      throw damaged(this.number, "does not match its checksum: the file was edited or damaged there")
  }
}
