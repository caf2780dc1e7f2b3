// The end of a task. On a clean exit its recording is stored in one statement, and then the run is reported.
import { performance } from "node:perf_hooks"
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { NewRecording } from "../../store/tasks.ts"
import { groupBy } from "../../values/groups.ts"
import { FOREVER } from "../../values/limits.ts"
import { probesFor } from "../../values/spaces.ts"
import { printable } from "../../values/text.ts"
import { endOf } from "../rules/expiry.ts"
import type { Recorded } from "../rules/outcome.ts"
import { describe, NEW, type Reason } from "../rules/reason.ts"
import { errorName } from "../rules/results.ts"
import { actsOf, encodeStep } from "../rules/rows.ts"
import type { RunSummary } from "../state/engine.ts"
import { orElseInOutage } from "../state/outage.ts"
import type { Step } from "../state/step.ts"
import type { Task } from "../state/task.ts"

/** This run's steps as rows. One that was replayed or resumed brings along the steps that were stored inside it. */
function rowsOf({ recording, attempt: { handed }, trace }: Task): Recorded[] {
  const recorded = groupBy(recording?.steps.filter((row) => row !== undefined) ?? [], ({ parent }) => parent)
  const resumed = groupBy(handed?.values() ?? [], ({ outer }) => outer)
  const childrenOf = (row: Recorded): Recorded[] | undefined => {
    // A resumed step may have been replayed by the failed attempt, which then did not call the steps inside it.
    const replayed = recording?.bySlot.get(row.slot)
    const inAttempt = handed?.get(row.slot) === row ? resumed.get(row.slot) : undefined
    return inAttempt ?? (replayed?.at === row.at ? recorded.get(replayed.position) : undefined)
  }
  const rows: Recorded[] = []
  const carry = (from: Recorded, parent: number): void => {
    for (const child of childrenOf(from) ?? []) {
      const position = rows.length
      rows.push({ ...child, parent, outer: undefined, position, source: "replay", reason: undefined })
      carry(child, position)
    }
  }
  const positions = new Map<Step | undefined, number>()
  for (const step of trace.steps) {
    if (step.isRefused) continue
    const position = rows.length
    if (step.live) positions.set(step, position)
    rows.push(step.toRecorded(position, positions.get(step.parent), undefined))
    if (step.ending?.stored) carry(step.ending.stored, position)
  }
  return rows
}

function recordingOf(task: Task): NewRecording {
  const { run, settings, trace, engine } = task
  const { ttl, version } = settings
  // `lookup` and `why` cannot know that the task was given its `ttl`. So the field that only a default `ttl` uses is left out.
  const rows = ttl.isGiven ? rowsOf(task).map((row) => ({ ...row, oldestWithoutTtl: undefined })) : rowsOf(task)
  const top = rows.filter(({ parent }) => parent === undefined)
  return {
    namespace: run.namespace,
    key: printable(run.key),
    keyParts: run.keyParts,
    version,
    replayable: !trace.isOverfull && top.every(({ barred, isPrivate }) => !barred && !isPrivate),
    probes: probesFor(top.flatMap(({ reads }) => reads)),
    acts: actsOf(top),
    ms: performance.now() - run.startedAt,
    ttl: ttl.ms,
    validUntil: top.reduce((end, row) => Math.min(end, endOf(row, undefined, ttl)), FOREVER),
    aheadMs: engine.clock.aheadMs,
    steps: rows.map(encodeStep),
  }
}

/** A hit is a run that its recording answered whole. */
function outcomeOf({ trace, isKept, miss }: Task): "hit" | "partial" | "miss" {
  let isFromRecording = isKept
  let isAllReplayed = true
  for (const { source, isRefused } of trace.steps) {
    isFromRecording ||= source === "replay" || source === "resumed"
    isAllReplayed &&= isRefused || source === "replay" || source === "dedup"
  }
  if (isAllReplayed && (isFromRecording || !miss)) return "hit"
  return isFromRecording ? "partial" : "miss"
}

/** Answers whether the store now holds this run. */
export function commit(task: Task): Effect.Effect<boolean> {
  const { engine, run, lease, attempt } = task
  const isHit = outcomeOf(task) === "hit"
  if (lease.state !== "held") return Effect.succeed(isHit)
  const mustStay = task.mustKeepEarlierRun
  const recording = mustStay || task.isKept || (isHit && !task.miss) ? undefined : recordingOf(task)
  const sent = engine.store.commit({
    task: run.taskId,
    holder: run.id,
    hasAttempt: attempt.mayBeStored && !mustStay,
    recording,
  })
  return orElseInOutage(engine, sent, undefined).pipe(
    Effect.orElseSucceed(() => undefined),
    Effect.map((isAccepted) => {
      if (isAccepted !== undefined) lease.forget()
      if (isAccepted === false && recording)
        engine.warn("lease lost", `A run of "${run.key}" lost its lease to another run, so it was not recorded.`)
      return isAccepted === true && !mustStay
    }),
  )
}

function whyNoHit({ trace, recording, miss }: Task): Reason {
  const steps = trace.steps.filter(({ isRefused }) => !isRefused)
  const live = steps.find(({ source }) => source === "live")
  if (live?.reason && recording) return { _tag: "Step", tool: live.tool, reason: live.reason }
  // A valid recording lacks a call that is new, whatever answers that call.
  const other = steps.find(({ source }) => source !== "replay" && source !== "dedup")
  return miss ?? (other ? { _tag: "Step", tool: other.tool, reason: NEW } : NEW)
}

const whyFailed = (cause: Cause.Cause<unknown>): string =>
  Cause.hasInterruptsOnly(cause) ? "interrupted" : `failed with ${errorName(Cause.squash(cause))}`

export function report(task: Task, exit: Exit.Exit<unknown, unknown>, recorded: boolean): Effect.Effect<void> {
  const { engine, run, trace } = task
  const kept = (task.isKept && task.recording?.topLevel) || []
  let [liveSteps, replayedSteps, savedMs] = [0, kept.length, kept.reduce((sum, { ms }) => sum + ms, 0)]
  for (const step of trace.steps) {
    if (step.isRefused) continue
    if (step.source === "live") liveSteps++
    else replayedSteps++
    if (step.source !== "live") savedMs += step.outcome?.ms ?? 0
  }
  const outcome = Exit.isSuccess(exit) ? outcomeOf(task) : "failed"
  const reason = outcome === "hit" ? undefined : whyNoHit(task)
  const why = Exit.isFailure(exit) ? whyFailed(exit.cause) : reason && describe(reason)
  const summary: RunSummary = {
    outcome,
    recorded,
    liveSteps,
    replayedSteps,
    why,
    durationMs: performance.now() - run.startedAt,
    savedMs,
  }
  for (const observer of engine.observers) observer.onRun?.(run, summary, trace.steps, exit)
  Deferred.doneUnsafe(task.ended, Exit.succeed(summary))
  if (Exit.isSuccess(exit)) return Effect.void
  return Effect.forEach([...engine.observers], ({ afterFailure }) => afterFailure ?? Effect.void, { discard: true })
}
