// Steps and per-call entries as stored rows: the result as text, and beside it a JSON `meta` with everything else.
import { crc32 } from "node:zlib"
import { isNumber, isObject, isString } from "effect/Predicate"
import type { NewEntry } from "../../store/cache.ts"
import type { NewStep, StoredStep } from "../../store/tasks.ts"
import { shownForm } from "../../values/codec.ts"
import { defaults } from "../../values/limits.ts"
import { parseOrUndefined } from "../../values/parse.ts"
import { probesFor } from "../../values/spaces.ts"
import type { Outcome, Recorded } from "./outcome.ts"

const isListOf = (list: unknown, isItem: (item: unknown) => boolean) => Array.isArray(list) && list.every(isItem)
const isRead = (read: unknown) => Array.isArray(read) && isString(read[0]) && isNumber(read[1])
const isNamed = (pair: unknown) => Array.isArray(pair) && isString(pair[0]) && isString(pair[1])

// These check the fields that decide whether a result is served. A `Schema` would take as long as parsing the meta does.
const isOutcome = (meta: Record<string, unknown>) =>
  (meta.status === "ok" || meta.status === "failed" || meta.status === "unfinished") &&
  isNumber(meta.at) &&
  isNumber(meta.until) &&
  isNumber(meta.cacheUntil) &&
  isNumber(meta.oldest) &&
  isListOf(meta.reads, isRead) &&
  (meta.versions === undefined || isListOf(meta.versions, isNamed)) &&
  (meta.origins === undefined || isListOf(meta.origins, isString)) &&
  (meta.acts === undefined || isListOf(meta.acts, isNamed))

const isStep = (meta: Record<string, unknown>) =>
  isOutcome(meta) && isString(meta.slot) && isString(meta.tool) && isString(meta.version) && isNumber(meta.rank)

type Writable<Row> = { -readonly [Field in keyof Row]: Row[Field] }

function decoder<Row extends Outcome>(isSound: (meta: Record<string, unknown>) => boolean) {
  /** Undefined for a row that is damaged in any way. A meta's `sum` is a checksum of its result. */
  return (meta: string, value: string): Writable<Row> | undefined => {
    const row = parseOrUndefined(meta)
    if (!isObject(row) || !isSound(row) || row.sum !== crc32(value)) return undefined
    row.text = value || undefined
    return row as Writable<Row>
  }
}

export const decodeEntry: (meta: string, value: string) => Outcome | undefined = decoder(isOutcome)
const decodeStep = decoder<Recorded>(isStep)

/** A damaged row leaves a gap. */
export const decodeSteps = (rows: readonly StoredStep[]): Array<Recorded | undefined> =>
  rows.map(({ meta, args, value }, position) => {
    const row = decodeStep(meta, value)
    if (!row) return undefined
    row.args = args
    row.position = position
    return row
  })

const storedText = ({ text, isPrivate }: Outcome): string => (isPrivate ? "" : (text ?? ""))

/** The other fields have columns of their own, or stay in this process. */
type Meta = Record<Exclude<keyof Recorded, "text" | "args" | "position" | "isPrivate"> | "sum", unknown>

// Field by field, since a spread takes several times as long on Node 20.
const metaOf = (row: Outcome & Partial<Recorded>): string =>
  JSON.stringify({
    sum: crc32(storedText(row)),
    barred: row.barred ?? (row.isPrivate && "its result is kept out of the store"),
    at: row.at,
    ms: row.ms,
    status: row.status,
    reads: row.reads,
    writes: row.writes,
    versions: row.versions,
    origins: row.origins,
    acts: row.acts,
    until: row.until,
    cacheUntil: row.cacheUntil,
    oldest: row.oldest,
    oldestWithoutTtl: row.oldestWithoutTtl,
    taint: row.taint,
    needsTtl: row.needsTtl,
    sawTransaction: row.sawTransaction,
    isScoped: row.isScoped,
    personal: row.personal,
    print: row.print,
    spend: row.spend,
    slot: row.slot,
    parent: row.parent,
    outer: row.outer,
    tool: row.tool,
    kind: row.kind,
    lineage: row.lineage,
    version: row.version,
    source: row.source,
    reason: row.reason,
    isAhead: row.isAhead,
    error: row.error,
    isKeyed: row.isKeyed,
    before: row.before,
    rank: row.rank,
    isRepeated: row.isRepeated,
    isDuplicate: row.isDuplicate,
    entry: row.entry,
    span: row.span,
  } satisfies Meta)

export const encodeAttemptStep = (row: Recorded): StoredStep => ({
  meta: metaOf(row),
  args: row.args,
  value: storedText(row),
})

export function encodeStep(row: Recorded): NewStep {
  const { args, tool, kind, ms, entry } = row
  const value = storedText(row)
  const shown = value ? shownForm(value) : undefined
  return { meta: metaOf(row), args, value, shown, tool, kind, ms, probes: probesFor(row.reads)?.json, entry }
}

export const encodeEntry = (key: string, namespace: string, outcome: Outcome): NewEntry => ({
  key,
  namespace,
  readAt: outcome.at,
  dropAt: Math.min(outcome.cacheUntil, outcome.at + defaults.retention),
  meta: metaOf(outcome),
  value: storedText(outcome),
  probes: probesFor(outcome.reads),
})

/** The `once` writes that these steps performed, as the keys of a JSON object. The store ignores their marks for this task. */
export function actsOf(steps: Iterable<Recorded | undefined>): string | undefined {
  const acts: Record<string, 1> = {}
  for (const step of steps) for (const [, , act] of step?.acts ?? []) if (act) acts[act] = 1
  return Object.keys(acts).length > 0 ? JSON.stringify(acts) : undefined
}
