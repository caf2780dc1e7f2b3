// Steps and per-call entries as stored rows: the result as text, and beside it a JSON `meta` with everything else.
import { crc32 } from "node:zlib"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { NewEntry } from "../../store/cache.ts"
import type { NewStep, StoredStep } from "../../store/tasks.ts"
import { shownForm } from "../../values/codec.ts"
import { defaults } from "../../values/limits.ts"
import { probesFor } from "../../values/spaces.ts"
import type { Outcome, Recorded } from "./outcome.ts"

const { String: Text, Number: Time, optionalKey } = Schema

/** The fields of a meta that decide whether its result is served. `sum` is a checksum of that result. */
const OutcomeMeta = Schema.Struct({
  sum: Schema.Number,
  status: Schema.Literals(["ok", "failed", "unfinished"]),
  at: Time,
  until: Time,
  cacheUntil: Time,
  oldest: Time,
  reads: Schema.Array(Schema.Tuple([Text, Schema.Number])),
  versions: optionalKey(Schema.Array(Schema.Tuple([Text, Text]))),
  origins: optionalKey(Schema.Array(Text)),
  acts: optionalKey(Schema.Array(Schema.Tuple([Text, Text, Schema.NullOr(Text)]))),
})
const StepMeta = Schema.Struct({ ...OutcomeMeta.fields, slot: Text, tool: Text, version: Text, rank: Schema.Number })

const parseJson = Option.liftThrowable(JSON.parse)

function decoder<Row extends Outcome>(isSound: (meta: unknown) => meta is { readonly sum: number }) {
  /** Undefined for a row that is damaged in any way. */
  return (meta: string, value: string): { -readonly [Field in keyof Row]: Row[Field] } | undefined => {
    const row: unknown = Option.getOrUndefined(parseJson(meta))
    if (!isSound(row) || row.sum !== crc32(value)) return undefined
    return Object.assign(row as unknown as Row, { text: value || undefined })
  }
}

export const decodeEntry: (meta: string, value: string) => Outcome | undefined = decoder(Schema.is(OutcomeMeta))
const decodeStep = decoder<Recorded>(Schema.is(StepMeta))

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

const metaOf = (row: Outcome & Partial<Recorded>): string =>
  JSON.stringify({
    ...row,
    sum: crc32(storedText(row)),
    barred: row.barred ?? (row.isPrivate && "its result is kept out of the store"),
    // These have columns of their own, or stay in this process.
    text: undefined,
    args: undefined,
    position: undefined,
    isPrivate: undefined,
  })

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

/** The `once` writes that these steps performed, as the keys of a JSON object. The store excuses their marks. */
export function actsOf(steps: Iterable<Recorded | undefined>): string | undefined {
  const acts: Record<string, 1> = {}
  for (const step of steps) for (const [, , act] of step?.acts ?? []) if (act) acts[act] = 1
  return Object.keys(acts).length > 0 ? JSON.stringify(acts) : undefined
}
