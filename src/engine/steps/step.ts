// The life of a step: identified, given its place in the task, answered, finished.
import { performance } from "node:perf_hooks"
import * as Option from "effect/Option"
import { InvalidInput } from "../../values/errors.ts"
import { callIdFor, canonical, digest, identityOf } from "../../values/keys.ts"
import { limits } from "../../values/limits.ts"
import { readableJson } from "../../values/readable.ts"
import type { Definition } from "../definition.ts"
import type { Call, Frame, Level, Outcome, Source, Step } from "../model.ts"
import { countStep } from "../tasks/session.ts"
import { inherit } from "./inheritance.ts"
import { resultOf } from "./results.ts"

/** A result in a box, since `undefined` is a result too. */
export type Answer = Option.Option<unknown>

const NONE: readonly string[] = []

export const newLevel = (): Level => ({ occurrences: new Map(), finished: [], unfinished: 0 })

export function identify(frame: Frame, definition: Definition, args: readonly unknown[], instance?: unknown): Call {
  const { name, kind, key, once } = definition
  const partition = definition.partition(instance)
  const given = identityOf(args)
  const identity = key ? canonical(key(...args), "key") : canonical(given, kind === "step" ? "inputs" : "args")
  const business = typeof once === "function" ? businessKey(name, once(...args)) : undefined
  const role = kind === "step" || kind === "task" ? kind : "tool"
  const id = callIdFor(frame.namespace, role, name, partition, identity, business)
  return { frame, definition, args, id, key: id + definition.version + frame.engine.version, partition, business }
}

function businessKey(tool: string, key: unknown): string {
  if (key !== undefined && key !== null) return canonical(key, "once")
  throw new InvalidInput(`once of "${tool}"`, `returned ${key}. It must return the business key of the act.`)
}

export const slotFor = (id: string, occurrence: number): string => `${id}#${occurrence}`

export function beginStep(call: Call, followsAll = false): Step {
  const { frame, definition, id } = call
  const { task, step: parent } = frame
  const depth = parent ? parent.depth + 1 : 0
  if (depth >= limits.callDepth)
    throw new InvalidInput(`Tool "${definition.name}"`, `is nested more than ${limits.callDepth} calls deep.`)

  const isTracked = task !== undefined && task.steps.length < limits.steps
  if (task && !isTracked) task.isOverfull = true
  const level = parent ? (parent.inside ??= newLevel()) : task?.level
  const occurrence = (isTracked && level?.occurrences.get(id)) || 0
  const own = slotFor(id, occurrence)
  const step: Step = {
    frame,
    definition,
    args: call.args,
    id,
    key: call.key,
    partition: call.partition,
    business: call.business,
    // A step past the limit has no slot, so it matches nothing and is not kept.
    slot: !isTracked ? "" : parent ? digest(parent.slot + own) : own,
    occurrence,
    depth,
    level,
    before: level?.finished.length ?? 0,
    rank: -1,
    startedAt: performance.now(),
    finishedAt: 0,
    followsAll,
    isTangled: false,
    shownArgs: undefined,
    reads: NONE,
    writes: NONE,
    stamp: 0,
    source: "live",
    reason: undefined,
    outcome: undefined,
    recorded: undefined,
    unstored: undefined,
    isFinished: false,
    isDuplicate: false,
    isRefused: false,
    inside: undefined,
    inherited: undefined,
    write: undefined,
  }
  if (level) level.unfinished++
  if (isTracked && level) {
    level.occurrences.set(id, occurrence + 1)
    task.steps.push(step)
    if (followsAll) {
      const twin = (level.oneOffs ??= new Map()).get(id)
      if (twin && !twin.isFinished) twin.isTangled = step.isTangled = true
      level.oneOffs.set(id, step)
    }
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

export function finishStep(step: Step): void {
  const { frame, level, outcome } = step
  const { task, engine } = frame
  step.isFinished = true
  step.finishedAt = performance.now()
  if (level) level.unfinished--
  if (frame.session) countStep(frame.session, step)
  if (outcome && frame.step) inherit(frame.step, step.definition, outcome)
  if (task && step.source === "live") task.epoch++
  if (task && level && outcome && step.slot && !step.isRefused && !task.session.closed) {
    step.rank = level.finished.push(step) - 1
    task.finished.push(step)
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
  for (const observer of engine.observers) observer.onStep?.(step)
}
