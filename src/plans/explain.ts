// Finds the rules that could have made one call, the most likely first. Later runs decide between them.
import { shapeOf } from "../values/shape.ts"
import { type Data, type History, isFieldName, isList, isRecord, PARAMETERS, type Scalar } from "./history.ts"
import { dayOf, EACH, ISO_DAY, leavesOf, type Path, placeOf, type Rule, type Source, type Term } from "./rule.ts"

/** A place where a value was seen. */
interface Sighting {
  readonly at: number
  readonly value: Scalar
  readonly from: Source
  /** The same place with an index in place of `EACH`, where the item is the first or the last of its list. */
  readonly picked: Path
}

const KEPT = { sightings: 12, dates: 8, options: 12 }
/** The longest value that is looked for inside a text, counted in words and signs. */
const LONGEST_SPAN = 12
const FURTHEST_DAYS = 400

/** Where each value of a run was seen. */
export class Sightings {
  private readonly byText = new Map<string, Sighting[]>()
  private readonly byPlace = new Map<string, { at: number; from: Source; values: Scalar[] }>()
  /** The dates among the parameters, and those in a result that are not inside a list. */
  readonly dates: Sighting[] = []

  constructor(history: History) {
    for (const { tool, at, data } of history.all) {
      const addAll = (value: Data, path: Path, picked: Path): void => {
        if (isList(value))
          for (const [index, item] of value.entries()) {
            const isArgument = path.length === 1 && path[0] === "args"
            const pick = isArgument || index === 0 ? index : index === value.length - 1 ? -1 : EACH
            addAll(item, [...path, isArgument ? index : EACH], [...picked, pick])
          }
        else if (isRecord(value))
          for (const [name, item] of Object.entries(value)) addAll(item, [...path, name], [...picked, name])
        else if (value !== undefined && value !== null) this.add({ at, value, from: { tool, path }, picked })
      }
      addAll(data, [], [])
    }
  }

  private add(sighting: Sighting): void {
    const { at, value, from } = sighting
    const place = placeOf(from)
    const known = this.byText.get(String(value)) ?? []
    if (known.length < KEPT.sightings && !known.some((other) => placeOf(other.from) === place))
      this.byText.set(String(value), [...known, sighting])
    if (from.path.includes(EACH)) {
      const column = this.byPlace.get(`${at}\n${place}`) ?? { at, from, values: [] }
      this.byPlace.set(`${at}\n${place}`, column)
      column.values.push(value)
    } else if (this.dates.length < KEPT.dates && !Number.isNaN(dayOf(value)))
      if (from.tool === PARAMETERS || from.path[0] === "result") this.dates.push(sighting)
  }

  /** Where this value was seen. If it is a parameter, results that merely repeat it are left out. */
  of(text: string, before: number): Sighting[] {
    const all = (this.byText.get(text) ?? []).filter(({ at }) => at < before)
    const parameters = all.filter(({ at }) => at === 0)
    return parameters.length > 0 ? parameters : all
  }

  columns(list: readonly unknown[], before: number): Source[] {
    return this.of(String(list[0]), before).flatMap(({ at, from }) => {
      const values = this.byPlace.get(`${at}\n${placeOf(from)}`)?.values
      return values?.length === list.length && values.every((value, index) => value === list[index]) ? [from] : []
    })
  }
}

function costOfLeaf(term: Term): number {
  if (term.kind === "constant") return typeof term.value === "string" ? 2.5 + Math.min(term.value.length, 20) / 10 : 2
  if (!("from" in term)) return 0
  const { tool, path } = term.from
  const moved = term.kind === "shifted" ? 0.5 + Math.abs(term.days) / FURTHEST_DAYS : 0
  if (tool === PARAMETERS) return moved
  const isPicked = path.slice(path[0] === "args" ? 2 : 1).some((step) => typeof step === "number")
  return 2 * moved + path.length / 20 + (path[0] === "args" ? 0.5 : 0) + (isPicked ? 0.7 : 0)
}

/** How far-fetched an explanation is. A parameter is the likeliest source, then a result, then a constant. */
export function costOf(terms: readonly Term[]): number {
  const leaves = leavesOf(terms)
  const tools = new Set(leaves.map((term) => ("from" in term ? term.from.tool : PARAMETERS)))
  tools.delete(PARAMETERS)
  return leaves.reduce((sum, term) => sum + costOfLeaf(term), tools.size)
}

const likeliest = (options: ReadonlyArray<readonly Term[]>): Array<readonly Term[]> =>
  options
    .map((terms) => ({ terms, cost: costOf(terms) }))
    .sort((a, b) => a.cost - b.cost)
    .slice(0, KEPT.options)
    .map(({ terms }) => terms)

/** The likeliest ways to pick one option for each part. */
const combined = (parts: ReadonlyArray<readonly Term[]>): Array<readonly Term[]> =>
  parts.reduce<Array<readonly Term[]>>(
    (starts, options) => likeliest(starts.flatMap((start) => options.map((term) => [...start, term]))),
    [[]],
  )

const constant = (value: string | number | boolean | null | undefined): Term => ({ kind: "constant", value })

/** Joins neighbouring constants, so that one text has one form. */
const joined = (parts: readonly Term[]): Term[] =>
  parts.reduce<Term[]>((all, part) => {
    const last = all.at(-1)
    if (last?.kind !== "constant" || part.kind !== "constant") return [...all, part]
    return all.with(-1, constant(`${last.value}${part.value}`))
  }, [])

const MOST_VALUES = 64
const MOST_SPANS = 12

class Explainer {
  private readonly sightings: Sightings
  private readonly at: number
  private readonly shown: string
  private room = MOST_VALUES

  constructor(sightings: Sightings, at: number, shown: string) {
    this.sightings = sightings
    this.at = at
    this.shown = shown
  }

  /** No option at all means that the value has no place in a plan. */
  options(value: unknown): Term[] {
    if (this.room-- <= 0) return []
    if (value === undefined || value === null) return [constant(value)]
    if (typeof value !== "object") return this.scalar(value as Scalar)
    const shape = shapeOf(value)
    if (shape === "date") return this.scalar((value as Date).toJSON()).map((term) => ({ kind: "date", parts: [term] }))
    if (Array.isArray(value)) {
      const whole = this.sightings.columns(value, this.at).map((from): Term => ({ kind: "all", from }))
      if (whole.length > 0 && value.length > 1) return whole
      return [...whole, ...this.parts(value).map((parts): Term => ({ kind: "list", parts }))]
    }
    const names = shape === "record" ? Object.keys(value) : undefined
    if (!names?.every((name) => name.split(".").every(isFieldName))) return []
    return this.parts(Object.values(value)).map((parts) => ({ kind: "record", names, parts }))
  }

  parts(values: readonly unknown[]): Array<readonly Term[]> {
    return combined(values.map((value) => this.options(value)))
  }

  private scalar(value: Scalar): Term[] {
    const fields = this.fields(String(value), (seen) => seen === value)
    // A plan holds no more than the step's stored arguments show, so it never holds what is masked there.
    if (typeof value === "bigint" || !this.shows(value)) return fields
    if (typeof value !== "string") return [...fields, constant(value)]
    const dates = this.shifted(value, fields.length > 0)
    return [...fields, ...dates, ...(fields.length + dates.length > 0 ? [] : this.texts(value)), constant(value)]
  }

  private shows(value: Exclude<Scalar, bigint>): boolean {
    if (typeof value === "number" && !Number.isFinite(value)) return false
    const json = JSON.stringify(value)
    return ["[", ",", ":"].some((before) => ["]", ",", "}"].some((after) => this.shown.includes(before + json + after)))
  }

  private fields(text: string, fits: (value: Scalar) => boolean): Term[] {
    const sources = new Map<string, Source>()
    for (const { value, from, picked } of this.sightings.of(text, this.at))
      for (const path of fits(value) ? [from.path, picked] : [])
        sources.set(placeOf({ ...from, path }), { ...from, path })
    return Array.from(sources.values(), (from) => ({ kind: "field", from }))
  }

  private shifted(text: string, isSeen: boolean): Term[] {
    return this.sightings.dates.flatMap(({ at, value, from }): Term[] => {
      const days = dayOf(text) - dayOf(value)
      const keepsTime = text.length > 10
      if (at >= this.at || !(Math.abs(days) <= FURTHEST_DAYS) || value === text || (isSeen && at > 0)) return []
      return keepsTime && text.slice(10) !== String(value).slice(10) ? [] : [{ kind: "shifted", from, days, keepsTime }]
    })
  }

  /** The text as constants with known values between them, such as the id in a URL. */
  private texts(text: string): Term[] {
    const tokens = text.match(/\d{4}-\d\d-\d\d(?!\d)|[\p{L}\p{N}]+|[^]/gu) ?? []
    const parts: Term[][] = []
    let literal = ""
    for (let start = 0; start < tokens.length; ) {
      const span = parts.length < 2 * MOST_SPANS ? this.span(tokens, start) : undefined
      if (span) parts.push([constant(literal)], span.options)
      literal = span ? "" : literal + tokens[start]
      start += span?.length ?? 1
    }
    if (parts.length === 0) return []
    return combined([...parts, [constant(literal)]])
      .map((terms) => joined(terms).filter((term) => term.kind !== "constant" || term.value !== ""))
      .filter((terms) => terms.some((term) => term.kind !== "constant"))
      .map((terms) => ({ kind: "text", parts: terms }))
  }

  /** The longest known value that starts at this token. */
  private span(tokens: readonly string[], start: number): { length: number; options: Term[] } | undefined {
    for (let length = Math.min(LONGEST_SPAN, tokens.length - start); length > 0; length--) {
      const text = tokens.slice(start, start + length).join("")
      const fields = /[\p{L}\p{N}]/u.test(text) ? this.fields(text, (value) => typeof value !== "boolean") : []
      const dates = length === 1 && ISO_DAY.test(text) ? this.shifted(text, fields.length > 0) : []
      if (fields.length + dates.length > 0) return { length, options: [...fields, ...dates, constant(text)] }
    }
    return undefined
  }
}

export interface Explained {
  readonly tool: string
  readonly args: readonly unknown[]
  /** The arguments as the store shows them: JSON, with secrets masked. */
  readonly shown: string
}

/** Rules for a call, from what was seen before the place `at`. One that joins the wrong items may not make the call. */
export const explain = ({ tool, args, shown }: Explained, at: number, sightings: Sightings): Rule[] =>
  new Explainer(sightings, at, shown).parts(args).map((terms) => ({ tool, args: terms }))
