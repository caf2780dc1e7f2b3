// A task inside a task or a tool. To the outer one it is a step whose body always runs, and which takes on the key
// spaces, versions and expiry of everything in it.
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { RepriseError } from "../../values/errors.ts"
import { nestedScope } from "../definition.ts"
import type { Frame, Step, Task } from "../model.ts"
import { barUnpartitioned, inherit, inheritanceOf, taint } from "../steps/inheritance.ts"
import { outcomeOf } from "../steps/outcome.ts"
import { beginStep, finishStep, identify, shownArgs } from "../steps/step.ts"
import { hold } from "./opening.ts"
import { topLevel } from "./verdict.ts"

function takeOn(step: Step, inner: Task): void {
  const { recording, level } = inner
  const kept = inner.isKept && recording ? topLevel(recording) : []
  for (const row of kept) {
    inherit(step, { ...row, name: row.tool, lineage: row.lineage ?? row.tool }, row)
    const definition = inner.engine.registry.find(row.tool)
    if (definition?.followsCaller) barUnpartitioned({ frame: step.frame, definition, partition: "" })
  }
  for (const { definition, outcome } of level.finished) if (outcome) inherit(step, definition, outcome)
  if (level.unfinished > 0 || inner.isOverfull || !inner.session.closed)
    taint(step, "write", "the task inside it had not finished")

  const isHit = !inner.miss && inner.epoch === 0
  const inherited = inheritanceOf(step)
  const recordedAt = isHit && recording ? recording.recordedAt : inner.engine.store.now()
  inherited.until = Math.min(inherited.until, Math.min(inherited.oldest, recordedAt) + inner.ttl)
  if (isHit) step.source = "replay"
  else step.reason = inner.miss ?? "a step inside it ran"
}

export function asStep<A, E, R>(
  around: Frame,
  inner: Frame,
  key: string,
  scope: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | RepriseError, R> {
  const isAtHome = inner.engine === around.engine && inner.namespace === around.namespace
  const step = beginStep(identify(around, nestedScope, isAtHome ? [key] : []))
  const { task } = around
  shownArgs(step)
  const at = around.engine.store.now()
  // Leases are taken from the outside in.
  const isNew = task !== undefined && !task.recording?.bySlot.has(step.slot)
  return Effect.onExit(isNew ? Effect.andThen(hold(task), scope) : scope, (exit) => {
    const isComparable = isAtHome && inner.task !== undefined
    // Stamps mean nothing in another store, and a result must not be stored under another tenant.
    if (isComparable) takeOn(step, inner.task)
    else taint(step, "write", "it entered another namespace, engine or mode")
    const outcome = outcomeOf(
      step,
      isComparable || Exit.isFailure(exit) ? exit : Exit.void,
      at,
      performance.now() - step.startedAt,
    )
    step.outcome = isComparable ? outcome : { ...outcome, text: undefined }
    finishStep(step)
    return Effect.void
  })
}
