// A task inside a task or a tool. To the outer one it is a step whose body always runs, and which takes on the key
// spaces, versions and expiry of everything in it.
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import type { RepriseError } from "../../values/errors.ts"
import { beginStep, callIn, finishStep, withError } from "../call/step.ts"
import { Basis } from "../rules/basis.ts"
import { nestedScope } from "../rules/definition.ts"
import { endOf } from "../rules/expiry.ts"
import { verdictOn } from "../rules/results.ts"
import type { Frame } from "../state/frame.ts"
import type { Ending, Step } from "../state/step.ts"
import type { Task } from "../state/task.ts"

function endingAfter(step: Step, inner: Task, exit: Exit.Exit<unknown, unknown>, at: number): Ending {
  const { recording, trace, session, settings, miss } = inner
  const basis = new Basis(step.call)
  for (const row of (inner.isKept && recording?.topLevel) || []) basis.takeOn(row, row)
  for (const { tool, definition, ending } of trace.topLevel.seen) {
    const { kind, lineage, version } = definition
    if (ending) basis.takeOn({ tool, kind, lineage, version: ending.stored?.version ?? version }, ending.outcome)
  }
  if (trace.topLevel.hasUnfinished || trace.isOverfull || !session.isClosed)
    basis.taint("write", "the task inside it had not finished")

  const isHit = !miss && trace.liveSteps === 0
  const recordedAt = isHit && recording ? recording.recordedAt : inner.engine.clock.now()
  const own = basis.outcome(verdictOn(nestedScope, step.slot, exit), at, step.elapsedMs)
  const until = Math.min(endOf(own, undefined, settings.ttl), recordedAt + settings.ttl.ms)
  const outcome = { ...own, until, cacheUntil: Math.min(own.cacheUntil, until) }
  return isHit ? { source: "replay", outcome } : { source: "live", outcome, reason: miss ?? { _tag: "InnerLive" } }
}

/** Stamps mean nothing in another store, and a result must not be stored under another tenant. */
function endingElsewhere(step: Step, exit: Exit.Exit<unknown, unknown>, at: number): Ending {
  const basis = new Basis(step.call)
  basis.taint("write", "it entered another namespace, engine or mode")
  const verdict = Exit.isSuccess(exit)
    ? ({ text: undefined, status: "ok" } as const)
    : verdictOn(nestedScope, step.slot, exit)
  return { source: "live", outcome: basis.outcome(verdict, at, step.elapsedMs) }
}

/** `key` is undefined for a scope in another namespace or store, of which the outer recording may hold nothing. */
export function asStep<A, E, R>(
  around: Frame,
  key: string | undefined,
  enter: (step: Step) => { readonly frame: Frame; readonly work: Effect.Effect<A, E, R> },
): Effect.Effect<A, E | RepriseError, R> {
  const begun = Result.flatMap(callIn(around, nestedScope, key === undefined ? [] : [key]), (call) =>
    beginStep(around, call),
  )
  if (Result.isFailure(begun)) return Effect.fail(begun.failure)
  const step = begun.success
  const { frame, work } = enter(step)
  const { task, engine } = around
  const at = engine.clock.now()
  // A step that the recording lacks makes the outer run a live one, and leases are taken from the outside in.
  const isNew = task !== undefined && !task.recording?.bySlot.has(step.slot)
  return Effect.onExitPrimitive(isNew ? Effect.andThen(task.lease.hold(), work) : work, (exit): undefined => {
    const inner = key === undefined ? undefined : frame.task
    const ending = inner
      ? withError(around, step, endingAfter(step, inner, exit, at), exit)
      : endingElsewhere(step, exit, at)
    finishStep(around, step, ending)
  })
}
