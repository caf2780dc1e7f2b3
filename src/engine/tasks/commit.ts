// The end of a task: on a clean exit, its recording and its per-call entries are published in one statement.
import { performance } from "node:perf_hooks"
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Semaphore from "effect/Semaphore"
import type { Publication, RecordingHead } from "../../store/commits.ts"
import { FOREVER } from "../../values/limits.ts"
import { probesFor } from "../../values/spaces.ts"
import { printable } from "../../values/text.ts"
import type { Recorded, RunSummary, Step, Task } from "../model.ts"
import { orElseInOutage } from "../outage.ts"
import { errorName } from "../steps/outcome.ts"
import { publishStep } from "../steps/publishing.ts"
import { ownActs, stepLine, toRecorded } from "../steps/rows.ts"
import { discharge } from "../writes/resumes.ts"
import { release } from "./opening.ts"
import { topLevel } from "./verdict.ts"

function groupedBy<Key>(rows: Iterable<Recorded | undefined>, outerOf: (row: Recorded) => Key | undefined) {
  const groups = new Map<Key, Recorded[]>()
  for (const row of rows) {
    const outer = row && outerOf(row)
    if (!row || outer === undefined) continue
    if (!groups.has(outer)) groups.set(outer, [])
    groups.get(outer)?.push(row)
  }
  return groups
}

/** This run's steps as rows. One that was replayed or resumed brings along the steps that were stored inside it. */
function rowsOf(task: Task, positions: Map<Step | undefined, number>): Recorded[] {
  const { recording, resumes } = task
  const rows: Recorded[] = []
  const recorded = groupedBy(recording?.steps ?? [], ({ parent }) => parent)
  const resumed = groupedBy(resumes?.values() ?? [], ({ outer }) => outer)
  const childrenOf = (row: Recorded): Recorded[] | undefined => {
    if (resumes?.get(row.slot) !== row) return recorded.get(row.position)
    // The failed attempt may itself have replayed it.
    const replayed = recording?.bySlot.get(row.slot)
    return resumed.get(row.slot) ?? (replayed?.at === row.at ? recorded.get(replayed.position) : undefined)
  }
  const carry = (from: Recorded, parent: number): void => {
    for (const child of childrenOf(from) ?? []) {
      const position = rows.length
      rows.push({ ...child, parent, outer: undefined, position, source: "replay", reason: undefined })
      carry(child, position)
    }
  }
  for (const step of task.steps) {
    if (step.isRefused) continue
    const position = rows.length
    positions.set(step, position)
    rows.push(toRecorded(step, position, positions.get(step.frame.step)))
    const isStored = step.source === "resumed" || step.recorded === recording?.bySlot.get(step.slot)
    if (step.recorded?.slot === step.slot && isStored) carry(step.recorded, position)
  }
  return rows
}

function recordingOf(task: Task, rows: readonly Recorded[], published: ReadonlySet<unknown>): RecordingHead {
  const top = rows.filter((row) => row.parent === undefined)
  for (const row of top) for (const [receipt, tool] of row.acts ?? []) task.receipts.set(receipt, tool)
  return {
    namespace: task.namespace,
    key: printable(task.key),
    version: task.version,
    replayable: !task.isOverfull && top.every((row) => !row.barred && !row.isPrivate),
    probes: probesFor(top.flatMap((row) => row.reads)),
    acts: ownActs(top),
    ms: performance.now() - task.startedAt,
    ttl: task.ttl,
    validUntil: top.reduce((end, row) => Math.min(end, row.until, row.oldest + task.ttl), FOREVER),
    receipts: task.receipts,
    steps: rows.map((row) => stepLine(row, published.has(row.position) ? task.namespace : undefined)),
  }
}

function summarise(task: Task): { -readonly [K in keyof RunSummary]: RunSummary[K] } {
  const kept = task.isKept && task.recording ? topLevel(task.recording) : []
  let replayedSteps = kept.length
  let savedMs = kept.reduce((sum, { ms }) => sum + ms, 0)
  let liveSteps = 0
  let first: Step | undefined
  let isFromRecording = kept.length > 0
  let isAllReplayed = true
  for (const step of task.steps) {
    const { source, outcome } = step
    if (step.isRefused) continue
    isFromRecording ||= source === "replay" || source === "resumed"
    isAllReplayed &&= source === "replay" || source === "dedup"
    if (source === "live") {
      liveSteps++
      first ??= step
    } else {
      replayedSteps++
      savedMs += outcome?.ms ?? 0
    }
  }
  const isHit = isAllReplayed && (isFromRecording || !task.miss)
  const outcome = isHit ? "hit" : isFromRecording ? "partial" : "miss"
  const why = isHit
    ? undefined
    : first?.reason && task.recording
      ? `${first.definition.name}: ${first.reason}`
      : task.miss
  return { outcome, recorded: false, liveSteps, replayedSteps, why, durationMs: 0, savedMs }
}

/** Whether the store now holds this run. */
const commit = Effect.fnUntraced(function* (task: Task, isHit: boolean) {
  const { engine } = task
  const isUnchanged = task.isKept || (isHit && !task.miss)
  const positions = new Map<Step | undefined, number>()
  const rows = isUnchanged ? undefined : rowsOf(task, positions)
  const publication: Publication = { entries: [], keys: [] }
  const published = new Set<number | undefined>()
  for (const step of task.finished)
    if (publishStep(publication, step, positions.has(step))) published.add(positions.get(step))
  const resumed = task.resumes !== undefined || task.claims !== undefined
  const run = { task: task.id, holder: task.run, resumed, recording: rows && recordingOf(task, rows, published) }
  const sent = orElseInOutage(engine, engine.store.commit(run, publication), undefined)
  const isAccepted = yield* Effect.orElseSucceed(sent, () => undefined)
  if (isAccepted === false && !isUnchanged)
    engine.warn("lease lost", `A run of "${task.key}" lost its lease to another run, so it was not recorded.`)
  if (isAccepted !== undefined) {
    task.lease = "none"
    engine.store.leases.drop(task.run)
  }
  return isAccepted === true
})

export const closeTask = Effect.fnUntraced(function* (task: Task, exit: Exit.Exit<unknown, unknown>) {
  // A `once` write that was called and not awaited still gets its claim.
  if (task.claims) yield* Semaphore.withPermit(task.claims, Effect.void)
  task.session.closed = true
  const summary = summarise(task)
  if (Exit.isSuccess(exit)) {
    const isHit = summary.outcome === "hit"
    summary.recorded = task.lease === "held" ? yield* commit(task, isHit) : isHit
  } else {
    summary.outcome = "failed"
    summary.why = Cause.hasInterruptsOnly(exit.cause)
      ? "interrupted"
      : `failed with ${errorName(Cause.squash(exit.cause))}`
  }
  if (task.lease === "held") yield* release(task)
  if (task.parent) discharge(task)

  summary.durationMs = performance.now() - task.startedAt
  for (const observer of task.engine.observers) observer.onRun?.(task, summary)
  Deferred.doneUnsafe(task.ended, Exit.succeed(summary))
})
