// Tasks and sessions whose body runs on a client.

import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import {
  callIdOf,
  describe,
  type Frame,
  handoverMs,
  replayWhole,
  runSession,
  runTask,
  type Task,
  takeHandedOver,
  whyNotCached,
} from "../engine/index.ts"
import { decode } from "../values/codec.ts"
import { InvalidInput } from "../values/errors.ts"
import { showParts } from "../values/keys.ts"
import { splitChunks } from "../values/stream.ts"
import { inNamespace } from "../values/text.ts"
import { type Grant, namespaceFor } from "./access.ts"
import { httpLimits } from "./limits.ts"
import type { Entered, OpenWork, Wait } from "./open-work.ts"
import type { BeginSession, BeginTask, Begun, Ended, Ending, Opening } from "./protocol.ts"
import { type RequestGroup, UnsentResult } from "./request-group.ts"

function take(frame: Frame | undefined, taken: number | undefined): void {
  if (!taken) return
  if (!frame?.task || frame.step || frame.task.trace.steps.length > 0 || frame.task.miss)
    throw new InvalidInput("taken", "belongs on the first request within a cached task.")
  takeHandedOver(frame, frame.task, taken)
}

/** Runs `start` in the request's turn, once the group knows what the request says of tools and used results. */
export function inPlace<A extends object>(
  openWork: OpenWork,
  grant: Grant,
  request: Opening,
  start: (group: RequestGroup, around: Frame | undefined) => Effect.Effect<A, unknown>,
): Effect.Effect<A, unknown> {
  const { group, around } = openWork.place(grant, request)
  return group.inTurn(request.sequence, () => {
    if (request.tools) group.tools.declare(request.tools)
    take(around, request.taken)
    return start(group, around)
  })
}

function scopeOptions(grant: Grant, request: BeginTask | BeginSession) {
  const { namespace, mode, onDuplicate, exclude, maxRepeats, wait = httpLimits.wait } = request
  return { ...inNamespace(namespace && namespaceFor(grant, namespace)), mode, onDuplicate, exclude, maxRepeats, wait }
}

const begun = ({ id, frame, group }: Entered): Begun => ({ id, namespace: frame.namespace, timeoutMs: group.timeoutMs })

/** A body is always entered before its scope ends, unless the scope fails. */
const enter = (
  openWork: OpenWork,
  group: RequestGroup,
  kind: "task" | "session",
  run: (wait: Wait) => Effect.Effect<unknown, unknown>,
) => openWork.begin(group, kind, run) as Effect.Effect<Entered, unknown>

export const beginSession = (openWork: OpenWork, grant: Grant, request: BeginSession): Effect.Effect<Begun, unknown> =>
  inPlace(openWork, grant, request, (group, around) => {
    const options = { ...scopeOptions(grant, request), id: request.sessionId }
    return Effect.map(
      enter(openWork, group, "session", (wait) => runSession(group.engine, around, options, wait)),
      begun,
    )
  })

function verdict(openWork: OpenWork, open: Entered, replay: BeginTask["replay"]): Effect.Effect<Begun> {
  const { group, frame } = open
  const task = frame.task as Task
  const rows = task.recording?.topLevel ?? []
  const bytes = task.recording?.steps.reduce((sum, row) => sum + (row?.text?.length ?? 0) + (row?.args.length ?? 0), 0)
  openWork.charge(group, frame, bytes ?? 0)
  const isStreamed = rows.some((row) => row.text && splitChunks(row.text))
  const miss = whyNotCached(task)
  if (miss || isStreamed || !group.tools.areKnown) {
    const why =
      task.recording && !group.tools.areKnown ? "the request did not list its `tools`" : miss && describe(miss)
    return Effect.succeed({ ...begun(open), cached: false, why: why ?? "a step has to be asked for" })
  }
  const hit = { ...begun(open), cached: true }
  if (replay === "whole") {
    const results = Result.getOrThrow(replayWhole(task)).map((result) => group.toWire(() => result))
    return Effect.as(openWork.finish(open, Exit.succeed(new UnsentResult())), { ...hit, results })
  }
  if (replay !== "steps") return Effect.succeed(hit)
  const recorded = rows.map((row) => ({
    call: callIdOf(row),
    tool: row.tool,
    version: row.version,
    rank: row.rank,
    origins: row.origins,
    args: JSON.parse(row.args) as unknown[],
    result: group.toWire(() => row.text && decode(row.text), row.text),
  }))
  return Effect.succeed({ ...hit, recorded, validForMs: handoverMs(task) })
}

export const beginTask = (openWork: OpenWork, grant: Grant, request: BeginTask): Effect.Effect<Begun, unknown> =>
  inPlace(openWork, grant, request, (group, around) => {
    const options = { ...scopeOptions(grant, request), ttl: request.ttl, version: request.version }
    const keyParts = request.keyParts?.length ? showParts(request.keyParts) : undefined
    return Effect.flatMap(
      enter(openWork, group, "task", (wait) => runTask(group.engine, around, request.key, options, wait, { keyParts })),
      (open) => verdict(openWork, open, request.replay),
    )
  })

export function endScope(
  openWork: OpenWork,
  open: Entered,
  ending: Ending,
  isClean: boolean,
): Effect.Effect<Ended, unknown> {
  const task = open.kind === "task" ? open.frame.task : undefined
  return open.group.inTurn(ending.sequence, () => {
    const result = ending.result === undefined ? new UnsentResult() : open.group.fromWire(ending.result, "result")
    take(open.frame, ending.taken)
    // A recording that was outdated while the client used it is left as it is, not replaced by a run without steps.
    const isKept = !task || !ending.replayed || Result.isSuccess(replayWhole(task))
    const name = ending.error ?? "Discarded"
    const failure = open.frame.engine.errorTexts.worded(Object.assign(new Error(), { name }), ending.errorText ?? name)
    const closed = openWork.finish(open, isClean && isKept ? Exit.succeed(result) : Exit.fail(failure))
    return Effect.andThen(
      closed,
      task ? Effect.map(Deferred.await(task.ended), (summary): Ended => ({ summary })) : Effect.succeed<Ended>({}),
    )
  })
}
