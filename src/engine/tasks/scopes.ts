// Tasks and sessions as Effect scopes: opened, handed to the body, and closed with the body's exit.
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { toMillisOr } from "../../values/duration.ts"
import { type RepriseError, ScopeClosed, TaskReentered } from "../../values/errors.ts"
import { taskIdFor } from "../../values/keys.ts"
import { defaults } from "../../values/limits.ts"
import { checkChoice, checkOptions } from "../../values/text.ts"
import { checkMatcher, versionOf } from "../definition.ts"
import { namespaceIn, stepAround, surrounding, taskOf } from "../frame.ts"
import { type Engine, type Frame, type Session, Task } from "../model.ts"
import type { Mode, SessionOptions, TaskOptions } from "../options.ts"
import { borrowRecording } from "../steps/reworded.ts"
import { closeTask } from "./commit.ts"
import { asStep } from "./nesting.ts"
import { openTask } from "./opening.ts"
import { newSession, scopeOptions } from "./session.ts"

const taskOptions = new Set([...scopeOptions, "ttl", "version", "semantic"])
const sessionOptions = new Set([...scopeOptions, "id"])

export const checkMode = (mode: unknown): Mode => checkChoice(mode, "mode", ["auto", "refresh", "off", "offline"])

/** Keeps the scope open until the fiber ends. If it fails, the scope closes as failed. */
export function keepOpen(session: Session, start: () => Fiber.Fiber<unknown, unknown>): void {
  if (session.closed) throw new ScopeClosed("waitUntil()")
  session.keptOpenBy.push(start())
}

const drain = Effect.fnUntraced(function* ({ keptOpenBy }: Session) {
  for (let joined = 0; joined < keptOpenBy.length; ) {
    const fibers = keptOpenBy.slice(joined)
    joined = keptOpenBy.length
    yield* Fiber.joinAll(fibers)
  }
})

/** The caller gets the body's result at once, even if the scope is kept open, since it may be what reads the stream. */
function closeOnExit<A, E, R>(
  { closing }: Engine,
  session: Session,
  body: Effect.Effect<A, E, R>,
  close: (exit: Exit.Exit<unknown, unknown>) => Effect.Effect<void>,
): Effect.Effect<A, E, R> {
  return Effect.onExit(body, (exit) => {
    if (session.keptOpenBy.length === 0) return close(exit)
    const closeAll = (exit: Exit.Exit<unknown, unknown>) =>
      Effect.andThen(close(exit), Fiber.interruptAll(session.keptOpenBy))
    if (Exit.isFailure(exit)) return closeAll(exit)
    Effect.runFork(drain(session)).addObserver((drained) => {
      const fiber = Effect.runFork(closeAll(drained))
      closing.add(fiber)
      fiber.addObserver(() => closing.delete(fiber))
    })
    return Effect.void
  })
}

function placeOf(engine: Engine, around: Frame | undefined, options: TaskOptions | SessionOptions) {
  const namespace = namespaceIn(engine, around, options.namespace)
  const mode = options.mode === undefined ? (around ?? engine.root).mode : checkMode(options.mode)
  // An offline scope runs no tool, whatever the code inside it asks for.
  return { engine, namespace, mode: around?.session && around.mode === "offline" ? around.mode : mode }
}

/** Eager: throws on bad input. */
export function runTask<A, E, R>(
  engine: Engine,
  ambient: Frame | undefined,
  key: string,
  options: TaskOptions,
  body: (frame: Frame, task: Task) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E | RepriseError, R> {
  checkOptions(options, "withTask", taskOptions)
  const around = surrounding(ambient, options.namespace, "withTask()")
  const { namespace, mode } = placeOf(engine, around, options)
  const id = taskIdFor(namespace, key)
  for (let outer = taskOf(around); outer; outer = outer.parent)
    if (outer.id === id && !outer.session.closed && outer.engine.location() === engine.location())
      throw new TaskReentered(key)

  const matcher = checkMatcher(options.semantic, "semantic")
  const run = randomUUID()
  const session = newSession(options, run)
  const task = new Task({
    engine,
    namespace,
    mode,
    key,
    id,
    run,
    ttl: toMillisOr(options.ttl, "ttl of the task", defaults.taskTtl),
    version: `${versionOf(options.version, "version of the task") ?? ""},${engine.version}`,
    session,
    parent: taskOf(around),
    within: around && stepAround(around),
  })
  const frame = { engine, namespace, mode, session, task, step: undefined, act: around?.act, branch: undefined }
  const opened = matcher ? Effect.flatMap(openTask(task), () => borrowRecording(task, matcher)) : openTask(task)
  const work = Effect.flatMap(opened, () => body(frame, task))
  const scope = closeOnExit(engine, session, work, (exit) =>
    task.afterCommit.length === 0 || Exit.isFailure(exit)
      ? closeTask(task, exit)
      : Effect.andThen(closeTask(task, exit), Effect.all(task.afterCommit, { discard: true })),
  )
  return around?.step || around?.task ? asStep(around, frame, key, scope) : scope
}

/** Eager: throws on bad input. The calls of a session inside a task or a tool are still steps of that. */
export function runSession<A, E, R>(
  engine: Engine,
  ambient: Frame | undefined,
  options: SessionOptions,
  body: (frame: Frame, session: Session) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E | RepriseError, R> {
  checkOptions(options, "withSession", sessionOptions)
  const around = surrounding(ambient, options.namespace, "withSession()")
  const place = placeOf(engine, around, options)
  const isSameTenant = around?.engine === engine && around.namespace === place.namespace
  const isAtHome = isSameTenant && around.mode === place.mode
  const session = newSession(options, randomUUID())
  if (isSameTenant) session.host = taskOf(around)
  const frame = { ...(isAtHome ? around : place), session }
  const close = () => Effect.sync(() => void (session.closed = true))
  const scope = closeOnExit(
    engine,
    session,
    Effect.suspend(() => body(frame, session)),
    close,
  )
  return !isAtHome && (around?.step || around?.task) ? asStep(around, frame, "session", scope) : scope
}
