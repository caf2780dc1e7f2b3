// Tasks and sessions whose body runs on a client.

import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import {
  advise,
  callIdOf,
  describe,
  handoverMs,
  noteOn,
  replayWhole,
  runSession,
  runTask,
  stampForClient,
  type Task,
  unaskedReads,
  whyNotCached,
} from "../engine/index.ts"
import { decode } from "../values/codec.ts"
import { showParts } from "../values/keys.ts"
import { splitChunks } from "../values/stream.ts"
import { inNamespace } from "../values/text.ts"
import { namespaceFor } from "./access.ts"
import { httpLimits } from "./limits.ts"
import type { Entered, OpenWork, RemoteBody } from "./open-work.ts"
import type { BeginSession, BeginTask, Begun, Ended, Ending } from "./protocol.ts"
import { type RequestGroup, UnsentResult } from "./request-group.ts"
import type { Place } from "./turns.ts"

function scopeOptions({ grant }: RequestGroup, request: BeginTask | BeginSession) {
  const { namespace, mode, onDuplicate, exclude, maxRepeats, wait = httpLimits.wait } = request
  return { ...inNamespace(namespace && namespaceFor(grant, namespace)), mode, onDuplicate, exclude, maxRepeats, wait }
}

const begun = ({ id, frame, group }: Entered): Begun => ({
  id,
  namespace: frame.namespace,
  mode: frame.mode as Begun["mode"],
  timeoutMs: group.timeoutMs,
})

/** Unlike a step, a scope has no answer without its body. So it either fails or enters the body. */
const enter = (
  openWork: OpenWork,
  group: RequestGroup,
  kind: "task" | "session",
  run: (body: RemoteBody) => Effect.Effect<unknown, unknown>,
) => openWork.begin(group, kind, run) as Effect.Effect<Entered, unknown>

export function beginSession(
  openWork: OpenWork,
  { group, around }: Place,
  request: BeginSession,
): Effect.Effect<Begun, unknown> {
  const options = { ...scopeOptions(group, request), id: request.sessionId }
  return Effect.map(
    enter(openWork, group, "session", (body) => runSession(group.engine, around, options, body)),
    begun,
  )
}

/** Why the client cannot be handed the whole recording, if so. */
function whyNotHandedOver(task: Task, { tools }: RequestGroup): string | undefined {
  if (task.recording && !tools.areKnown) return "the request did not list its `tools`"
  const miss = whyNotCached(task)
  if (miss) return describe(miss)
  const isStreamed = task.recording?.topLevel.some((row) => row.text && splitChunks(row.text))
  return isStreamed ? "a step's result is a stream, which has to be asked for by itself" : undefined
}

/** The answer for a task that is not cached. With `replay: "steps"`, it says which reads may run without asking. */
function missed(open: Entered, task: Task, why: string, replay: BeginTask["replay"]): Effect.Effect<Begun> {
  const { group } = open
  const answer = { ...begun(open), cached: false, why }
  const allowed = replay === "steps" ? unaskedReads(task) : undefined
  if (!allowed) return Effect.succeed(answer)
  group.needsStamps = true
  const unasked = { reason: advise(allowed.reason), except: allowed.except }
  return Effect.map(group.engine.store.settle(), () => ({ ...answer, unasked, stamp: stampForClient(group.engine) }))
}

/** The answer for a task that is cached, with as much of its recording as `replay` asks for. */
function cached(openWork: OpenWork, open: Entered, task: Task, replay: BeginTask["replay"]): Effect.Effect<Begun> {
  const { group } = open
  const answer = { ...begun(open), cached: true }
  if (replay === "whole") {
    const results = Result.getOrThrow(replayWhole(task)).map((result) => group.toWire(() => result))
    return Effect.as(openWork.finish(open, Exit.succeed(new UnsentResult())), { ...answer, results })
  }
  if (replay !== "steps") return Effect.succeed(answer)
  const recorded = task.recording?.topLevel.map((row) => ({
    call: callIdOf(row),
    tool: row.tool,
    version: row.version,
    rank: row.rank,
    note: noteOn(task, "replay", row),
    origins: row.origins,
    args: JSON.parse(row.args) as unknown[],
    result: group.toWire(() => row.text && decode(row.text), row.text),
  }))
  return Effect.succeed({ ...answer, recorded, validForMs: handoverMs(task) })
}

export function beginTask(
  openWork: OpenWork,
  { group, around }: Place,
  request: BeginTask,
): Effect.Effect<Begun, unknown> {
  const { key, ttl, version, replay } = request
  const options = { ...scopeOptions(group, request), ttl, version }
  const keyParts = request.keyParts?.length ? showParts(request.keyParts) : undefined
  const entered = enter(openWork, group, "task", (body) =>
    runTask(group.engine, around, key, options, body, { keyParts }),
  )
  return Effect.flatMap(entered, (open) => {
    const task = open.frame.task as Task
    const bytes = task.recording?.steps.reduce(
      (sum, row) => sum + (row?.text?.length ?? 0) + (row?.args.length ?? 0),
      0,
    )
    openWork.charge(group, open.frame, bytes ?? 0)
    const why = whyNotHandedOver(task, group)
    return why ? missed(open, task, why, replay) : cached(openWork, open, task, replay)
  })
}

export function endScope(
  openWork: OpenWork,
  open: Entered,
  ending: Ending,
  isClean: boolean,
): Effect.Effect<Ended, unknown> {
  const { group, frame } = open
  const task = open.kind === "task" ? frame.task : undefined
  const result = ending.result === undefined ? new UnsentResult() : group.fromWire(ending.result, "result")
  // A write may have outdated the recording while the client replayed it whole. This run has no steps to replace it
  // with, so it ends as failed, which leaves the recording as it is.
  const mayCommit = !task || !ending.replayed || Result.isSuccess(replayWhole(task))
  const name = ending.error ?? "Discarded"
  const failure = () => frame.engine.errorTexts.worded(Object.assign(new Error(), { name }), ending.errorText ?? name)
  const closed = openWork.finish(open, isClean && mayCommit ? Exit.succeed(result) : Exit.fail(failure()))
  return Effect.andThen(
    closed,
    task ? Effect.map(Deferred.await(task.ended), (summary): Ended => ({ summary })) : Effect.succeed<Ended>({}),
  )
}
