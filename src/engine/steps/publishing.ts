// Making a result known to later calls: at once outside a task, and inside one when it commits.
import * as Effect from "effect/Effect"
import type { Publication } from "../../store/commits.ts"
import type { StoreError } from "../../store/database.ts"
import { digest } from "../../values/keys.ts"
import { isCacheable } from "../definition.ts"
import type { Call, Outcome, Step } from "../model.ts"
import { orElseInOutage } from "../outage.ts"
import { blankEntryLine, entryLine } from "./rows.ts"
import { isShareable, mayReuse } from "./validity.ts"

/** Where a session that has an id keeps a result for its other processes. */
export const sharedKey = ({ frame: { session }, key }: Call): string | undefined =>
  session?.isShared ? digest(JSON.stringify([session.id, key])) : undefined

const mayPublish = (call: Call, outcome: Outcome | undefined): outcome is Outcome =>
  outcome !== undefined &&
  isShareable(outcome) &&
  !outcome.isPrivate &&
  outcome.cacheUntil > outcome.at &&
  mayReuse(call)

/** `isNew`: it is not in the per-call cache yet. */
function addEntries(to: Publication, call: Call, outcome: Outcome, isNew: boolean): void {
  for (const key of [isNew ? call.key : undefined, sharedKey(call)]) {
    if (!key) continue
    to.entries.push(entryLine(key, call.frame.namespace, outcome))
    to.keys.push(key)
  }
}

export function publish(call: Call, outcome: Outcome | undefined, isNew: boolean): Effect.Effect<unknown, StoreError> {
  const { engine, task } = call.frame
  const publication: Publication = { entries: [], keys: [] }
  if (!task && mayPublish(call, outcome)) addEntries(publication, call, outcome, isNew)
  return publication.keys.length === 0
    ? Effect.void
    : orElseInOutage(engine, engine.store.commit(undefined, publication), false)
}

/** Adds what a task's step has to publish. True if its row in the recording, if it `hasRow`, is to serve as its entry. */
export function publishStep(to: Publication, step: Step, hasRow: boolean): boolean {
  const { source, definition, outcome, key, frame } = step
  if (!isCacheable(definition.kind) || (source !== "live" && source !== "cache") || !mayPublish(step, outcome))
    return false
  const isNew = source === "live"
  addEntries(to, step, outcome, isNew && !hasRow)
  if (!isNew || !hasRow) return false
  if (step.needsEntry) to.entries.push(blankEntryLine(key, frame.namespace, outcome))
  to.keys.push(key)
  return true
}
