// How long a result lasts.
import { defaults, FOREVER, SECOND } from "../../values/limits.ts"
import type { Definition } from "./definition.ts"
import type { Outcome } from "./outcome.ts"

export interface TaskTtl {
  readonly ms: number
  /** The task was given a `ttl`. That also limits a shared read with a longer `ttl` of its own, which the default does not. */
  readonly isGiven: boolean
}

/** How long a result of this tool lasts in the per-call cache. */
export const cacheTtl = ({ ttl, kind }: Definition): number => ttl ?? (kind === "read" ? defaults.cacheTtl : FOREVER)

/** When a result expires. `ownTtl` is its tool's as of today, which may be shorter than the one that it was stored with. */
export function endOf(outcome: Outcome, ownTtl: number | undefined, taskTtl: TaskTtl | undefined): number {
  const { until, at, oldest, oldestWithoutTtl = oldest } = outcome
  const ofTask = taskTtl ? (taskTtl.isGiven ? oldest : oldestWithoutTtl) + taskTtl.ms : FOREVER
  return Math.min(until, at + (ownTtl ?? FOREVER), ofTask)
}

const POLLING = { answers: 3, afterMs: SECOND }

/** A read that is asked again and again is waiting for a change that Reprise will not be told of. */
export const isPolled = (
  { kind, ttl }: Pick<Definition, "kind" | "ttl">,
  timesAnswered: number,
  ageMs: number,
): boolean => kind === "read" && ttl === undefined && timesAnswered >= POLLING.answers && ageMs >= POLLING.afterMs
