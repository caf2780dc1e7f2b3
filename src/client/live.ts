// Running a call's tool in this process, and reporting to the server how it ended.
import { randomUUID } from "node:crypto"
import { performance } from "node:perf_hooks"
import * as Result from "effect/Result"
import { accepts, didNothing } from "../engine/index.ts"
import type { Report, Reported } from "../http/protocol.ts"
import { encode } from "../values/codec.ts"
import { StoreUnavailable } from "../values/errors.ts"
import { digest } from "../values/keys.ts"
import { messageOf } from "../values/thrown.ts"
import type { Call } from "./call.ts"
import { Unreachable } from "./connection.ts"
import { ambient, type Frame, isInOpenTask, type RunningStep } from "./frame.ts"
import type { RequestGroup } from "./request-group.ts"
import type { Progress } from "./trace.ts"
import { resultToWire } from "./wire.ts"

/** What the server knows of a step that is about to run. It has no `id` if the server was not reached. */
export interface Start {
  readonly id?: string | undefined
  readonly idempotencyKey?: string | undefined
  readonly isUnasked?: true
}

type Ending = { readonly value: unknown } | { readonly error: unknown }

function reportOf({ client, definition, args }: Call, ending: Ending, progress: Progress): Report {
  const { name } = definition
  if ("error" in ending) {
    const { error } = ending
    // The message may hold secrets. The server only compares it, so a digest will do, and people see the masked text.
    const thrown = { name: error instanceof Error ? String(error.name) : "", message: digest(messageOf(error)) }
    const shown = client.errorTexts.of(error, { args, definition })
    return { error: { ...thrown, shown }, nothingHappened: didNothing(definition, error) }
  }
  const { value } = ending
  const failed = !accepts(definition, value)
  const verdict = failed ? { failed, nothingHappened: didNothing(definition, value) } : undefined
  const text = resultToWire(value)
  if (Result.isSuccess(text)) return { result: (progress.text = text.success), ...verdict }
  client.warn(`unstored ${name}`, `"${name}" cannot be replayed: ${text.failure}. Return plain data.`)
  return { unstorable: true, ...verdict }
}

/**
 * A step that has changed data is reported even if its group is lost. The server may have given the step up before the
 * change landed. So if it refuses the report, the step's key spaces are invalidated once more.
 */
async function reportInLostGroup({ client, request, definition }: Call, frame: Frame, whole: Report): Promise<void> {
  // The server may have missed calls inside a read, so the read's result must not be stored.
  const report = definition.kind === "write" ? whole : { error: { name: "StoreUnavailable" }, writes: whole.writes }
  const post = (path: string, body: object) => client.connection.post(path, body, client.connection.timeoutMs)
  await post(`steps/${frame.id}/report`, report).catch(async (error: unknown) => {
    const spaces = [...(request.writes ?? []), ...(report.writes ?? [])]
    const isMarked = await post("invalidations", { spaces, namespace: frame.namespace }).then(Boolean, () => false)
    if (isMarked && !request.tool.once) return
    const { reason = messageOf(error), code } = error as Partial<StoreUnavailable>
    const message = `"${request.tool.name}" did run, but the server could not be told: ${reason}. It will treat the write as one whose process died.`
    throw Object.assign(new StoreUnavailable(reason, code, true), { message })
  })
}

/** No other run can use the result of such a step before its task ends, so its report is in no hurry. */
const isPrivateToTask = ({ around, definition: { kind }, request }: Call): boolean =>
  isInOpenTask(around) && (kind === "step" || (kind === "read" && request.partition === undefined))

const sizeOf = ({ result, error, reads = [] }: Report): number =>
  ((result ?? error?.shown ?? "") as string).length + reads.join().length

export async function runLive(call: Call, group: RequestGroup, start: Start, progress: Progress): Promise<unknown> {
  const { client, around, definition } = call
  const { id, idempotencyKey = randomUUID(), isUnasked = false } = start
  const isWrite = definition.kind === "write"
  const step: RunningStep = { definition, idempotencyKey, isUnasked, reads: [], writes: [] }
  const { mode, namespace } = around ?? client.settings
  const trace = around?.trace
  const depth = (around?.depth ?? 0) + 1
  const frame: Frame = { client, group, outer: around, id, mode, namespace, trace, depth, step, isOver: false }
  if (id) group.enter(id, isWrite ? "write" : "step")
  if (isWrite) client.writes++
  const startedAt = performance.now()
  const ending: Ending = await ambient
    .run(frame, () => new Promise((resolve) => resolve(call.run())))
    .then(
      (value) => ({ value }),
      (error: unknown) => ({ error }),
    )
  const durationMs = Math.round((performance.now() - startedAt) * 1000) / 1000
  frame.isOver = true
  const hasWritten = isWrite || step.writes.length > 0
  try {
    if (id) {
      const report = {
        ...reportOf(call, ending, progress),
        reads: step.reads,
        writes: step.writes,
        invalidated: step.hasInvalidated,
      }
      const timed = { durationMs, ...report }
      // The server may have a warning about a step that held other calls, so that step waits for an answer.
      const mayDefer = !hasWritten && !step.hasInnerCalls && isPrivateToTask(call)
      if (!(mayDefer && group.defer({ id, report: timed }, sizeOf(report)))) {
        const reported = await group
          .send<Reported>(`steps/${id}/report`, isUnasked ? timed : report)
          .catch((error: unknown) => {
            if (!(error instanceof Unreachable)) throw error
            return hasWritten ? reportInLostGroup(call, frame, report) : undefined
          })
        if (reported?.warning) client.warn(`step ${definition.name}`, reported.warning)
      }
    } else if ("value" in ending && trace) progress.text = Result.getOrUndefined(encode(ending.value))
  } catch (error) {
    // A tool's own error is never replaced by the server's.
    if ("value" in ending) throw error
  } finally {
    if (hasWritten) client.writes++
    group.leave(id)
  }
  if ("error" in ending) throw ending.error
  return ending.value
}
