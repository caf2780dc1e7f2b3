// Whether a stored result may be served. Each function gives the reason against it, in the words of the trace.
import type { Marks } from "../../store/wire.ts"
import { defaults, FOREVER } from "../../values/limits.ts"
import { type Read, tagsOf } from "../../values/spaces.ts"
import type { Definition } from "../definition.ts"
import type { Call, Engine, Outcome } from "../model.ts"
import { toolOf } from "../registry.ts"

export const ALWAYS_LIVE = "it always runs live"

export const isExcluded = ({ frame, definition }: Call): boolean =>
  frame.session !== undefined && frame.session.exclude.includes(definition.name)

export const mayReuse = (call: Call): boolean =>
  call.definition.ttl !== 0 && call.frame.mode !== "off" && !isExcluded(call)

/** How long a result of its own lasts in the per-call cache. */
export const cacheTtl = ({ ttl, kind }: Definition): number => ttl ?? (kind === "read" ? defaults.cacheTtl : FOREVER)

/** `ttl` is today's, which may be shorter than the one that the result was stored with. */
export function unusable(
  engine: Engine,
  outcome: Outcome,
  ttl: number | undefined,
  taskTtl: number | undefined,
): string | undefined {
  if (outcome.barred) return outcome.barred
  if (ttl === 0 || outcome.until === outcome.at) return ALWAYS_LIVE
  const changed = outcome.versions?.find(([lineage, version]) => !engine.registry.isCurrent(lineage, version))
  if (changed) return `new version of ${toolOf(changed[0])}`
  const end = Math.min(outcome.until, outcome.at + (ttl ?? FOREVER), outcome.oldest + (taskTtl ?? FOREVER))
  return engine.store.now() >= end ? "expired" : undefined
}

/** For a result from outside the recording. A task keeps its own earlier reads for as long as it keeps the recording. */
export function unusableFor({ frame, definition }: Call, outcome: Outcome, isOwn: boolean): string | undefined {
  if (isOwn && frame.task) return unusable(frame.engine, outcome, definition.ttl, frame.task.ttl)
  if (!outcome.barred && frame.engine.store.now() >= outcome.cacheUntil) return "expired"
  return unusable(frame.engine, outcome, cacheTtl(definition), frame.task?.ttl)
}

export function outdated(reads: readonly Read[], marks: Marks): string | undefined {
  if (!marks) return undefined
  for (const [space, stamp] of reads)
    for (const tag of tagsOf(space)) {
      const mark = marks.get(tag)
      if (mark && mark.seq > stamp) return `outdated by ${mark.source} (${mark.spaces.join(", ") || space})`
    }
  return undefined
}

/** A result that holds a write is only ever replayed by its own task. */
export const isShareable = (outcome: Outcome): outcome is Outcome & { text: string } =>
  outcome.text !== undefined && !outcome.barred && !outcome.acts
