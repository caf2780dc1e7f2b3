// Steps whose tool runs on a client. The engine has stamped, announced or claimed a step before the client hears "live".

import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import {
  advise,
  callOneOff,
  callTool,
  defineStep,
  type Frame,
  type Partitioning,
  personalReason,
  reportUsage,
  runningStep,
  type Step,
} from "../engine/index.ts"
import { DuplicateToolCall, InvalidInput } from "../values/errors.ts"
import type { Grant } from "./access.ts"
import type { Entered, Open, OpenWork, Wait } from "./open-work.ts"
import type { BeginStep, Report, Spaces, StepAnswer } from "./protocol.ts"
import { expired, type RequestGroup, UnsentResult } from "./request-group.ts"
import { inPlace } from "./scopes.ts"
import { definitionOf, requireVersion } from "./tools.ts"

/** What the client's tool threw. */
class ToolFailed extends Error {}

/** A write's receipt has always had the text "shared" in its id, so there it is a value like any other. */
function partitioningFor({ partition, partitionBy, tool }: BeginStep, value: unknown): Partitioning | undefined {
  if (partition === undefined) return undefined
  return {
    by: partitionBy ?? (value === "shared" && tool.kind !== "write" ? "shared" : "instance"),
    valueFor: () => value,
  }
}

function call(around: Frame | undefined, request: BeginStep, wait: Wait, open: Open, onStep: (step: Step) => void) {
  const { group } = open
  const cacheIf = () => open.report?.failed !== true
  const { tool, reads, writes } = request
  const value = (field: "key" | "inputs" | "partition" | "businessKey") => group.fromWire(request[field], field)
  if (request.namespace !== undefined && around && request.namespace !== around.namespace)
    throw new InvalidInput("namespace", "of a step is that of the scope which it is within.")

  if (tool.kind === "step") {
    if (!around?.task) throw new InvalidInput(`Step "${tool.name}"`, "must be `within` a task.")
    if (reads || writes) throw new InvalidInput(`Step "${tool.name}"`, "gives its key spaces when it reports.")
    requireVersion(tool)
    const { name, kind: _, fingerprint = "", ...options } = tool
    const defined = defineStep(name, fingerprint, { ...options, cacheIf })
    const definition = Result.map(defined, (own) => ({ ...own, origin: request.origin }))
    return callOneOff(
      around,
      around,
      { definition, inputs: value("inputs"), isRepeated: request.repeated },
      wait,
      onStep,
    )
  }

  if (request.inputs !== undefined) throw new InvalidInput("inputs", "belongs to a `step`. A tool takes `args`.")
  if ((tool.once === "key") !== (request.businessKey !== undefined))
    throw new InvalidInput("businessKey", `goes with once: "key", and each needs the other.`)
  const args = group.argsFromWire(request.args)
  const definition = definitionOf(tool, {
    reads,
    writes,
    cacheIf,
    // With a `key`, the engine does not hand one caller's failure to another, who could not be given the error.
    key: () => (request.key === undefined ? args : value("key")),
    ...(tool.kind === "write" && {
      once: () => value("businessKey"),
      retryIf: () => open.report?.nothingHappened === true,
    }),
  })
  return callTool(
    around,
    () => group.engine.root,
    { ...definition, isKeyed: request.key !== undefined, partitioning: partitioningFor(request, value("partition")) },
    args,
    undefined,
    wait,
    onStep,
  )
}

/** A write's report must have an answer of its own, which says that its receipt and its marks are stored. */
function takePrevious(
  openWork: OpenWork,
  grant: Grant,
  group: RequestGroup,
  { id, report }: NonNullable<BeginStep["previous"]>,
): void {
  const open = openWork.get(grant, id, "step")
  if (open.group !== group || open.frame.step?.definition.kind === "write" || report.writes?.length)
    throw new InvalidInput("previous", "must be a step of the same task that writes nothing.")
  void takeReport(openWork, open, report, 0)
}

export const beginStep = (openWork: OpenWork, grant: Grant, request: BeginStep, bytes: number) =>
  inPlace(openWork, grant, request, (group, around): Effect.Effect<StepAnswer, unknown> => {
    if (request.previous) takePrevious(openWork, grant, group, request.previous)
    let begun: Step | undefined
    const started = openWork.begin(group, "step", (wait, open) =>
      call(around, request, wait, open, (step) => (begun = step)),
    )
    openWork.charge(group, around, bytes)
    return Effect.mapBoth(started, {
      onFailure: (error) =>
        error instanceof DuplicateToolCall ? Object.assign(error, { result: group.toWire(() => error.result) }) : error,
      onSuccess: (step): StepAnswer => {
        if ("answer" in step) {
          const { source, outcome } = begun as Step
          if (source !== "replay") openWork.charge(group, around, outcome?.text?.length ?? 0)
          return { source, result: group.toWire(() => step.answer, outcome?.text) }
        }
        const { id, frame } = step
        const { idempotencyKey } = Result.getOrThrow(runningStep(frame))
        const reason = begun?.reason && advise(begun.reason)
        return { source: "live", id, reason, idempotencyKey, timeoutMs: group.timeoutMs }
      },
    })
  })

/** Starts at once. The effect ends when the writes are announced. */
export function addSpaces({ frame, group }: Entered, { reads = [], writes = [] }: Spaces) {
  group.touch()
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
function takeReport(openWork: OpenWork, open: Entered, report: Report, bytes: number) {
  const endings = [report.result ?? undefined, report.error, report.unstorable || undefined]
  const given = endings.filter((part) => part !== undefined).length
  if (given > 1 || (given === 0 && report.result !== null))
    throw new InvalidInput("A report", "needs exactly one of `result` (which may be null), `error` and `unstorable`.")
  const exit = exitOf(open.group, report)
  if (report.usage) Result.getOrThrow(reportUsage(report.usage, open.frame))
  void addSpaces(open, report)
  open.report = report
  openWork.charge(open.group, open.frame, bytes)
  return openWork.finish(open, exit)
}

/** Ends when the step is stored as far as it has to be: a write's marks and receipt, a lone read's entry. */
export const reportStep = (openWork: OpenWork, open: Entered, report: Report, bytes: number) =>
  open.group.inTurn(report.sequence, () => {
    return Effect.flatMap(takeReport(openWork, open, report, bytes), (ended) => {
      const { step } = open.frame
      const inner = step?.live?.basis.personalTool
      const warning = inner && `"${step.tool}" is not reused: ${personalReason(inner)}.`
      if (Exit.isSuccess(ended) || Cause.squash(ended.cause) instanceof ToolFailed) return Effect.succeed({ warning })
      return Exit.hasInterrupts(ended) ? Effect.fail(expired()) : Effect.failCause(ended.cause)
    })
  })
