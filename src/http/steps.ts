// Steps whose tool runs on a client. The engine has stamped, announced or claimed a step before the client hears "live".

import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import {
  callOneOff,
  callTool,
  type Frame,
  frameOn,
  type Observer,
  reportUsage,
  runningStep,
  type Step,
} from "../engine/index.ts"
import { DuplicateToolCall, InvalidInput } from "../values/errors.ts"
import type { Grant } from "./access.ts"
import type { Desk, Entered, Open, Wait } from "./desk.ts"
import type { BeginStep, Report, Spaces, StepAnswer } from "./protocol.ts"
import { inPlace } from "./scopes.ts"
import { definitionOf, requireVersion } from "./tools.ts"
import { expired, UnsentResult, type Visit } from "./visit.ts"

/** What the client's tool threw. */
class ToolFailed extends Error {}

/** By its `cacheIf`, which is made anew for each request: the step that the engine made of that request. */
const finished = new WeakMap<object, Step>()
export const stepFinder: Observer = {
  onStep: (step) => {
    if (step.definition.cacheIf) finished.set(step.definition.cacheIf, step)
  },
}

function call(around: Frame | undefined, request: BeginStep, wait: Wait, open: Open, cacheIf: () => boolean) {
  const { visit } = open
  const { tool, reads, writes } = request
  const value = (field: "key" | "inputs" | "partition" | "businessKey") => visit.fromWire(request[field], field)
  if (request.namespace !== undefined && around && request.namespace !== around.namespace)
    throw new InvalidInput("namespace", "of a step is that of the scope which it is within.")

  if (tool.kind === "step") {
    if (!around?.task) throw new InvalidInput(`Step "${tool.name}"`, "must be `within` a task.")
    if (reads || writes) throw new InvalidInput(`Step "${tool.name}"`, "gives its key spaces when it reports.")
    requireVersion(tool)
    const { name, kind: _, fingerprint = "", ...options } = tool
    return callOneOff(
      around,
      frameOn(around, request.branch),
      name,
      fingerprint,
      { ...options, cacheIf, inputs: value("inputs") },
      wait,
    )
  }

  if (request.inputs !== undefined) throw new InvalidInput("inputs", "belongs to a `step`. A tool takes `args`.")
  if ((tool.once === "key") !== (request.businessKey !== undefined))
    throw new InvalidInput("businessKey", `goes with once: "key", and each needs the other.`)
  const args = visit.argsFromWire(request.args)
  const definition = definitionOf(tool, {
    reads,
    writes,
    cacheIf,
    // With a `key`, the engine does not hand one caller's failure to another, who could not be given the error.
    key: () => (request.key === undefined ? args : value("key")),
    partition: request.partition === undefined ? "shared" : () => value("partition"),
    ...(tool.kind === "write" && {
      once: () => value("businessKey"),
      retryIf: () => open.report?.nothingHappened === true,
    }),
  })
  return callTool(
    around,
    () => visit.engine.root,
    { ...definition, isKeyed: request.key !== undefined },
    args,
    undefined,
    wait,
  )
}

export const beginStep = (desk: Desk, grant: Grant, request: BeginStep, bytes: number) =>
  inPlace(desk, grant, request, (visit, around): Effect.Effect<StepAnswer, unknown> => {
    let opened: Open | undefined
    const cacheIf = () => opened?.report?.failed !== true
    const started = desk.begin(visit, "step", (wait, open) => call(around, request, wait, (opened = open), cacheIf))
    desk.charge(visit, around, bytes)
    return Effect.mapBoth(started, {
      onFailure: (error) =>
        error instanceof DuplicateToolCall ? Object.assign(error, { result: visit.toWire(() => error.result) }) : error,
      onSuccess: (step): StepAnswer => {
        if ("answer" in step) {
          const { source, outcome } = finished.get(cacheIf) as Step
          if (source !== "replay") desk.charge(visit, around, outcome?.text?.length ?? 0)
          return { source, result: visit.toWire(() => step.answer, outcome?.text) }
        }
        const { id, frame } = step
        const { idempotencyKey } = runningStep(frame)
        return { source: "live", id, reason: frame.step?.reason, idempotencyKey, timeoutMs: visit.timeoutMs }
      },
    })
  })

/** Starts at once. The effect ends when the writes are announced. */
export function addSpaces({ frame, visit }: Entered, { reads = [], writes = [] }: Spaces) {
  visit.touch()
  const step = runningStep(frame)
  // As one argument each: a long list must not be spread.
  step.reads(reads as never)
  return step.writes(writes as never)
}

function exitOf(visit: Visit, { result, error, unstorable }: Report): Exit.Exit<unknown, unknown> {
  if (error) return Exit.fail(Object.assign(new ToolFailed(error.message), { name: error.name }))
  return Exit.succeed(unstorable ? new UnsentResult() : visit.fromWire(result, "result"))
}

/** Ends when the step is stored as far as it has to be: a write's marks and receipt, a lone read's entry. */
export const reportStep = (desk: Desk, open: Entered, report: Report, bytes: number) =>
  open.visit.inTurn(report.sequence, () => {
    const endings = [report.result ?? undefined, report.error, report.unstorable || undefined]
    const given = endings.filter((part) => part !== undefined).length
    if (given > 1 || (given === 0 && report.result !== null))
      throw new InvalidInput("A report", "needs exactly one of `result` (which may be null), `error` and `unstorable`.")
    const exit = exitOf(open.visit, report)
    if (report.usage) reportUsage(report.usage, open.frame)
    void addSpaces(open, report)
    open.report = report
    desk.charge(open.visit, open.frame, bytes)
    return Effect.flatMap(desk.finish(open, exit), (ended) => {
      if (Exit.isSuccess(ended) || Cause.squash(ended.cause) instanceof ToolFailed) return Effect.succeed({})
      return Exit.hasInterrupts(ended) ? Effect.fail(expired()) : Effect.failCause(ended.cause)
    })
  })
