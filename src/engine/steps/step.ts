// The life of a step: identified, given its place in the task, answered, finished.

import { performance } from "node:perf_hooks"
import * as Option from "effect/Option"
import { InvalidInput } from "../../values/errors.ts"
import { businessKey, callIdFor, canonical, canonicalArguments, digest } from "../../values/keys.ts"
import { limits } from "../../values/limits.ts"
import { readableJson } from "../../values/readable.ts"
import type { Definition } from "../definition.ts"
import { type Call, type Frame, type Outcome, type Source, Step } from "../model.ts"
import { slotFor, takeOccurrence } from "../tasks/occurrences.ts"
import { countStep } from "../tasks/session.ts"
import { linkTries } from "../tasks/tries.ts"
import { inherit } from "./inheritance.ts"
import { resultOf } from "./results.ts"

/** A result in a box, since `undefined` is a result too. */
export type Answer = Option.Option<unknown>

export function identify(frame: Frame, definition: Definition, args: readonly unknown[], instance?: unknown): Call {
  const { name, kind, key, once } = definition
  const partition = definition.partition(instance)
  const identity = key ? canonical(key(...args), "key") : canonicalArguments(args, kind === "step" ? "inputs" : "args")
  const business = typeof once === "function" ? businessKey(name, once(...args)) : undefined
  const role = kind === "step" || kind === "task" ? kind : "tool"
  const id = callIdFor(frame.namespace, role, name, partition, identity, business)
  return { frame, definition, args, id, key: id + definition.version + frame.engine.version, partition, business }
}

export function beginStep(call: Call, followsAll = false): Step {
  const step = new Step(call, followsAll)
  const { frame, definition, id, level } = step
  const { task, step: parent } = frame
  if (step.depth >= limits.callDepth)
    throw new InvalidInput(`Tool "${definition.name}"`, `is nested more than ${limits.callDepth} calls deep.`)
  if (level) level.unfinished++
  if (!task || !level) return step
  // A step past the limit has no slot, so it matches nothing and is not kept.
  if (task.steps.length >= limits.steps) {
    task.isOverfull = true
    return step
  }

  step.occurrence = takeOccurrence(task, level, step)
  const own = slotFor(id, step.occurrence)
  step.slot = parent ? digest(parent.slot + own) : own
  task.steps.push(step)
  if (followsAll) {
    const twin = (level.oneOffs ??= new Map()).get(id)
    if (twin && !twin.isFinished) twin.isTangled = step.isTangled = true
    level.oneOffs.set(id, step)
  }
  return step
}

/** The arguments as they may be stored. The first call decides, so it must come before the caller can edit them. */
export const shownArgs = (step: Step): string =>
  (step.shownArgs ??= readableJson(step.args, { redact: step.definition.redact, maxBytes: limits.shownArgumentBytes }))

/** Answers a step with a copy of a stored result, if that still decodes. */
export function adopt(step: Step, outcome: Outcome, source: Source): Answer {
  const answer = resultOf(outcome, step.definition.output)
  if (Option.isSome(answer)) {
    step.outcome = outcome
    step.source = source
    step.reason = undefined
  } else step.reason = "its stored result no longer decodes"
  return answer
}

/** Gives a step its place in the order in which its caller saw results. False if no recording will hold it. */
export function rankStep(step: Step): boolean {
  const { level, frame } = step
  if (!level || !step.slot || step.isRefused || frame.task?.session.closed) return false
  if (step.rank < 0) step.rank = level.finished.push(step) - 1
  return true
}

/** Makes a step's outcome known to the step and the task around it. */
export function placeStep(step: Step): void {
  const { frame, level, outcome } = step
  const { task } = frame
  step.isFinished = true
  step.finishedAt = performance.now()
  if (level) level.unfinished--
  if (outcome && frame.step) inherit(frame.step, step.definition, outcome)
  if (task && step.source === "live") task.epoch++
  if (!task || !outcome || !rankStep(step)) return
  task.finished.push(step)
  linkTries(task, step)
  const bytes = (outcome.text?.length ?? 0) + (step.shownArgs?.length ?? 0)
  if (task.bytes + bytes <= limits.recordingBytes) task.bytes += bytes
  else {
    step.outcome = {
      ...outcome,
      text: undefined,
      barred: `the recording is larger than ${limits.recordingBytes} bytes`,
    }
    step.shownArgs = "[]"
  }
}

export function finishStep(step: Step): void {
  const { session, engine } = step.frame
  if (session) countStep(session, step)
  placeStep(step)
  for (const observer of engine.observers) observer.onStep?.(step)
}
