// A read or a pure call that no recording answers: from the session's memory, from the per-call cache, from an equal
// call that is under way, or live.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { StoreError } from "../../store/database.ts"
import type { RepriseError } from "../../values/errors.ts"
import type { Body, Call, Flight, Gate, Outcome, Step } from "../model.ts"
import { OUTAGE, orElseInOutage } from "../outage.ts"
import { checkReads } from "../tasks/freshness.ts"
import { onDuplicate } from "../tasks/session.ts"
import { atGate, join, lead } from "./flights.ts"
import { runLive } from "./live.ts"
import { publish, sharedKey } from "./publishing.ts"
import { searchEntries } from "./reworded.ts"
import { parseEntry } from "./rows.ts"
import type { Request } from "./semantic.ts"
import { adopt } from "./step.ts"
import { outdated, unusableFor } from "./validity.ts"

/** A valid result, the reason against the one that there is, or undefined if there is none. */
type Found = Effect.Effect<Outcome | string | undefined, StoreError>

const lookUp = (call: Call, key: string, lookup = call.frame.engine.store.lookup): Found =>
  Effect.map(orElseInOutage(call.frame.engine, lookup(key), OUTAGE), (entry) => {
    if (typeof entry !== "object") return entry
    const outcome = parseEntry(entry)
    if (!outcome) return "its stored result is damaged"
    return unusableFor(call, outcome, false) ?? outdated(outcome.reads, entry.marks) ?? outcome
  })

/** The call's own entry. */
function lookUpOwn(call: Call): Found {
  const { engine, task } = call.frame
  if (!task) return lookUp(call, call.key)
  return engine.store.lacks(call.key, task.startedAt)
    ? Effect.undefined
    : lookUp(call, call.key, engine.store.lookupInTask)
}

export const mayRecall = ({ frame: { session }, key }: Call): boolean =>
  session !== undefined && (session.isShared || session.memory.get(key)?.outcome !== undefined)

/** The session's earlier answer to this call. Other processes' writes count, so the store is asked every time. */
export const recall = Effect.fnUntraced(function* (call: Call) {
  const { session } = call.frame
  const known = session?.memory.get(call.key)?.outcome
  const reason = known && (unusableFor(call, known, true) ?? (yield* checkReads(call.frame, known.reads)))
  if (known && !reason) return known
  const key = sharedKey(call)
  const shared = key && (yield* lookUp(call, key))
  return typeof shared === "object" && shared.at > (session?.resetAt ?? 0) ? shared : reason
})

/** Keeps the most telling reason: the recording's, unless that is only "new". */
export function explain(step: Step, reason: string | undefined): void {
  if (reason && (step.reason === undefined || step.reason === "new")) step.reason = reason
}

/** Looks for the same request in other words before it runs the tool. */
const runReworded = Effect.fnUntraced(function* <A, E, R>(
  step: Step,
  body: Body<A, E, R>,
  request: Request,
  mayServe: boolean,
) {
  const { found, keep } = yield* searchEntries(step, request, (key) =>
    mayServe ? lookUp(step, key) : Effect.undefined,
  )
  const similar = found ? adopt(step, found.value, "semantic") : Option.none()
  if (found && Option.isSome(similar)) {
    step.match = found.match
    step.reason = `matched ${JSON.stringify(found.match.text)} at ${found.match.score.toFixed(3)}`
    return { value: similar.value, keep: Effect.void }
  }
  return { value: yield* runLive(step, body), keep }
})

const readAtGate = Effect.fnUntraced(function* <A, E, R>(
  step: Step,
  body: Body<A, E, R>,
  request: Request | undefined,
  gate: Gate,
  landedBefore: Flight | undefined,
): Effect.fn.Return<unknown, E | RepriseError, R> {
  const isRefresh = step.frame.mode === "refresh" && step.definition.kind === "read"
  // A refresh looks as well, for a recent stamp.
  const found = yield* lookUpOwn(step)
  // A refresh must keep out an earlier read that has yet to be stored, and a vector needs an entry to hang on.
  step.needsEntry = isRefresh || found !== undefined || request !== undefined
  if (typeof found !== "object" || isRefresh) yield* step.frame.engine.store.settle()
  if (!isRefresh) {
    if (typeof found !== "object") explain(step, found)
    const cached = typeof found === "object" ? adopt(step, found, "cache") : Option.none()
    if (Option.isSome(cached)) {
      if (step.frame.session?.isShared) yield* publish(step, step.outcome, false)
      return cached.value
    }

    for (let tried = landedBefore; gate.flight && gate.flight !== tried; ) {
      tried = gate.flight
      const shared = yield* join<E>(step, tried)
      if (shared === "run alone") break
      if (Option.isSome(shared)) return step.source === "dedup" ? yield* onDuplicate(step, shared.value) : shared.value
    }
  }
  if (!request) {
    const value = yield* lead(gate, step, runLive(step, body))
    if (!step.frame.task) yield* publish(step, step.outcome, true)
    return value
  }
  const { value, keep } = yield* lead(gate, step, runReworded(step, body, request, !isRefresh))
  yield* publish(step, step.outcome, step.source === "live")
  if (step.frame.task) step.frame.task.afterCommit.push(keep)
  else yield* keep
  return value
})

export const runRead = <A, E, R>(
  step: Step,
  body: Body<A, E, R>,
  request: Request | undefined,
): Effect.Effect<unknown, E | RepriseError, R> =>
  atGate(step, (gate, landedBefore) => readAtGate(step, body, request, gate, landedBefore))
