// Steps and per-call entries as stored rows. This is a stored format: add fields, and never change one's meaning.
import { performance } from "node:perf_hooks"
import { crc32 } from "node:zlib"
import * as Option from "effect/Option"
import type { StoredEntry, StoredTask } from "../store/store.ts"
import { line } from "../store/wire.ts"
import { shownForm } from "../values/codec.ts"
import { defaults } from "../values/limits.ts"
import { probesFor } from "../values/spaces.ts"
import type { Outcome, Recorded, Recording, Step } from "./model.ts"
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

/** The outcome's own fields, whatever else the object holds, and a checksum of its text. */
function metaOf(outcome: Outcome) {
  const { at, ms, reads, writes, versions, acts, until, cacheUntil, oldest, status, taint, print, isPrivate } = outcome
  const barred = outcome.barred ?? (isPrivate && "its result is kept out of the store")
  return {
    sum: crc32(storedText(outcome)),
    at,
    ms,
    reads,
    writes,
    versions,
    acts,
    until,
    cacheUntil,
    oldest,
    status,
    barred,
    taint,
    print,
    spend: outcome.spend,
  }
}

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
  return {
    ...(step.rank >= 0 && step.outcome ? step.outcome : unfinished),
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
    isTangled: step.isTangled || step.recorded?.isTangled || undefined,
    isDuplicate: (step.occurrence > 0 && (step.isDuplicate || step.recorded?.isDuplicate)) || undefined,
    entry: kind === "read" || kind === "pure" ? step.key : undefined,
    span: spanOf(step),
    args: shownArgs(step),
    position,
  }
}

/** [meta, args, value], as a recording and a resumable attempt both hold a step. */
export function stepFields(row: Recorded): string {
  const { slot, parent, tool, kind, lineage, version, source, reason, before, rank, isTangled, isDuplicate, entry } =
    row
  const place = {
    slot,
    parent,
    tool,
    kind,
    lineage,
    version,
    source,
    reason,
    before,
    rank,
    isTangled,
    isDuplicate,
    entry,
    span: row.span,
  }
  return line(JSON.stringify(Object.assign(place, metaOf(row))), row.args, storedText(row))
}

export function stepLine(row: Recorded): string {
  const text = storedText(row)
  return line(stepFields(row), text && shownForm(text), row.tool, row.kind, row.ms, probesFor(row.reads)?.json)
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

export function bySlot(steps: ReadonlyArray<Recorded | undefined>): Map<string, Recorded> {
  const map = new Map<string, Recorded>()
  for (const step of steps) if (step) map.set(step.slot, step)
  return map
}

export function parseRecording({ head, steps: rows }: StoredTask): Recording | undefined {
  if (!head) return undefined
  const steps = parseSteps(rows)
  const slots = bySlot(steps)
  const { id, recordedAt, expiresAt, version } = head
  return {
    id,
    recordedAt,
    expiresAt,
    version,
    isWhole: head.replayable && slots.size === head.stepCount,
    steps,
    bySlot: slots,
  }
}

export function entryLine(key: string, namespace: string, outcome: Outcome): string {
  const probes = probesFor(outcome.reads)
  const dropAt = Math.min(outcome.cacheUntil, outcome.at + defaults.retention)
  return line(
    key,
    namespace,
    JSON.stringify(metaOf(outcome)),
    outcome.text,
    probes?.json,
    probes?.stamp,
    outcome.at,
    dropAt,
  )
}

export const parseEntry = ({ meta, value }: StoredEntry): Outcome | undefined =>
  Option.getOrUndefined(parse(meta, value))

/** The `once` writes that these steps performed, as the JSON object that the store takes. */
export function ownActs(steps: ReadonlyArray<Recorded | undefined>): string | undefined {
  const acts = steps.flatMap((step) => step?.acts ?? []).flatMap(([, , act]) => (act ? [[act, 1]] : []))
  return acts.length > 0 ? JSON.stringify(Object.fromEntries(acts)) : undefined
}
