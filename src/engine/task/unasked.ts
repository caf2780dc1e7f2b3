// Reads that a client runs without asking first. A read without a partition can only be answered by its own task: by the
// recording, by a failed attempt, or by an equal call of this run. Where none of those has it, the engine would only
// stamp it and let it run. So the client is given a stamp in advance, and tells the engine of the read afterwards.
import { defaults } from "../../values/limits.ts"
import { callIdOf } from "../rules/identity.ts"
import { againstRecording } from "../rules/judge.ts"
import type { Reason } from "../rules/reason.ts"
import type { Engine } from "../state/engine.ts"
import type { EarlyStart, Step } from "../state/step.ts"
import type { Task } from "../state/task.ts"

/** Undefined if the client must ask before every call. `except` are the ids of the calls that the recording may answer. */
export function unaskedReads(task: Task): { readonly reason: Reason; readonly except: string[] } | undefined {
  const { lease, attempt, session, recording, miss } = task
  const hasOwnRules = session.maxRepeats !== undefined || session.exclude.length > 0
  if (!miss || lease.state !== "held" || attempt.handed || hasOwnRules) return undefined
  const isNew: Reason = { _tag: "New", isScoped: true }
  if (!recording) return { reason: miss._tag === "New" ? isNew : miss, except: [] }
  const refusal = againstRecording(recording, task.asker())
  return refusal ? { reason: refusal, except: [] } : { reason: isNew, except: recording.topLevel.map(callIdOf) }
}

/** The stamp that a read would get now. It lasts for as long as the engine would use it for a read of its own. */
export const stampForClient = ({ store, clock }: Engine): EarlyStart & { readonly validForMs: number } => ({
  stamp: store.stamp(),
  at: clock.now(),
  validForMs: Math.max(0, defaults.recheck - store.stampAgeMs()),
})

/** Call it before any stage sees the step. A stamp or a time from the future would hide writes, so neither is believed. */
export function startedOnClient({ store, clock }: Engine, step: Step, { stamp, at }: EarlyStart): void {
  const now = clock.now()
  const start = { stamp: Math.min(stamp, store.stamp()), at: Math.min(Math.floor(at), now) }
  step.markStartedEarly(start, Math.max(0, now - at))
}
