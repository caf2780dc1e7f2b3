// Where two stored values differ. The values themselves are compared, and only their masked forms are shown.

import { diffArrays } from "diff"
import { isObjectOrArray } from "effect/Predicate"
import * as Result from "effect/Result"
import { encode } from "../values/codec.ts"
import { readableJson } from "../values/readable.ts"
import { MASK, maskText } from "../values/secrets.ts"
import { formatPath, shapeOf, typeName } from "../values/shape.ts"
import { readable, storedValue } from "./shown.ts"

/** One place that differs, such as `result.orders[2].total`. A side that lacks it is left out. */
export interface Difference {
  readonly path: string
  readonly before?: unknown
  readonly after?: unknown
  /** What `before` and `after` cannot show, such as the line in a long text, or that only a type or an order changed. */
  readonly note?: string
}

/** A value and its masked form. */
interface Side {
  readonly value: unknown
  readonly shown: unknown
}

type Path = ReadonlyArray<string | number>

/** A shorter text is shown whole. */
const SHORT_TEXT = 50
/** How many characters are kept on either side of a change in a longer one. */
const CONTEXT = 20

const typeOf = (value: unknown) => (isObjectOrArray(value) ? typeName(value) : value === null ? "null" : typeof value)
const encoded = (value: unknown) => Result.getOrElse(encode(value), () => "")

/** Undefined for what is not a list, or is masked as a whole. */
const itemsOf = ({ value, shown }: Side): Side[] | undefined =>
  isObjectOrArray(value) && Array.isArray(shown)
    ? Array.from(value as Iterable<unknown>, (item, index) => ({ value: item, shown: shown[index] }))
    : undefined

function fieldsOf({ value, shown }: Side): Map<string, Side> | undefined {
  if (!isObjectOrArray(value) || !isObjectOrArray(shown) || shapeOf(value) !== "record") return undefined
  const masked = new Map<string, unknown>(Object.entries(shown))
  const shownAt = (name: string) => (masked.has(name) ? masked.get(name) : MASK)
  return new Map(Object.entries(value).map(([name, field]) => [name, { value: field, shown: shownAt(name) }]))
}

/** Cuts both texts down to the part that differs, with a little context. `start` is where they begin to differ. */
function narrowed(a: string, b: string): [before: string, after: string, start: number] {
  const shortest = Math.min(a.length, b.length)
  let start = 0
  while (start < shortest && a[start] === b[start]) start++
  let shared = 0
  while (shared < shortest - start && a.at(-1 - shared) === b.at(-1 - shared)) shared++
  const part = (text: string) => {
    const [from, to] = [Math.max(0, start - CONTEXT), text.length - shared + CONTEXT]
    const middle = text.slice(from, to).replace(/^\p{Cs}|\p{Cs}$/gu, "")
    return `${from > 0 ? "…" : ""}${middle}${to < text.length ? "…" : ""}`
  }
  return [part(a), part(b), start]
}

export interface Bounds {
  /** About how much of each side is shown. */
  readonly size: number
  /** How many differences are listed. All are counted. */
  readonly most: number
  /** After this time, the items of lists are paired by their position, which needs no search. */
  readonly deadline: number
  /** More field names to mask. */
  readonly redact?: readonly string[]
}

export class Differences {
  readonly listed: Difference[] = []
  count = 0
  private readonly bounds: Bounds
  private root = ""

  constructor(bounds: Bounds) {
    this.bounds = bounds
  }

  /** Compares two stored texts. `root` begins each path. */
  compare(root: string, before: string, after: string): void {
    if (before === after) return
    const sideOf = (text: string) => ({
      value: storedValue(text),
      shown: readable(text, undefined, this.bounds.redact),
    })
    this.root = root
    this.walk(sideOf(before), sideOf(after), [])
  }

  add(difference: Difference): void {
    if (++this.count <= this.bounds.most) this.listed.push(difference)
  }

  private found(path: Path, before: unknown, after: unknown, note?: string): void {
    if (this.count >= this.bounds.most) return this.add({ path: this.root })
    const cut = (shown: unknown): unknown => JSON.parse(readableJson(shown, { maxBytes: this.bounds.size }))
    this.add({
      path: formatPath(this.root, path),
      ...(before !== undefined && { before: cut(before) }),
      ...(after !== undefined && { after: cut(after) }),
      ...(note && { note }),
    })
  }

  private walk(a: Side | undefined, b: Side | undefined, path: Path): void {
    if (!a || !b) return this.found(path, a?.shown, b?.shown)
    if (Object.is(a.value, b.value)) return
    const [was, is] = [typeOf(a.value), typeOf(b.value)]
    if (was !== is) return this.found(path, a.shown, b.shown, `the type changed from ${was} to ${is}`)

    const [earlier, later] = [itemsOf(a), itemsOf(b)]
    if (earlier && later) {
      const texts = (items: Side[]) => items.map(({ value }) => encoded(value))
      for (const [i, j] of this.unequal(texts(earlier), texts(later)))
        this.walk(earlier[i], later[j], [...path, j < 0 ? i : j])
      return
    }
    const [old, current] = [fieldsOf(a), fieldsOf(b)]
    if (old && current) return this.records(old, current, path)
    if (encoded(a.value) !== encoded(b.value)) this.leaves(a.shown, b.shown, path)
  }

  private records(a: Map<string, Side>, b: Map<string, Side>, path: Path): void {
    for (const name of new Set([...a.keys(), ...b.keys()]))
      this.walk(a.get(name), b.get(name), [...path, maskText(name)])
    const [was, is] = [[...a.keys()].filter((name) => b.has(name)), [...b.keys()].filter((name) => a.has(name))]
    if (was.some((name, index) => name !== is[index]))
      this.found(path, was.map(maskText), is.map(maskText), "the order of the keys changed")
  }

  private leaves(a: unknown, b: unknown, path: Path): void {
    if (a === b) {
      const isSecret = typeof a === "string" && a.includes(MASK)
      return isSecret
        ? this.found(path, MASK, MASK, "a secret changed")
        : this.found(path, a, b, "it changed in a way that JSON cannot show")
    }
    if (typeof a !== "string" || typeof b !== "string" || Math.max(a.length, b.length) <= SHORT_TEXT)
      return this.found(path, a, b)
    const [earlier, later] = [a.split("\n"), b.split("\n")]
    for (const [i, j] of this.unequal(earlier, later)) {
      const [was, is] = [earlier[i], later[j]]
      const line = `line ${(j < 0 ? i : j) + 1}`
      if (was === undefined || is === undefined) this.found(path, was, is, line)
      else {
        const [before, after, start] = narrowed(was, is)
        this.found(path, before, after, `${line}, character ${start + 1}`)
      }
    }
  }

  /** For each item that changed, its index in both lists. The index is -1 in a list that lacks the item. */
  private *unequal(a: string[], b: string[]): Generator<[before: number, after: number]> {
    const timeout = this.bounds.deadline - Date.now()
    const runs = (timeout > 0 && diffArrays(a, b, { timeout })) || [
      { count: a.length, added: false, removed: true },
      { count: b.length, added: true, removed: false },
    ]
    let [i, j, removed, added] = [0, 0, 0, 0]
    for (const run of [...runs, { count: 0, added: false, removed: false }]) {
      if (run.removed) removed += run.count
      else if (run.added) added += run.count
      else {
        for (let n = 0; n < Math.max(removed, added); n++) {
          const [before, after] = [n < removed ? i + n : -1, n < added ? j + n : -1]
          if (a[before] !== b[after]) yield [before, after]
        }
        ;[i, j, removed, added] = [i + removed + run.count, j + added + run.count, 0, 0]
      }
    }
  }
}
