// Finding a read's earlier result apart from a recording: in its session's memory, or in the per-call cache.
import * as Effect from "effect/Effect"
import type { Op } from "../../store/database.ts"
import { probesFor, type Read } from "../../values/spaces.ts"
import { isPolled } from "../rules/expiry.ts"
import { type Call, mayReuse, mayShare, sessionKey } from "../rules/identity.ts"
import { judge, outdated } from "../rules/judge.ts"
import { isReusable, type Outcome } from "../rules/outcome.ts"
import { NEW, OUTAGE, type Reason } from "../rules/reason.ts"
import { decodeEntry, encodeEntry } from "../rules/rows.ts"
import { askerIn, type Frame } from "../state/frame.ts"
import { orElseInOutage } from "../state/outage.ts"
import type { Session } from "../state/session.ts"

/** A valid result, or why there is none. */
export type Earlier = Outcome | Reason

export const isOutcome = (earlier: Earlier): earlier is Outcome => !("_tag" in earlier)

/** Whether a write has outdated these reads, as of now. */
export function checkReads({ engine, namespace }: Frame, reads: readonly Read[]): Op<Reason | undefined> {
  if (reads.length === 0) return Effect.undefined
  const check = Effect.map(engine.store.check(namespace, probesFor(reads)), (marks) => outdated(reads, marks))
  return orElseInOutage(engine, check, OUTAGE)
}

export const lookUp = (frame: Frame, call: Call, key: string, from: "cache" | "session" = "cache"): Op<Earlier> =>
  Effect.map(orElseInOutage(frame.engine, frame.engine.store.lookup(key), null), (entry) => {
    if (!entry) return entry === null ? OUTAGE : NEW
    const stored = decodeEntry(entry.meta, entry.value)
    if (!stored) return { _tag: "Damaged" }
    return judge({ from, stored }, askerIn(frame), call.definition, entry.marks) ?? stored
  })

const fromMemory = Effect.fnUntraced(function* (frame: Frame, session: Session, call: Call) {
  const remembered = session.remembered(call)
  const stored = remembered && frame.engine.auditor?.doubts(call, remembered) ? undefined : remembered
  // Other processes' writes count, so the store is asked every time.
  const reason = stored
    ? (judge({ from: "session", stored }, askerIn(frame), call.definition, undefined) ??
      (yield* frame.engine.auditor?.recheck(frame, call, stored) ?? checkReads(frame, stored.reads)))
    : NEW
  if (!reason) return stored as Earlier
  if (!session.isNamed) return reason
  const kept = yield* lookUp(frame, call, sessionKey(session.id, call), "session")
  if (!isOutcome(kept) || kept.at <= session.resetAt) return reason
  return (yield* frame.engine.auditor?.recheck(frame, call, kept) ?? Effect.undefined) ?? kept
})

/** The session's earlier answer to this call. */
export function recall(frame: Frame, call: Call): Op<Earlier> {
  const { session, engine } = frame
  if (!session || (!session.isNamed && !session.remembered(call))) return Effect.succeed(NEW)
  return Effect.map(fromMemory(frame, session, call), (earlier): Earlier => {
    if (!isOutcome(earlier)) return earlier
    if (isPolled(call.definition, session.timesAnswered(call), engine.clock.now() - earlier.at))
      return { _tag: "Polled" }
    session.countAnswer(call)
    return earlier
  })
}

/**
 * Stores a result for later calls, whatever becomes of the task around it. It goes into the per-call cache if it `isNew`
 * and may be shared, and to the other processes of a session that has an id.
 */
export function publish({ engine, session }: Frame, call: Call, outcome: Outcome, isNew: boolean): Op<unknown> {
  if (!isReusable(outcome) || outcome.isPrivate || outcome.cacheUntil <= outcome.at || !mayReuse(call))
    return Effect.void
  const isShared = isNew && mayShare(call) && !(outcome.isScoped && call.isInScope)
  if (!isShared && !session?.isNamed) return Effect.void
  const keys = [...(isShared ? [call.key] : []), ...(session?.isNamed ? [sessionKey(session.id, call)] : [])]
  const stored = Effect.forEach(keys, (key) => engine.store.publish(encodeEntry(key, call.namespace, outcome)))
  return orElseInOutage(engine, stored, undefined)
}

/** A stamp as of now. An old one is safe too, but every write since would outdate the result that gets it. */
export const freshStamp = ({ engine, namespace }: Frame): Op<number> =>
  orElseInOutage(engine, engine.store.check(namespace, undefined), undefined).pipe(
    Effect.flatMap(engine.store.settle),
    Effect.map(engine.store.stamp),
  )
