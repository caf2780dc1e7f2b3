// Steps and per-call entries as stored rows. This is a stored format: add fields, and never change one's meaning.
import { performance } from "node:perf_hooks"
import { crc32 } from "node:zlib"
import * as Option from "effect/Option"
import type { StoredTask } from "../../store/openings.ts"
import type { StoredEntry } from "../../store/store.ts"
import { jsonSet, line } from "../../store/wire.ts"
import { shownForm } from "../../values/codec.ts"
import { defaults } from "../../values/limits.ts"
import { probesFor } from "../../values/spaces.ts"
import { isCacheable } from "../definition.ts"
import { type Outcome, type Recorded, Recording, type Step } from "../model.ts"
import { shownArgs } from "./step.ts"

const unfinished: Outcome = {
  text: undefined,
  at: 0,
  ms: 0,
  reads: [],
  until: 0,
  cacheUntil: 0,
  oldest: 0,
  status: "unfinished",
  barred: "it had not finished",
}

/** What is stored beside a result: a checksum of it, its outcome and, for a step, its place. */
const metaOf = (row: Outcome & Partial<Recorded>): string =>
  JSON.stringify({
    sum: crc32(storedText(row)),
    at: row.at,
    ms: row.ms,
    reads: row.reads,
    until: row.until,
    cacheUntil: row.cacheUntil,
    oldest: row.oldest,
    status: row.status,
    slot: row.slot,
    tool: row.tool,
    kind: row.kind,
    version: row.version,
    source: row.source,
    reason: row.reason,
    before: row.before,
    rank: row.rank,
    span: row.span,
    // Only a nested step is ever stored again from its row.
    entry: row.parent === undefined && row.outer === undefined ? undefined : row.entry,
    parent: row.parent,
    outer: row.outer,
    lineage: row.lineage,
    branch: row.branch,
    retriedAs: row.retriedAs,
    isTangled: row.isTangled,
    isDuplicate: row.isDuplicate,
    writes: row.writes,
    versions: row.versions,
    acts: row.acts,
    barred: row.barred ?? (row.isPrivate && "its result is kept out of the store"),
    taint: row.taint,
    print: row.print,
    spend: row.spend,
  })

const storedText = ({ text, isPrivate }: Outcome): string => (isPrivate ? "" : (text ?? ""))

/** None for a row that is damaged in any way. */
const parse = Option.liftThrowable((meta: string, value: string) => {
  const row = JSON.parse(meta) as { -readonly [K in keyof Recorded]: Recorded[K] } & { sum: number }
  if (row.sum !== crc32(value) || !Array.isArray(row.reads) || typeof row.until !== "number") throw new Error("damaged")
  row.text = value || undefined
  return row
})

const hundredths = (ms: number) => Math.round(ms * 100) / 100

const spanOf = ({ frame, startedAt, finishedAt }: Step): Recorded["span"] => [
  hundredths(startedAt - (frame.task?.startedAt ?? startedAt)),
  hundredths((finishedAt || performance.now()) - startedAt),
]

export function toRecorded(step: Step, position: number, parent: number | undefined): Recorded {
  const { name, kind, lineage, version } = step.definition
  const outcome = step.rank >= 0 && step.isFinished && step.outcome ? step.outcome : unfinished
  return {
    text: outcome.text,
    at: outcome.at,
    ms: outcome.ms,
    reads: outcome.reads,
    writes: outcome.writes,
    versions: outcome.versions,
    acts: outcome.acts,
    until: outcome.until,
    cacheUntil: outcome.cacheUntil,
    oldest: outcome.oldest,
    status: outcome.status,
    barred: outcome.barred,
    taint: outcome.taint,
    isPrivate: outcome.isPrivate,
    print: outcome.print,
    spend: outcome.spend,
    slot: step.slot,
    parent,
    tool: name,
    kind,
    lineage: lineage === name ? undefined : lineage,
    version: step.recorded?.version ?? version,
    source: step.source,
    reason: step.reason,
    before: step.before,
    rank: step.rank,
    branch: step.branch ?? step.recorded?.branch,
    retriedAs: step.retriedAs,
    isTangled: step.isTangled || step.recorded?.isTangled || undefined,
    isDuplicate: (step.occurrence > 0 && (step.isDuplicate || step.recorded?.isDuplicate)) || undefined,
    entry: isCacheable(kind) ? step.key : undefined,
    span: spanOf(step),
    args: shownArgs(step),
    position,
  }
}

/** [meta, args, value], as a resumable attempt holds a step and as the store answers with one. */
export const stepFields = (row: Recorded): string => line(metaOf(row), row.args, storedText(row))

/** What the per-call cache knows of a result: its namespace, its stamp, when it was read and when it may be dropped. */
function listingOf(namespace: string, { reads, at, cacheUntil }: Outcome): string {
  const stamp = reads.length > 0 ? reads.reduce((oldest, [, stamp]) => Math.min(oldest, stamp), Infinity) : ""
  return line(namespace, stamp, at, Math.min(cacheUntil, at + defaults.retention))
}

/**
 * A step as a commit takes it. With a namespace, it is published there. The result goes apart, so that the store
 * searches it for separators only once.
 */
export function stepLine(row: Recorded, namespace: string | undefined): [row: string, result: string] {
  const { position, args, tool, kind, ms, reads, entry } = row
  const text = storedText(row)
  const listing = namespace && listingOf(namespace, row)
  return [
    line(position, metaOf(row), args, text && shownForm(text), tool, kind, ms, probesFor(reads)?.json, entry, listing),
    text,
  ]
}

export function parseSteps(rows: readonly string[][]): Array<Recorded | undefined> {
  return rows.map(([meta = "", args = "[]", value = ""], position) => {
    const row = Option.getOrUndefined(parse(meta, value))
    if (row) {
      row.args = args
      row.position = position
    }
    return row
  })
}

export const parseRecording = ({ tag, steps }: StoredTask): Recording | undefined =>
  tag ? new Recording(tag, parseSteps(steps)) : undefined

export const entryLine = (key: string, namespace: string, outcome: Outcome): string =>
  line(key, listingOf(namespace, outcome), metaOf(outcome), outcome.text, probesFor(outcome.reads)?.json)

/** Takes the place of an earlier entry, which would hide the step that is published with this outcome. */
export const blankEntryLine = (key: string, namespace: string, outcome: Outcome): string =>
  line(key, listingOf(namespace, outcome))

export const parseEntry = ({ meta, value }: StoredEntry): Outcome | undefined =>
  Option.getOrUndefined(parse(meta, value))

/** The `once` writes that these steps performed, as the JSON object that the store takes. */
export function ownActs(steps: ReadonlyArray<Recorded | undefined>): string | undefined {
  return jsonSet(steps.flatMap((step) => step?.acts ?? []).flatMap(([, , act]) => act || []))
}
