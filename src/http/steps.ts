// Steps whose tool runs on a client. Before the client hears "live", the engine has stamped a read, announced a write,
// and claimed the receipt of a `once` write.

import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import {
  advise,
  callOneOff,
  callTool,
  type Definition,
  defineStep,
  type Frame,
  noteOn,
  type Partitioning,
  personalReason,
  reportUsage,
  runningStep,
  type Step,
  stampForClient,
} from "../engine/index.ts"
import { DuplicateToolCall, InvalidInput } from "../values/errors.ts"
import { toSpaces } from "../values/spaces.ts"
import type { Entered, Open, OpenWork, RemoteBody } from "./open-work.ts"
import { expired } from "./problem.ts"
import type { BeginStep, Report, Reported, Spaces, StepAnswer } from "./protocol.ts"
import { type RequestGroup, UnsentResult } from "./request-group.ts"
import { definitionOf, requireVersion } from "./tools.ts"
import type { Place } from "./turns.ts"

/** What the client's tool threw. */
class ToolFailed extends Error {}

/** For a write, "shared" is an ordinary partition value, because it is part of the ids of stored receipts. */
function partitioningFor({ partition, partitionBy, tool }: BeginStep, value: unknown): Partitioning | undefined {
  if (partition === undefined) return undefined
  return {
    by: partitionBy ?? (value === "shared" && tool.kind !== "write" ? "shared" : "instance"),
    valueFor: () => value,
  }
}

/** Makes the call in the engine, with `body` in place of the tool. */
export function callStep(
  around: Frame | undefined,
  request: BeginStep,
  body: RemoteBody,
  open: Open,
  onStep: (step: Step) => void,
) {
  const { group } = open
  const cacheIf = () => open.report?.failed !== true
  const { tool, reads, writes } = request
  const value = (field: "key" | "inputs" | "partition" | "businessKey") => group.fromWire(request[field], field)
  if (request.namespace !== undefined && around && request.namespace !== around.namespace)
    throw new InvalidInput("namespace", "of a step must be that of the task or session around it.")

  if (tool.kind === "step") {
    if (!around?.task) throw new InvalidInput(`Step "${tool.name}"`, "must be `within` a task.")
    if (reads || writes)
      throw new InvalidInput(
        `Step "${tool.name}"`,
        "must send `reads` and `writes` with its report, and not when it begins.",
      )
    requireVersion(tool)
    const { name, kind: _, fingerprint = "", ...options } = tool
    const defined = defineStep(name, fingerprint, { ...options, cacheIf })
    const definition = Result.map(defined, (own) => ({ ...own, origin: request.origin }))
    return callOneOff(
      around,
      around,
      { definition, inputs: value("inputs"), isRepeated: request.repeated },
      body,
      onStep,
    )
  }

  if (request.inputs !== undefined) throw new InvalidInput("inputs", "belongs to a `step`. A tool takes `args`.")
  if ((tool.once === "key") !== (request.businessKey !== undefined))
    throw new InvalidInput("businessKey", `must be sent if the tool has once: "key", and only then.`)
  const args = group.argsFromWire(request.args)
  const declared = definitionOf(tool)
  const spaces = (given: readonly string[] | undefined, field: "reads" | "writes") => {
    const checked = given && toSpaces(given, `${field} of "${tool.name}"`)
    return checked ? () => checked : declared[field]
  }
  if (tool.kind !== "write" && writes?.length)
    throw new InvalidInput(`writes of "${tool.name}"`, `needs kind: "write".`)
  const definition: Definition = {
    ...declared,
    reads: spaces(reads, "reads"),
    writes: spaces(writes, "writes"),
    cacheIf,
    // Only the client has the error that a tool throws. With a `key`, the engine never hands it to an equal call.
    key: () => (request.key === undefined ? args : value("key")),
    isKeyed: request.key !== undefined,
    partitioning: partitioningFor(request, value("partition")),
    once: tool.once === "key" ? () => value("businessKey") : declared.once,
    retryIf: tool.kind === "write" ? () => open.report?.nothingHappened === true : undefined,
  }
  return callTool(around, () => group.engine.root, definition, args, undefined, body, onStep)
}

export function beginStep(
  openWork: OpenWork,
  { group, around }: Place,
  request: BeginStep,
): Effect.Effect<StepAnswer, unknown> {
  let begun: Step | undefined
  const started = openWork.begin(group, "step", (body, open) =>
    callStep(around, request, body, open, (step) => (begun = step)),
  )
  return Effect.mapBoth(started, {
    onFailure: (error) =>
      error instanceof DuplicateToolCall ? Object.assign(error, { result: group.toWire(() => error.result) }) : error,
    onSuccess: (step): StepAnswer => {
      if ("answer" in step) {
        const { source, outcome, ending } = begun as Step
        if (source !== "replay") openWork.charge(group, around, outcome?.text?.length ?? 0)
        const note = around?.task && noteOn(around.task, source, ending?.stored)
        return { source, result: group.toWire(() => step.answer, outcome?.text), note }
      }
      const { id, frame } = step
      const { idempotencyKey } = Result.getOrThrow(runningStep(frame))
      const reason = begun?.reason && advise(begun.reason)
      const stamp = group.needsStamps ? stampForClient(group.engine) : undefined
      return { source: "live", id, reason, idempotencyKey, timeoutMs: group.timeoutMs, stamp }
    },
  })
}

/** Adds the key spaces at once. The effect ends when the writes are announced. */
export function addSpaces({ frame }: Entered, { reads = [], writes = [] }: Spaces) {
  const step = Result.getOrThrow(runningStep(frame))
  Result.getOrThrow(step.reads(reads))
  return Result.getOrThrow(step.writes(writes))
}

function exitOf(group: RequestGroup, { result, error, unstorable }: Report): Exit.Exit<unknown, unknown> {
  const thrown = error && Object.assign(new ToolFailed(error.message), { name: error.name })
  if (thrown) return Exit.fail(group.engine.errorTexts.worded(thrown, error.shown))
  return Exit.succeed(unstorable ? new UnsentResult() : group.fromWire(result, "result"))
}

/** Ends the step at once. The effect ends when the engine has stored what follows from that. */
export function takeReport(openWork: OpenWork, open: Entered, report: Report) {
  const endings = [report.result ?? undefined, report.error, report.unstorable || undefined]
  const given = endings.filter((part) => part !== undefined).length
  if (given > 1 || (given === 0 && report.result !== null))
    throw new InvalidInput("A report", "needs exactly one of `result` (which may be null), `error` and `unstorable`.")
  const exit = exitOf(open.group, report)
  if (report.usage) Result.getOrThrow(reportUsage(report.usage, open.frame))
  void addSpaces(open, report)
  if (report.invalidated) open.frame.step?.live?.basis.taint("write", "it calls invalidate()")
  open.report = report
  if (report.durationMs !== undefined) open.frame.step?.markClientTime(report.durationMs)
  return openWork.finish(open, exit)
}

/** Ends when the store has what the caller may rely on: a write's marks and receipt, or a shared read's cache entry. */
export const reportStep = (openWork: OpenWork, open: Entered, report: Report): Effect.Effect<Reported, unknown> =>
  Effect.flatMap(takeReport(openWork, open, report), (ended) => {
    const { step } = open.frame
    const inner = step?.live?.basis.personalTool
    const warning = inner && `"${step.tool}" is not reused: ${personalReason(inner)}.`
    if (Exit.isSuccess(ended) || Cause.squash(ended.cause) instanceof ToolFailed) return Effect.succeed({ warning })
    return Exit.hasInterrupts(ended) ? Effect.fail(expired()) : Effect.failCause(ended.cause)
  })
