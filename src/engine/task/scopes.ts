// Tasks and sessions as Effect scopes: opened, handed to the body, and closed with the body's exit.
import { randomUUID } from "node:crypto"
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { isString } from "effect/Predicate"
import * as Result from "effect/Result"
import * as Scope from "effect/Scope"
import { type RepriseError, ScopeClosed, TaskReentered } from "../../values/errors.ts"
import { shownPartsOf, taskIdFor } from "../../values/keys.ts"
import { defaults } from "../../values/limits.ts"
import * as is from "../rules/fields.ts"
import type { Mode, SessionOptions, TaskOptions } from "../rules/options.ts"
import type { Engine } from "../state/engine.ts"
import { type Frame, namespaceIn, refusalInGuess, surrounding, taskOf } from "../state/frame.ts"
import { Session } from "../state/session.ts"
import type { Step } from "../state/step.ts"
import { Task } from "../state/task.ts"
import { borrowRecording } from "./borrow.ts"
import { commit, report } from "./commit.ts"
import { asStep } from "./nesting.ts"

const scopeFields = {
  namespace: is.namespace,
  onDuplicate: is.satisfying<NonNullable<SessionOptions["onDuplicate"]>>(
    (policy) => policy === "reuse" || policy === "throw" || typeof policy === "function",
    `"reuse", "throw" or a function`,
  ),
  exclude: is.listOf(isString, "an array of tool names"),
  maxRepeats: is.wholeFrom(0),
  mode: is.mode,
  wait: is.duration,
}
const planFields = { concurrency: is.wholeFrom(1) }
/** Decodes to how many guesses may run at once. */
const plan: is.Field<number> = {
  decode: (value, label) =>
    value === false
      ? Result.succeed(0)
      : Result.map(
          is.decodeOptions(planFields, value === true ? {} : value, label),
          ({ concurrency }) => concurrency ?? defaults.guesses,
        ),
}
const taskFields = { ...scopeFields, ttl: is.duration, version: is.version, semantic: is.matcher, plan }
const sessionFields = {
  ...scopeFields,
  id: is.satisfying<string>((id) => isString(id) && id !== "", "a non-empty string"),
}

export type SessionFrame = Frame & { readonly session: Session }
export type TaskFrame = SessionFrame & { readonly task: Task }

/** Keeps the scope open until the fiber ends. If the fiber fails, the scope closes as failed. */
export const keepOpen = (session: Session, start: () => Fiber.Fiber<unknown, unknown>): is.Checked<void> =>
  session.isClosed ? Result.fail(new ScopeClosed("waitUntil()")) : Result.succeed(session.keepOpen(start()))

/** The caller gets the body's result at once, even if the scope is kept open, since it may be what reads the stream. */
function closingAfter<A, E, R>(
  { engine, session }: SessionFrame,
  scope: Scope.Closeable,
  body: Effect.Effect<A, E, R>,
) {
  return Effect.onExit(body, (exit) => {
    if (session.keptOpenBy.length === 0) return Scope.close(scope, exit)
    const close = (exit: Exit.Exit<unknown, unknown>) =>
      Effect.andThen(Scope.close(scope, exit), Fiber.interruptAll(session.keptOpenBy))
    if (Exit.isFailure(exit)) return close(exit)
    Effect.runFork(session.drain()).addObserver((drained) => {
      const fiber = Effect.runFork(close(drained))
      engine.closing.add(fiber)
      fiber.addObserver(() => engine.closing.delete(fiber))
    })
    return Effect.void
  })
}

/** `ambient` is the frame around it even if that has ended, as for a callback that an audited body left behind. */
function placeOf(
  engine: Engine,
  ambient: Frame | undefined,
  around: Frame | undefined,
  options: { namespace?: string; mode?: Mode },
) {
  // An offline scope runs no tool and an audit runs no write, whatever the code inside them asks for.
  const outer = ambient?.mode === "audit" || engine.root.mode === "audit" ? "audit" : (around ?? engine.root).mode
  const isBinding = outer === "audit" || (around?.session && outer === "offline")
  const mode = isBinding ? outer : (options.mode ?? outer)
  return { engine, namespace: namespaceIn(engine, around, options.namespace), mode }
}

function isEnteredAround(around: Frame | undefined, engine: Engine, taskId: string): boolean {
  for (let outer = taskOf(around); outer; outer = outer.settings.parent)
    if (outer.run.taskId === taskId && !outer.session.isClosed && outer.engine.location() === engine.location())
      return true
  return false
}

/** The end of a task, in order: no more calls, the commit, the lease, the plan, the audit, and the report. Each part always runs. */
function closeTask(task: Task, exit: Exit.Exit<unknown, unknown>, afterCommit: Effect.Effect<void>) {
  let isRecorded = false
  // A `once` write that was called and not awaited still gets its claim.
  return Effect.flatMap(task.attempt.awaitClaims(), () => {
    task.session.close()
    task.planning?.ahead?.stop()
    return Exit.isSuccess(exit) ? Effect.map(commit(task), (isStored) => void (isRecorded = isStored)) : Effect.void
  }).pipe(
    Effect.onExit(() => (isRecorded ? afterCommit : task.lease.release())),
    Effect.onExit(() => task.planning?.learn(isRecorded) ?? Effect.void),
    Effect.onExit(() => task.engine.auditor?.afterTask(task) ?? Effect.void),
    Effect.onExit(() => report(task, exit, isRecorded)),
  )
}

const lifeOf = Effect.fnUntraced(function* <A, E, R>(
  frame: TaskFrame,
  scope: Scope.Scope,
  options: is.Decoded<typeof taskFields>,
  body: (frame: TaskFrame) => Effect.Effect<A, E, R>,
) {
  const { task } = frame
  let afterCommit: Effect.Effect<void> = Effect.void
  yield* Scope.addFinalizerExit(scope, (exit) => closeTask(task, exit, afterCommit))
  yield* task.open()
  if (options.semantic) afterCommit = yield* borrowRecording(task, options.semantic)
  if (options.plan && task.miss && frame.mode === "auto") yield* frame.engine.readAhead(frame, options.plan)
  return yield* body(frame)
})

export function runTask<A, E, R>(
  engine: Engine,
  ambient: Frame | undefined,
  key: string,
  given: TaskOptions,
  body: (frame: TaskFrame) => Effect.Effect<A, E, R>,
  /** Given for a client's task, whose code and key were made in another process. */
  remote?: { readonly keyParts: string | undefined },
): Effect.Effect<A, E | RepriseError, R> {
  const decoded = is.decodeOptions(taskFields, given, "withTask", " of the task")
  if (Result.isFailure(decoded)) return Effect.fail(decoded.failure)
  const options = decoded.success
  const refusal = refusalInGuess(ambient, "withTask()")
  if (refusal) return Effect.fail(refusal)
  const joined = surrounding(ambient, options.namespace, "withTask()")
  if (Result.isFailure(joined)) return Effect.fail(joined.failure)
  const around = joined.success
  const { namespace, mode } = placeOf(engine, ambient, around, options)
  const taskId = is.checked(() => taskIdFor(namespace, key))
  if (Result.isFailure(taskId)) return Effect.fail(taskId.failure)
  if (isEnteredAround(around, engine, taskId.success)) return Effect.fail(new TaskReentered(key))

  const parent = taskOf(around)
  const run = {
    id: randomUUID(),
    taskId: taskId.success,
    key,
    keyParts: remote?.keyParts ?? shownPartsOf(key),
    namespace,
    mode,
    startedAt: performance.now(),
    parent: parent?.run,
  }
  const ttl = { ms: options.ttl ?? defaults.taskTtl, isGiven: options.ttl !== undefined }
  const enter = (step: Step | undefined) => {
    const session = new Session(engine, options, run.id)
    const task = new Task(engine, run, session, {
      ttl,
      version: `${options.version ?? ""},${engine.version}`,
      parent,
      asStep: step,
      code: remote ? "remote" : "local",
    })
    const frame = { engine, namespace, mode, session, task, host: undefined, step: undefined, act: around?.act }
    const scope = Scope.makeUnsafe()
    return { frame, work: closingAfter(frame, scope, lifeOf(frame, scope, options, body)) }
  }
  const isAtHome = around?.engine === engine && around.namespace === namespace
  return around?.step || around?.task ? asStep(around, isAtHome ? key : undefined, enter) : enter(undefined).work
}

/** The calls of a session inside a task or a tool are still steps of that, unless it has another namespace or mode. */
export function runSession<A, E, R>(
  engine: Engine,
  ambient: Frame | undefined,
  given: SessionOptions,
  body: (frame: SessionFrame) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E | RepriseError, R> {
  const decoded = is.decodeOptions(sessionFields, given, "withSession")
  if (Result.isFailure(decoded)) return Effect.fail(decoded.failure)
  const refusal = refusalInGuess(ambient, "withSession()")
  if (refusal) return Effect.fail(refusal)
  const joined = surrounding(ambient, decoded.success.namespace, "withSession()")
  if (Result.isFailure(joined)) return Effect.fail(joined.failure)
  const around = joined.success
  const place = placeOf(engine, ambient, around, decoded.success)
  const isSameTenant = around?.engine === engine && around.namespace === place.namespace
  const isAtHome = isSameTenant && around.mode === place.mode

  const session = new Session(engine, decoded.success, randomUUID())
  const frame = isAtHome
    ? { ...around, session }
    : { ...place, session, host: isSameTenant ? taskOf(around) : undefined }
  const scope = Scope.makeUnsafe()
  const closesSession = Scope.addFinalizer(
    scope,
    Effect.sync(() => session.close()),
  )
  const work = closingAfter(
    frame,
    scope,
    Effect.flatMap(closesSession, () => body(frame)),
  )
  if (isAtHome || !(around?.step || around?.task)) return work
  return asStep(around, isSameTenant ? "session" : undefined, () => ({ frame, work }))
}
