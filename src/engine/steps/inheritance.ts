// What an outer step takes on from the steps inside it, whether they ran or were hits.
import { FOREVER } from "../../values/limits.ts"
import { answersForCaller, type Definition, isCacheable, personalReason } from "../definition.ts"
import { stepAround } from "../frame.ts"
import type { Call, Inheritance, Outcome, Step } from "../model.ts"
import { passUp } from "../usage.ts"

export const inheritanceOf = (step: Step): Inheritance =>
  (step.inherited ??= {
    reads: new Map(),
    writes: new Set(),
    versions: new Map(),
    acts: [],
    until: FOREVER,
    cacheUntil: FOREVER,
    oldest: FOREVER,
  })

export function addRead(to: Inheritance, space: string, stamp: number): void {
  to.reads.set(space, Math.min(stamp, to.reads.get(space) ?? stamp))
}

export function taint(step: Step, kind: NonNullable<Outcome["taint"]>, reason: string): void {
  const to = inheritanceOf(step)
  if (to.taint === "write") return
  to.taint = kind
  to.barred = reason
}

/** An outer tool's key cannot take on a partition, so unless its own covers the caller it would hand one user's result to the next. */
export function barUnpartitioned({
  frame,
  definition,
  partition,
}: Pick<Call, "frame" | "definition" | "partition">): void {
  const reason = personalReason(definition)
  for (
    let outer = stepAround(frame);
    outer && !answersForCaller(outer.definition, partition);
    outer = stepAround(outer.frame)
  ) {
    const { name, kind, ttl } = outer.definition
    if (!isCacheable(kind) || ttl === 0) continue
    inheritanceOf(outer).barred ??= reason
    if (outer.frame.task) outer.frame.task.rerun ??= name
    frame.engine.warn(`personal ${name}`, `"${name}" is not reused: ${reason}.`)
  }
}

export function inherit(
  outer: Step,
  { name, kind, lineage, version }: Pick<Definition, "name" | "kind" | "lineage" | "version">,
  outcome: Outcome,
): void {
  if (outer.isFinished) return
  const to = inheritanceOf(outer)
  for (const [space, stamp] of outcome.reads) addRead(to, space, stamp)
  for (const space of outcome.writes ?? []) to.writes.add(space)
  for (const [lineage, version] of outcome.versions ?? []) to.versions.set(lineage, version)
  for (const act of outcome.acts ?? []) to.acts.push(act)
  if (isCacheable(kind)) to.versions.set(lineage, version)
  to.until = Math.min(to.until, outcome.until)
  to.cacheUntil = Math.min(to.cacheUntil, outcome.cacheUntil)
  to.oldest = Math.min(to.oldest, outcome.oldest)
  if (outcome.spend) passUp(outer, outcome.spend)
  if (outcome.taint)
    taint(outer, outcome.taint, outcome.taint === "write" ? `it holds the write ${name}` : `${name} failed inside it`)
}
