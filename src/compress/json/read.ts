// Reads packed JSON (see pack.ts). Commas count as spaces, which makes plain JSON a subset: one reader serves both.
import { isLiteral, MAX_DEPTH, type Members, type Tree, toJson } from "./tree.ts"

interface Header {
  readonly keys: string[]
  /** The header of each column that holds objects. */
  readonly nested: (Header | undefined)[]
}

const SPACE = /[\s,;]*/y
const BARE_VALUE = /[^\s,;"()[\]{}]+/y
const BARE_KEY = /[^\s,;"()[\]{}:]+/y

class Reader {
  private at = 0
  private depth = 0
  private readonly text: string

  constructor(text: string) {
    this.text = text
  }

  document(): Tree {
    const tree = this.value()
    if (this.peek() !== undefined) this.fail("the end of the text")
    return tree
  }

  private value(): Tree {
    if (this.take("[")) return this.list(this.take("(") ? this.header(")") : undefined)
    if (this.take("{")) return this.members(this.take("(") ? this.header(")") : undefined)
    if (this.peek() === '"') return JSON.stringify(this.quoted())
    const word = this.bare(BARE_VALUE, "a value")
    return isLiteral(word) ? word : JSON.stringify(word)
  }

  private list(header: Header | undefined): Tree[] {
    const items: Tree[] = []
    // `*` after a header says that its rows come in bracketed groups.
    const grouped = header !== undefined && this.text[this.at] === "*" && this.take("*")
    this.until("]", () => {
      if (grouped) this.expect("[")
      items.push(grouped ? this.list(header) : this.row(header))
    })
    return items
  }

  private members(header: Header | undefined): Members {
    const keys: string[] = []
    const values: Tree[] = []
    this.until("}", () => {
      keys.push(this.key())
      this.expect(":")
      values.push(this.row(header))
    })
    return { keys, values }
  }

  private header(close: string): Header {
    const header: Header = { keys: [], nested: [] }
    this.until(close, () => {
      header.keys.push(this.key())
      header.nested.push(this.take("{") ? this.header("}") : undefined)
    })
    // A row of no cells would consume nothing, for ever.
    if (header.keys.length === 0) this.fail("a header with a column")
    return header
  }

  private row(header: Header | undefined): Tree {
    return header ? { keys: header.keys, values: header.nested.map((nested) => this.row(nested)) } : this.value()
  }

  private until(close: string, item: () => void): void {
    if (++this.depth > MAX_DEPTH) this.fail(`at most ${MAX_DEPTH} levels of nesting`)
    while (!this.take(close)) item()
    this.depth--
  }

  private key(): string {
    return this.peek() === '"' ? this.quoted() : this.bare(BARE_KEY, "a key")
  }

  private quoted(): string {
    const start = this.at++
    while (this.text[this.at] !== '"') {
      if (this.at >= this.text.length) this.fail("a closing quote")
      this.at += this.text[this.at] === "\\" ? 2 : 1
    }
    return JSON.parse(this.text.slice(start, ++this.at)) as string
  }

  private bare(pattern: RegExp, what: string): string {
    pattern.lastIndex = this.at
    const word = pattern.exec(this.text)?.[0] ?? this.fail(what)
    this.at += word.length
    return word
  }

  private peek(): string | undefined {
    SPACE.lastIndex = this.at
    if (SPACE.test(this.text)) this.at = SPACE.lastIndex
    return this.text[this.at]
  }

  private take(mark: string): boolean {
    if (this.peek() !== mark) return false
    this.at++
    return true
  }

  private expect(mark: string): void {
    if (!this.take(mark)) this.fail(`"${mark}"`)
  }

  private fail(expected: string): never {
    throw new SyntaxError(`Not packed JSON: expected ${expected} at character ${this.at + 1}.`)
  }
}

export const readTree = (text: string): Tree => new Reader(text).document()

/**
 * Turns the `text` of a result whose `format` is `"json"` back into JSON. It returns JSON text, not a value, so that
 * numbers of any size, key order and duplicate keys come back as they were written.
 */
export const expandJson = (text: string): string => toJson(readTree(text))
