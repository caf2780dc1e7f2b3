// A rule says where each argument of a read comes from. This file fills one in from what a run has seen.
import { DAY } from "../values/limits.ts"
import { bounds, callKey, type Data, type History, isList, isRecord, type Seen } from "./history.ts"

/** A step of a path that stands for each item of a list. */
export const EACH = null

/** It starts with `args` or `result`. A negative index counts from the end. */
export type Path = ReadonlyArray<string | number | typeof EACH>

export interface Source {
  readonly tool: string
  readonly path: Path
}

export type Term =
  | { readonly kind: "constant"; readonly value?: string | number | boolean | null | undefined }
  /** Sources whose paths start alike are read from the same call and the same item. */
  | { readonly kind: "field"; readonly from: Source }
  /** All the values at a path, as one list. */
  | { readonly kind: "all"; readonly from: Source }
  /** An ISO date, moved by whole days. */
  | { readonly kind: "shifted"; readonly from: Source; readonly days: number; readonly keepsTime: boolean }
  | { readonly kind: "text" | "list"; readonly parts: readonly Term[] }
  /** A `Date`, from the parts of its ISO text. */
  | { readonly kind: "date"; readonly parts: readonly Term[] }
  | { readonly kind: "record"; readonly names: readonly string[]; readonly parts: readonly Term[] }

/** That a field has this value or that of another field, or that a list has this many items. */
export interface Test {
  readonly from: Source
  readonly is?: Data
  readonly equals?: Source
  readonly size?: number
}

export interface Rule {
  readonly tool: string
  readonly args: readonly Term[]
  /** Only once a call of this tool has ended. */
  readonly after?: string
  /** Only for the first items of a list. */
  readonly first?: number
  /** Only for the results or items of which this holds. */
  readonly where?: Test
  /** Only while the task has not called the tool itself. */
  readonly unlessCalled?: true
  /** Only once the task has asked for one item of the list: then for the next one, or for all the rest. */
  readonly pace?: "next" | "rest"
}

export interface Guess {
  readonly tool: string
  readonly args: readonly unknown[]
  readonly key: string
  /** The items that it was filled in from, by `placeOf`. */
  readonly items: Items
}

/** The guesses that a rule makes from one set of earlier calls, in the order of their list. */
export interface Batch {
  /** The place of the latest of those calls. */
  readonly at: number
  readonly from: readonly Seen[]
  readonly guesses: readonly Guess[]
}

/** How many more calls may be filled in. */
export interface Budget {
  left: number
}

type Items = ReadonlyMap<string, Data>

export const leavesOf = (terms: readonly Term[]): Term[] =>
  terms.flatMap((term) => ("parts" in term ? leavesOf(term.parts) : [term]))

/** The tools whose calls a rule waits for. */
export function toolsOf(rule: Rule): string[] {
  const tools = leavesOf(rule.args).flatMap((term) => ("from" in term ? [term.from.tool] : []))
  return [...new Set(rule.after === undefined ? tools : [...tools, rule.after])]
}

export const placeOf = ({ tool, path }: Source): string => `${tool}\n${path.join("\n")}`

/** The lists that a rule goes through, each after the one that holds it. */
export function listsOf(rule: Rule): Source[] {
  const lists = new Map<string, Source>()
  for (const term of leavesOf(rule.args))
    if (term.kind === "field" || term.kind === "shifted")
      for (const [index, step] of term.from.path.entries()) {
        const list = { tool: term.from.tool, path: term.from.path.slice(0, index + 1) }
        if (step === EACH) lists.set(placeOf(list), list)
      }
  return [...lists.values()]
}

function valuesAt(data: Data, path: Path): Data[] {
  let values = [data]
  for (const step of path)
    values = values.flatMap((value): readonly Data[] => {
      if (step === EACH) return isList(value) ? value : []
      if (typeof step === "number") return isList(value) ? [value.at(step)] : []
      return isRecord(value) && Object.hasOwn(value, step) ? [value[step]] : []
    })
  return values
}

/** The values of a source, within the item that was chosen of the last list in `path[0..end]`. */
export function within(items: Items, { tool, path }: Source, end = path.length): Data[] {
  const start = path.slice(0, end).lastIndexOf(EACH) + 1
  return valuesAt(items.get(placeOf({ tool, path: path.slice(0, start) })), path.slice(start))
}

export function holds({ from, is, equals, size }: Test, items: Items): boolean {
  const [value] = within(items, from)
  if (equals) return value !== undefined && value === within(items, equals)[0]
  return size === undefined ? value === is : isList(value) && value.length === size
}

export const ISO_DAY = /^\d{4}-\d\d-\d\d/

/** Days since 1970 of the date that a text starts with, or NaN. */
export const dayOf = (data: Data): number =>
  typeof data === "string" && ISO_DAY.test(data) ? Date.parse(data.slice(0, 10)) / DAY : Number.NaN

const MISSING = Symbol("missing")

function fill(term: Term, items: Items): unknown {
  if (term.kind === "constant") return term.value
  if (term.kind === "all") {
    const values = within(items, term.from, 0)
    return values.length > 0 && values.length < bounds.items ? values : MISSING
  }
  if ("from" in term) {
    const [value] = within(items, term.from)
    if (term.kind === "field") return value === undefined || typeof value === "object" ? MISSING : value
    const moved: string | null = new Date((dayOf(value) + term.days) * DAY).toJSON()
    return moved ? moved.slice(0, 10) + (term.keepsTime ? (value as string).slice(10) : "") : MISSING
  }
  const parts = term.parts.map((part) => fill(part, items))
  if (parts.includes(MISSING)) return MISSING
  if (term.kind === "record") return Object.fromEntries(term.names.map((name, index) => [name, parts[index]]))
  if (term.kind === "list") return parts
  return term.kind === "text" ? parts.join("") : new Date(parts.join(""))
}

function* choices(lists: readonly Source[], items: Items, budget: Budget): Generator<Items> {
  const [list, ...rest] = lists
  if (!list) return yield items
  for (const item of within(items, list, list.path.length - 1))
    if (budget.left-- > 0) yield* choices(rest, new Map(items).set(placeOf(list), item), budget)
}

function* combinations(calls: ReadonlyArray<readonly Seen[]>, budget: Budget): Generator<Seen[]> {
  const [first, ...rest] = calls
  if (!first) return yield []
  for (const others of combinations(rest, budget))
    for (const seen of first) if (budget.left-- > 0) yield [seen, ...others]
}

/** The calls that a rule expects. Given `latest`, only those that follow from that call. */
export function batchesOf(rule: Rule, history: History, budget: Budget, latest?: Seen): Batch[] {
  const calls = toolsOf(rule).map((tool) => (tool === latest?.tool ? [latest] : history.of(tool)))
  const lists = listsOf(rule)
  return Array.from(combinations(calls, budget), (from) => {
    const roots = new Map(from.map(({ tool, data }) => [placeOf({ tool, path: [] }), data]))
    const guesses = new Map<string, Guess>()
    for (const items of choices(lists, roots, budget)) {
      if (rule.where && !holds(rule.where, items)) continue
      const args = rule.args.map((term) => fill(term, items))
      const key = args.includes(MISSING) ? undefined : callKey(rule.tool, args)
      if (key !== undefined && !guesses.has(key)) guesses.set(key, { tool: rule.tool, args, key, items })
      if (guesses.size === rule.first) break
    }
    return { at: Math.max(0, ...from.map(({ at }) => at)), from, guesses: [...guesses.values()] }
  })
}

/** The guesses of a paced rule that are due when the task asks for the call `key`, if that is one of them. */
export function dueAfter(
  rule: Rule,
  batches: readonly Batch[],
  key: string,
  isAsked: (key: string) => boolean,
): Guess[] {
  const lists = batches.map(({ guesses }) => guesses)
  const all = (rule.pace === "next" ? lists : lists.filter((list) => list.some((guess) => guess.key === key))).flat()
  const index = all.findIndex((guess) => guess.key === key)
  const open = all.slice(rule.pace === "next" ? index + 1 : 0).filter((guess) => !isAsked(guess.key))
  return index < 0 ? [] : open.slice(0, rule.pace === "next" ? 1 : undefined)
}
