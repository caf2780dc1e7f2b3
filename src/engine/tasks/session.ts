// A session's own state: what it has seen, how often, and what it does about a repeat.
import * as Effect from "effect/Effect"
import { BoundedMap } from "../../values/bounded.ts"
import { toMillisOr } from "../../values/duration.ts"
import { DuplicateToolCall, InvalidInput, TooManyRepeats } from "../../values/errors.ts"
import { defaults, limits } from "../../values/limits.ts"
import { isCacheable } from "../definition.ts"
import type { Call, Engine, Memory, Outcome, Session, SessionStats, Step } from "../model.ts"
import type { SessionOptions } from "../options.ts"
import { isExcluded, isShareable } from "../steps/validity.ts"

export const scopeOptions = ["namespace", "onDuplicate", "exclude", "maxRepeats", "mode", "wait"]

/** What a remembered call costs besides its result. */
const MEMORY_OVERHEAD = 512

const noStats = (): SessionStats => ({ calls: 0, live: 0, duplicates: 0, avoided: 0, savedMs: 0 })

export function newSession(options: SessionOptions, fallbackId: string): Session {
  const { id, onDuplicate = "reuse", exclude = [], maxRepeats, wait } = options
  if (id !== undefined && (typeof id !== "string" || id === ""))
    throw new InvalidInput("id", "must be a non-empty string.")
  if (typeof onDuplicate !== "function" && onDuplicate !== "reuse" && onDuplicate !== "throw")
    throw new InvalidInput("onDuplicate", `must be "reuse", "throw" or a function.`)
  if (!Array.isArray(exclude) || !exclude.every((name) => typeof name === "string"))
    throw new InvalidInput("exclude", "must be an array of tool names.")
  if (maxRepeats !== undefined && !(Number.isInteger(maxRepeats) && maxRepeats >= 0))
    throw new InvalidInput("maxRepeats", "must be a whole number, 0 or more.")
  return {
    id: id ?? fallbackId,
    isShared: id !== undefined,
    onDuplicate,
    exclude,
    maxRepeats,
    waitMs: toMillisOr(wait, "wait", defaults.wait),
    memory: new BoundedMap(limits.sessionBytes),
    stats: noStats(),
    resetAt: 0,
    keptOpenBy: [],
    closed: false,
  }
}

/** Receipts stay: forgetting one would repeat a side effect. */
export function resetSession(engine: Engine, session: Session): void {
  session.memory = new BoundedMap(limits.sessionBytes)
  session.stats = noStats()
  session.resetAt = engine.store.now()
}

export function memoryOf(session: Session, key: string): Memory {
  const known = session.memory.get(key)
  if (known) return known
  const memory = { outcome: undefined, calls: 0, cursor: 0 }
  session.memory.set(key, memory, MEMORY_OVERHEAD)
  return memory
}

export function remember(session: Session, key: string, outcome: Outcome): void {
  if (!isShareable(outcome)) return
  const memory = session.memory.get(key) ?? { outcome, calls: 0, cursor: 0 }
  memory.outcome = outcome
  session.memory.set(key, memory, MEMORY_OVERHEAD + outcome.text.length)
}

/** The loop guard. Reading again after a write to what was read is no repeat. */
export function guardRepeats(call: Call): void {
  const { session, engine, namespace } = call.frame
  if (session?.maxRepeats === undefined || isExcluded(call)) return
  const memory = memoryOf(session, call.key)
  if (engine.writeLog.touched(memory.cursor, namespace, memory.outcome?.reads ?? [])) memory.calls = 0
  memory.cursor = engine.writeLog.cursor
  if (memory.calls++ > session.maxRepeats) throw new TooManyRepeats(call.definition.name, session.maxRepeats)
}

export function countCall({ stats }: Session, avoided: Outcome | undefined, isDuplicate: boolean): void {
  stats.calls++
  if (isDuplicate) stats.duplicates++
  if (avoided) {
    stats.avoided++
    stats.savedMs += avoided.ms
  } else stats.live++
}

export function countStep(session: Session, step: Step): void {
  const { source, outcome, definition } = step
  if (definition.kind === "task") return
  countCall(session, source === "live" ? undefined : outcome, step.isDuplicate)
  if (outcome && source !== "resumed" && isCacheable(definition.kind)) remember(session, step.key, outcome)
}

/** Applies `onDuplicate` to a step that has its earlier result. What the callback throws reaches the caller as it is. */
export function onDuplicate(step: Step, result: unknown): Effect.Effect<unknown, DuplicateToolCall> {
  step.isDuplicate = true
  const policy = step.frame.session?.onDuplicate ?? "reuse"
  if (policy === "reuse" || isExcluded(step)) return Effect.succeed(result)
  const duplicate = { tool: step.definition.name, args: step.args, result, at: new Date(step.outcome?.at ?? 0) }
  const ask =
    policy === "throw"
      ? Effect.fail(new DuplicateToolCall(duplicate))
      : Effect.promise(() => Promise.resolve(duplicate).then(policy))
  return Effect.as(
    Effect.onError(ask, () => Effect.sync(() => (step.isRefused = true))),
    result,
  )
}
