// Whether a stored result may be served. The engine, `lookup`, `why` and the inspector all ask here.
import type { Marks } from "../../store/marks.ts"
import { defaults, FOREVER } from "../../values/limits.ts"
import { isDefinition, type Read, tagsOf } from "../../values/spaces.ts"
import type { Definition } from "./definition.ts"
import { cacheTtl, endOf, type TaskTtl } from "./expiry.ts"
import type { Mode } from "./options.ts"
import type { Outcome, Recorded } from "./outcome.ts"
import { ALWAYS_LIVE, IN_TRANSACTION, NEW, type Reason } from "./reason.ts"
import type { Recording } from "./recording.ts"

/** The tools as they are defined today. */
export interface Tools {
  find(name: string): Definition | undefined
  isCurrent(lineage: string, version: string): boolean
}

/** Why the asker may see other data than everyone else: it is in a transaction, or one of its tracked connections differs. */
export type Apartness = { readonly isInTransaction: true } | { readonly connection: string }

/** The run that asks. */
export interface Asker {
  readonly now: number
  readonly tools: Tools
  readonly mode: Mode
  readonly exclude: readonly string[]
  readonly isInScope: boolean
  readonly apartness: Apartness | undefined
  /** Only inside a task. `version` is the digests of the task's and the engine's version, with a comma between them. */
  readonly task: { readonly ttl: TaskTtl; readonly version: string } | undefined
}

/** A stored result, and where it was found. */
export type Candidate =
  | { readonly from: "recording"; readonly stored: Recorded; readonly recording: Recording }
  | { readonly from: "attempt"; readonly stored: Recorded }
  | { readonly from: "session" | "cache"; readonly stored: Outcome }

export const toolOf = (lineage: string): string => lineage.split("\n", 1)[0] ?? lineage

/**
 * The reason against serving a stored result, or undefined if there is none. `called` is the tool that is being called,
 * and is left out when a recording is judged ahead of its calls. `marks` are the writes that are known so far.
 */
export function judge(
  candidate: Candidate,
  asker: Asker,
  called: Definition | undefined,
  marks: Marks,
): Reason | undefined {
  const { stored } = candidate
  const apart =
    asker.mode === "offline"
      ? undefined
      : againstApartness(stored, "kind" in stored ? stored.kind : called?.kind, asker)
  if (apart) return apart
  switch (candidate.from) {
    case "attempt":
      return againstResuming(candidate.stored, asker, called)
    case "recording": {
      const { recording, stored: row } = candidate
      const tool = called ?? (row.kind === "step" || row.kind === "task" ? undefined : asker.tools.find(row.tool))
      const changed = againstRecording(recording, asker) ?? changeOfTool(row, asker, tool, called !== undefined)
      // Offline, whatever was recorded is replayed, however old it is.
      if (changed || asker.mode === "offline") return changed ?? (row.text === undefined ? barred(row) : undefined)
      if (row.isRepeated) return { _tag: "RepeatedName" }
      if (row.kind !== "write" && asker.exclude.includes(row.tool)) return ALWAYS_LIVE
      const taskTtl = {
        ms: Math.min(asker.task?.ttl.ms ?? FOREVER, recording.ttl),
        isGiven: asker.task?.ttl.isGiven === true,
      }
      return againstOutcome(stored, asker, endOf(stored, tool?.ttl, taskTtl), marks)
    }
    default: {
      if (candidate.from === "cache" && stored.isScoped && asker.isInScope) return NEW
      const end = endOf(stored, called?.ttl, asker.task?.ttl)
      // A task keeps its own earlier reads for as long as it would keep their recording.
      if (candidate.from === "session" && asker.task) return againstOutcome(stored, asker, end, marks)
      const cacheEnd = Math.min(stored.cacheUntil, stored.at + (called ? cacheTtl(called) : defaults.cacheTtl))
      return againstOutcome(stored, asker, Math.min(end, cacheEnd), marks)
    }
  }
}

/** A transaction sees its own writes and its own snapshot, so no read passes into it or out of it. */
function againstApartness(stored: Outcome, kind: unknown, { apartness }: Asker): Reason | undefined {
  if (stored.sawTransaction) return barred(stored)
  if (!apartness) return undefined
  if ("isInTransaction" in apartness) return kind === "read" || stored.reads.length > 0 ? IN_TRANSACTION : undefined
  return stored.reads.some(([space]) => isDefinition(space)) ? { _tag: "Barred", why: apartness.connection } : undefined
}

/** Why nothing of a recording may be replayed, if so. */
export function againstRecording(recording: Recording, { task, mode, now }: Asker): Reason | undefined {
  const version = task?.version ?? recording.version
  // An engine's version is usually a deploy id, and so offline only the task's own counts.
  if (mode === "offline")
    return recording.version.split(",")[0] === version.split(",")[0]
      ? undefined
      : { _tag: "NewVersion", of: "the task" }
  if (recording.version !== version) return { _tag: "NewVersion", of: "the task or the engine" }
  const at = recording.recordedAt + Math.min(recording.ttl, task?.ttl.ms ?? FOREVER)
  return now >= at ? { _tag: "Expired", at } : undefined
}

const isGiven = (version: string): boolean => version[0] === "v"

function changeOfTool(
  row: Recorded,
  asker: Asker,
  tool: Definition | undefined,
  isCalled: boolean,
): Reason | undefined {
  if (!tool) return undefined
  const isOffline = asker.mode === "offline"
  const isCurrent = isCalled
    ? tool.version === row.version
    : asker.tools.isCurrent(row.lineage ?? row.tool, row.version)
  if (tool.kind !== "write" && !isCurrent && (!isOffline || isGiven(tool.version) || isGiven(row.version)))
    return { _tag: "NewVersion", of: row.tool }
  if (isOffline) return undefined
  // A tool that has become a write, or one that runs every time, must not be skipped because of how it was recorded.
  if ((tool.kind === "write") !== (row.kind === "write")) return { _tag: "NewKind", tool: row.tool }
  return tool.kind === "write" && (!tool.once || tool.once === "session") ? { _tag: "RunsEveryTime" } : undefined
}

const barred = (stored: Outcome): Reason => ({ _tag: "Barred", why: stored.barred ?? "it has no stored result" })

function expiry(stored: Outcome, now: number, end: number): Reason | undefined {
  if (end === stored.at) return ALWAYS_LIVE
  return now >= end ? { _tag: "Expired", at: end } : undefined
}

function againstOutcome(stored: Outcome, { tools, now }: Asker, end: number, marks: Marks): Reason | undefined {
  if (stored.barred) return barred(stored)
  const changed = stored.versions?.find(([lineage, version]) => !tools.isCurrent(lineage, version))
  if (changed) return { _tag: "NewVersion", of: toolOf(changed[0]) }
  return expiry(stored, now, end) ?? outdated(stored.reads, marks)
}

/**
 * A retry is shown what the failed attempt saw before its write, whatever has been written or deployed since. Otherwise
 * it would compute other arguments for that write. Only the step's own `ttl` still holds.
 */
function againstResuming(row: Recorded, { now, exclude }: Asker, called: Definition | undefined): Reason | undefined {
  if (row.kind === "write" || row.kind === "task" || called?.kind === "write" || row.taint === "write")
    return { _tag: "RunsEveryTime" }
  if (row.status !== "ok" || row.text === undefined || (row.barred && row.personal)) return barred(row)
  if (row.isRepeated) return { _tag: "RepeatedName" }
  return exclude.includes(row.tool) ? ALWAYS_LIVE : expiry(row, now, endOf(row, called?.ttl, undefined))
}

/** A mark above a read's stamp outdates it. */
export function outdated(reads: readonly Read[], marks: Marks): Reason | undefined {
  if (!marks) return undefined
  for (const [space, stamp] of reads)
    for (const tag of tagsOf(space)) {
      const mark = marks.get(tag)
      if (!mark || mark.seq <= stamp) continue
      const spaces = isDefinition(space) && tag !== "=" ? [] : mark.spaces.length > 0 ? mark.spaces : [space]
      return { _tag: "Outdated", source: mark.source, spaces, at: mark.at }
    }
  return undefined
}
