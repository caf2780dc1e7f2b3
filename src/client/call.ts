// One call: answered by the recording in hand, or by the server, or run here between asking and reporting.
import { randomUUID } from "node:crypto"
import * as Result from "effect/Result"
import { accepts, type Definition, didNothing, ambient as localFrames } from "../engine/index.ts"
import { httpLimits } from "../http/limits.ts"
import type { BeginStep, Report, Reported, StepAnswer } from "../http/protocol.ts"
import { decode, encode } from "../values/codec.ts"
import { DuplicateToolCall, InvalidInput, StoreUnavailable } from "../values/errors.ts"
import { hasTooManyValues } from "../values/json.ts"
import { digest } from "../values/keys.ts"
import { MB } from "../values/limits.ts"
import { messageOf } from "../values/thrown.ts"
import { areWritesOff } from "../values/writes-off.ts"
import { Unreachable } from "./connection.ts"
import { ambient, type ClientState, type Frame, groupFor, placement, type RunningStep } from "./frame.ts"
import type { RequestGroup } from "./request-group.ts"
import type { Progress, Traced } from "./trace.ts"

export interface Call {
  readonly client: ClientState
  readonly around: Frame | undefined
  readonly definition: Definition
  readonly args: readonly unknown[]
  readonly request: BeginStep
  /** The tool as `ToolList` has it. A one-off has none. */
  readonly declared: string | undefined
  /** What the engine knows the call by. */
  readonly id: string
  /** As JSON, with secrets masked. */
  readonly shownArgs: () => string
  readonly run: () => unknown
}

type Ending = { readonly value: unknown } | { readonly error: unknown }

export const fromWire = (text: unknown): unknown => decode(text as string)

export const fits = (text: string): boolean =>
  !hasTooManyValues(text) &&
  (text.length * 8 < httpLimits.bodyBytes || Buffer.byteLength(JSON.stringify(text)) < httpLimits.bodyBytes * 0.95)

function reportOf({ client, definition, args }: Call, ending: Ending, progress: Progress): Report {
  const { name } = definition
  if ("error" in ending) {
    const { error } = ending
    const thrown = { name: error instanceof Error ? String(error.name) : "", message: digest(messageOf(error)) }
    const shown = client.errorTexts.of(error, { args, definition })
    return { error: { ...thrown, shown }, nothingHappened: didNothing(definition, error) }
  }
  const { value } = ending
  const failed = !accepts(definition, value)
  const verdict = { failed, nothingHappened: failed && didNothing(definition, value) }
  const text = encode(value, { allowsClasses: false })
  progress.text = Result.getOrUndefined(text)
  if (Result.isSuccess(text) && fits(text.success)) return { ...verdict, result: text.success }
  const why = Result.isFailure(text) ? text.failure : "the result is too large to send"
  client.warn(`unstored ${name}`, `"${name}" cannot be replayed: ${why}. Return plain data.`)
  return { ...verdict, unstorable: true }
}

/**
 * A write's report is owed even by a lost group. If the server has given the write up, the write may have landed after
 * that, so its key spaces are invalidated once more.
 */
async function reportLate({ client, request }: Call, frame: Frame, report: Report): Promise<void> {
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

async function runLive(
  call: Call,
  group: RequestGroup,
  answer: StepAnswer | undefined,
  progress: Progress,
): Promise<unknown> {
  const { client, around, definition } = call
  const { id, idempotencyKey = randomUUID() } = answer ?? {}
  const isWrite = definition.kind === "write"
  const step: RunningStep = { definition, idempotencyKey, reads: [], writes: [] }
  const { mode, namespace } = around ?? client.settings
  const depth = (around?.depth ?? 0) + 1
  const frame: Frame = {
    client,
    group,
    outer: around,
    id,
    mode,
    namespace,
    trace: around?.trace,
    depth,
    step,
    isOver: false,
  }
  if (id) group.enter(id, isWrite)
  if (isWrite) client.writes++
  const tracedBefore = around?.trace?.steps.length
  const ending: Ending = await ambient
    .run(frame, () => new Promise((resolve) => resolve(call.run())))
    .then(
      (value) => ({ value }),
      (error: unknown) => ({ error }),
    )
  frame.isOver = true
  const changes = isWrite || step.writes.length > 0
  try {
    if (id) {
      const report = { ...reportOf(call, ending, progress), reads: step.reads, writes: step.writes }
      // Calls inside it may have run unseen in a lost group, so the result of a read is not handed in late.
      const late = isWrite ? report : { error: { name: "StoreUnavailable" }, writes: step.writes }
      // Nothing is stored for such a step until its task ends, and the server has nothing to say about it.
      const isPlain = tracedBefore !== undefined && tracedBefore === frame.trace?.steps.length && !changes
      const isOwn = definition.kind === "step" || (definition.kind === "read" && call.request.partition === undefined)
      const mayWait = isPlain && isOwn && (progress.text?.length ?? 0) < MB
      const reported =
        mayWait && group.reportWithNext(id, report)
          ? undefined
          : await group.send<Reported>(`steps/${id}/report`, report).catch((error: unknown) => {
              if (!(error instanceof Unreachable)) throw error
              return changes ? reportLate(call, frame, late) : undefined
            })
      if (reported?.warning) client.warn(`step ${definition.name}`, reported.warning)
    } else if ("value" in ending && frame.trace) progress.text = Result.getOrUndefined(encode(ending.value))
  } catch (error) {
    // A tool's own error is never replaced by the server's.
    if ("value" in ending) throw error
  } finally {
    if (changes) client.writes++
    group.leave(id)
  }
  if ("error" in ending) throw ending.error
  return ending.value
}

function served(progress: Progress, source: Progress["source"], text: unknown): unknown {
  progress.source = source
  progress.text = text as string
  return fromWire(text)
}

/** Whether an engine of this process is auditing the code that makes the call, or running it on the side. */
function isInAudit(): boolean {
  const frame = localFrames.getStore()
  return frame?.mode === "audit" || frame?.session?.isGuess === true
}

async function askServer(call: Call, progress: Progress): Promise<unknown> {
  const { client, around, request, definition } = call
  // The server would not know that no write or step may run.
  if (definition.kind !== "read" && definition.kind !== "pure" && isInAudit())
    throw new InvalidInput(`"${definition.name}"`, "is called over HTTP, where an audit cannot leave it out.")
  // The server would record the task without the write, and a later run could replay that whole.
  if (definition.kind === "write" && areWritesOff())
    throw new InvalidInput(
      `The write "${definition.name}"`,
      "cannot be left out over HTTP. Check `slot.backfill` in the job.",
    )
  if (!fits(JSON.stringify(request)))
    throw new InvalidInput(`The arguments of "${definition.name}"`, "are too large to send. Give the tool a `key`.")
  const group = groupFor(client, around)
  const asked = group.send<StepAnswer>("steps", { ...request, ...placement(client, group, around) }, !around)
  const answer = await asked.catch((error: unknown) => {
    if (error instanceof DuplicateToolCall)
      Object.assign(error, {
        args: JSON.parse(call.shownArgs()),
        result: fromWire(error.result),
        at: new Date(error.at),
      })
    const needsServer = definition.once !== false || (request.writes?.length ?? 0) > 0
    if (!(error instanceof Unreachable) || needsServer || (around ?? client.settings).mode === "offline") throw error
    return undefined
  })
  if (answer && answer.source !== "live") return served(progress, answer.source, answer.result)
  progress.reason = answer ? answer.reason : "the server is unavailable"
  return runLive(call, group, answer, progress)
}

function answer(call: Call, progress: Progress): Promise<unknown> {
  const { around, definition, declared } = call
  const local = around?.local
  // The server judged the recording by the tools that it was told of, and knew no one-off's `ttl`.
  if (!local || call.request.repeated || !(declared ? local.tools.has(declared) : definition.ttl === undefined))
    return askServer(call, progress)
  return new Promise((resolve) =>
    local.replay.ask({
      call: call.id,
      version: definition.version,
      onHit: (row) => resolve(served(progress, "replay", row.result)),
      onMiss: () => resolve(askServer(call, progress)),
    }),
  )
}

export function perform(call: Call): Promise<unknown> {
  const { around, definition } = call
  if (!around?.trace) return answer(call, { source: "live" })

  const { trace, depth } = around
  const step: Traced = { tool: definition.name, args: call.shownArgs(), depth, source: "live", status: "unfinished" }
  trace.steps.push(step)
  return answer(call, step).then(
    (result) => {
      step.status = "ok"
      if (step.text === undefined) step.unstored = result
      return result
    },
    (error: unknown) => {
      if (error instanceof DuplicateToolCall) trace.steps.splice(trace.steps.lastIndexOf(step), 1)
      step.status = "failed"
      throw error
    },
  )
}
