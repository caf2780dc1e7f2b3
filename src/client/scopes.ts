// `withTask` and `withSession` for a client: begin on the server, run the body here, and commit or discard.

import * as Result from "effect/Result"
import { advise, type RunSummary, type TraceStep } from "../engine/index.ts"
import type { Begun, Ended } from "../http/protocol.ts"
import type * as Library from "../promise/engine.ts"
import type * as Handles from "../promise/scopes.ts"
import { isUnchanged, Starter } from "../source/index.ts"
import { toMillis } from "../values/duration.ts"
import { InvalidInput, NotRecorded, ScopeClosed } from "../values/errors.ts"
import { digest, shownPartsOf } from "../values/keys.ts"
import { checkBody } from "../values/text.ts"
import { Unreachable } from "./connection.ts"
import { ambient, type ClientState, type Frame, groupFor, joinable, placement, scopeAround } from "./frame.ts"
import { LocalReplay } from "./local-replay.ts"
import { Moment } from "./moment.ts"
import { checkNamespace, refuseAudit, refuseLocalOptions } from "./options.ts"
import { remoteStep } from "./tool.ts"
import { type Progress, Trace } from "./trace.ts"
import { keepStamp, UnaskedReads } from "./unasked.ts"
import { fromWire, resultToWire } from "./wire.ts"

type Remote<Options> = Omit<Options, "onDuplicate" | "semantic" | "plan"> & { readonly onDuplicate?: "reuse" | "throw" }
export type TaskOptions = Remote<Library.TaskOptions>
export type SessionOptions = Remote<Library.SessionOptions>

export type Session = Pick<Handles.Session, "namespace" | "waitUntil" | "bind">
export interface Task extends Session, Pick<Handles.Task, "key" | "cached" | "steps" | "replay" | "step"> {
  /** Settles when the task has closed. Undefined if the server could not be reached. Do not await it in the body. */
  readonly ended: Promise<RunSummary | undefined>
}

interface Scope {
  readonly kind: "tasks" | "sessions"
  readonly frame: Frame
  readonly begun: Begun | undefined
  /** When the request that began it was sent. */
  readonly asked: Moment
  readonly keptOpenBy: Array<PromiseLike<unknown>>
  /** The body has called `task.replay()`. */
  replayed?: true
  /** What the body returned, encoded. It is set only for a scope inside a task or a tool, which depends on it. */
  result?: string | undefined
  /** Set once it has ended. */
  summary?: RunSummary | undefined
  onEnded?: (summary: RunSummary | undefined) => void
}

const period = (value: unknown, field: string) => (value === undefined ? undefined : `${toMillis(value, field)}ms`)

/** Checks the options of a new scope, and returns the frame that it is inside of. */
function placeFor(own: ClientState, kind: Scope["kind"], options: TaskOptions): Frame | undefined {
  options.signal?.throwIfAborted()
  checkNamespace(options)
  refuseLocalOptions(options, "a task or a session")
  refuseAudit(options)
  if (typeof options.onDuplicate === "function")
    throw new InvalidInput("onDuplicate", `must be "reuse" or "throw" over HTTP.`)
  const here = ambient.getStore()
  const isOutermost = here?.client !== own || (here.isOver && options.namespace !== undefined)
  if (here && here.client !== own && !here.isOver)
    throw new InvalidInput("A task or a session", "cannot be inside one of another client. Give it a `namespace`.")
  return isOutermost ? undefined : joinable(here, kind === "tasks" ? "withTask()" : "withSession()")
}

async function begin(
  own: ClientState,
  around: Frame | undefined,
  kind: Scope["kind"],
  options: TaskOptions,
  fields: object,
): Promise<Scope> {
  const { signal: _, ttl, wait, ...plain } = options
  const periods = { ttl: period(ttl, "ttl of the task"), wait: period(wait, "wait") }
  const group = groupFor(own, around)
  const given = Object.fromEntries(Object.entries(plain).filter(([, value]) => value !== undefined))
  const askedMode = options.mode ?? (around ?? own.settings).mode
  const { texts } = own.toolList.current()
  const asked = new Moment(own)

  const request = { ...placement(own, group, around), ...given, ...periods, ...fields }
  const begun = await group.send<Begun>(kind, request, !around).catch((error: unknown) => {
    if (!(error instanceof Unreachable) || askedMode === "offline") throw error
    return undefined
  })
  if (begun) group.enter(begun.id, "scope")
  keepStamp(group, begun?.stamp, asked)
  const isValid = () => asked.isWithin(begun?.validForMs ?? 0)
  const isTask = kind === "tasks"
  const mode = begun?.mode ?? askedMode
  const namespace = begun?.namespace ?? options.namespace ?? (around ?? own.settings).namespace
  // The calls of a session are steps of the task around it, unless the session has another namespace or mode.
  const joined = around?.mode === mode && around?.namespace === namespace ? around?.trace : undefined
  const frame: Frame = {
    client: own,
    group,
    outer: around,
    id: begun?.id,
    mode,
    namespace,
    trace: isTask ? new Trace(begun?.unasked && new UnaskedReads(group, begun.id, begun.unasked)) : joined,
    isTask,
    depth: isTask ? 0 : (around?.depth ?? 0),
    local: begun?.recorded && { replay: new LocalReplay(begun.recorded, isValid), tools: texts },
    isOver: false,
  }
  return { kind, frame, begun, asked, keptOpenBy: [] }
}

/** It never rejects, because the caller is owed the result of the body even if the run could not be recorded. */
async function end(scope: Scope, isClean: boolean, error?: unknown): Promise<void> {
  const { kind, frame, replayed, result } = scope
  const { group, id, local } = frame
  const ending = {
    taken: local?.replay.finish(),
    replayed,
    result,
    error: error instanceof Error ? String(error.name) : undefined,
    errorText: error === undefined ? undefined : frame.client.errorTexts.of(error),
  }
  frame.isOver = true
  const path = `${kind}/${id}/${isClean ? "commit" : "discard"}`
  const ended = await group.send<Ended>(path, ending).catch(() => undefined)
  group.leave(id)
  scope.summary = ended?.summary as RunSummary | undefined
  scope.onEnded?.(scope.summary)
}

/** An abort closes `frame` at once, so that no call which the program makes in the same tick still runs. */
function unlessAborted<A>(work: Promise<A>, signal: AbortSignal | undefined, frame?: Frame): Promise<A> {
  if (!signal) return work
  return new Promise((resolve, reject) => {
    const abort = () => {
      if (frame) frame.isOver = true
      reject(signal.reason)
    }
    if (signal.aborted) abort()
    signal.addEventListener("abort", abort)
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort))
  })
}

async function run<A>(
  opening: Promise<Scope>,
  signal: AbortSignal | undefined,
  body: (scope: Scope) => A,
): Promise<Awaited<A>> {
  const scope = await unlessAborted(opening, signal).catch((error: unknown) => {
    opening.then((late) => end(late, false)).catch(() => {})
    throw error
  })
  const working = ambient.run(scope.frame, () => new Promise<Awaited<A>>((done) => done(body(scope) as Awaited<A>)))
  const result = await unlessAborted(working, signal, scope.frame).catch(async (error: unknown) => {
    await end(scope, false, error)
    throw error
  })
  scope.result = scope.frame.outer && Result.getOrUndefined(resultToWire(result))
  const outer = scope.kind === "tasks" && scope.keptOpenBy.length > 0 && scope.frame.outer?.trace
  if (outer) outer.unseenResults = digest(`${outer.unseenResults}${scope.result ?? scope.frame.id}`)
  const drain = async () => {
    while (scope.keptOpenBy.length > 0) await Promise.all(scope.keptOpenBy.splice(0))
  }
  if (scope.keptOpenBy.length === 0) await end(scope, true)
  else
    void unlessAborted(drain(), signal, scope.frame).then(
      () => end(scope, true),
      (error: unknown) => end(scope, false, error),
    )
  return result
}

const sessionHandle = ({ frame, keptOpenBy }: Scope): Session => ({
  namespace: frame.namespace ?? "default",
  waitUntil: (promise) => {
    if (frame.isOver) throw new ScopeClosed("waitUntil()")
    promise.then(undefined, () => {})
    keptOpenBy.push(promise)
  },
  bind: (fn) => {
    const here = ambient.getStore()
    const bound = scopeAround(here) === frame ? here : frame
    return function (this: unknown, ...args) {
      return ambient.run(bound, () => fn.apply(this, args))
    }
  },
})

function taskHandle(scope: Scope, key: string, starter: Starter): Task {
  const { frame, begun, asked } = scope
  const rows = begun?.recorded ?? []
  const edited = () =>
    frame.mode === "offline" ? undefined : rows.find(({ origins = [] }) => !origins.every(isUnchanged))
  const isCached = () =>
    begun?.cached === true && !edited() && (frame.isOver || frame.mode === "offline" || asked.hasNoWriteSince)
  return {
    ...sessionHandle(scope),
    key,
    get cached() {
      return isCached()
    },
    get steps() {
      const whole = (scope.replayed ? rows : []).map(
        ({ tool, args, result }): TraceStep => ({ tool, args: [...args], result: fromWire(result), source: "replay" }),
      )
      return [...whole, ...(frame.trace?.steps() ?? [])]
    },
    replay: () => {
      const changed = edited() ? `new version of ${edited()?.tool}` : "a write may have outdated it"
      const why = begun?.why ?? (begun ? changed : "the server is unavailable")
      if (!isCached())
        throw new NotRecorded({ message: `Task "${key}" cannot be replayed whole (${why}). Check task.cached first.` })
      scope.replayed = true
      return rows.map(({ result }) => fromWire(result))
    },
    step: ((name, fn, options) => remoteStep(frame, starter, name, fn, options as never)) as Task["step"],
    ended: new Promise((resolve) => (scope.onEnded = resolve)),
  }
}

/** To the task around it, an inner task is a step. That step is a replay if nothing ran inside it. */
function noteInnerTask(progress: Progress, { begun, result, summary }: Scope): void {
  progress.text = result
  if (summary?.outcome === "hit") Object.assign(progress, { source: "replay", reason: undefined })
  else progress.reason = begun?.why ?? progress.reason
}

export async function withTask<A>(
  client: ClientState,
  key: string,
  body: (task: Task) => A,
  options: TaskOptions = {},
): Promise<Awaited<A>> {
  checkBody(body, "withTask(key, body)")
  const starter = new Starter(body)
  const keyParts: unknown = JSON.parse(shownPartsOf(key) ?? "null") ?? undefined
  const around = placeFor(client, "tasks", options)
  const opening = begin(client, around, "tasks", options, { key, keyParts, replay: "steps" })
  const running = () => run(opening, options.signal, (scope) => body(taskHandle(scope, key, starter)))
  if (!around?.trace) return running()
  const isAtHome = (options.namespace ?? around.namespace) === around.namespace
  const step = { tool: "task", args: JSON.stringify(isAtHome ? [key] : []), depth: around.depth }
  return await around.trace.follow(step, async (progress) => {
    progress.reason = advise({ _tag: "InnerLive" })
    const result = await running()
    // A recording holds nothing of another namespace, so such a task is never one of its replays.
    if (isAtHome) noteInnerTask(progress, await opening)
    return result
  })
}

export async function withSession<A>(
  client: ClientState,
  body: (session: Session) => A,
  options: SessionOptions = {},
): Promise<Awaited<A>> {
  checkBody(body, "withSession(body)")
  const { id, ...rest } = options
  const opening = begin(client, placeFor(client, "sessions", rest), "sessions", rest, { sessionId: id })
  return run(opening, options.signal, (scope) => body(sessionHandle(scope)))
}
