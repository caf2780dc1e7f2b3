// A `once` write does not outdate its own task's earlier reads, because its marks name its act. The mark of a watch
// cannot name it if the statement came from an untracked client. Those reads then run again, as they must if someone
// else made the change. But what they now give may be the write's own effect, so no new write may follow from them.
// The same goes for a read that the write reached, and that runs again only because a definition has changed, or
// because it is made in a transaction or cannot be followed in full.
import * as Effect from "effect/Effect"
import type { Op, StoreError } from "../../store/database.ts"
import type { DoneWrite } from "../../store/writes.ts"
import { IdempotencyConflict } from "../../values/errors.ts"
import { isDefinition, probesFor } from "../../values/spaces.ts"
import type { ReceiptName } from "../rules/identity.ts"
import { type Candidate, judge, outdated } from "../rules/judge.ts"
import type { Recorded } from "../rules/outcome.ts"
import type { Frame } from "../state/frame.ts"
import type { Playback } from "../state/playback.ts"
import type { Step } from "../state/step.ts"
import type { Task } from "../state/task.ts"
import { tasksAround } from "./attempts.ts"

/** Reprise will not serve it, though its author has not asked for that. */
const isWithheld = ({ sawTransaction, needsTtl }: Recorded): boolean => sawTransaction || needsTtl !== undefined

/** False for a step that has expired, or whose tool has changed. It would have run again whoever made the change. */
function isOtherwiseValid(task: Task, candidate: Candidate & { readonly stored: Recorded }): boolean {
  const { stored } = candidate
  const served = isWithheld(stored) ? { ...stored, sawTransaction: undefined, barred: undefined } : stored
  return !judge({ ...candidate, stored: served }, { ...task.asker(), apartness: undefined }, undefined, undefined)
}

const isReachedBy = Effect.fnUntraced(function* (
  { engine: { store }, run: { namespace } }: Task,
  steps: readonly Recorded[],
  writes: string[],
  acts: string | undefined,
): Effect.fn.Return<boolean, StoreError> {
  if (writes.length === 0) return false
  // In a transaction, a read that cannot be followed may have been reached without any mark. So it counts as reached,
  // unless someone else is known to have changed what it read.
  const unfollowed = steps.flatMap(({ sawTransaction, needsTtl, reads }) =>
    sawTransaction && needsTtl ? [reads.filter(([space]) => !isDefinition(space))] : [],
  )
  const changes = yield* Effect.forEach(
    unfollowed,
    (reads) => Effect.map(store.check(namespace, probesFor(reads), acts), (marks) => outdated(reads, marks)),
    { concurrency: "unbounded" },
  )
  if (changes.includes(undefined)) return true
  const probes = steps.flatMap(({ reads }) => probesFor(reads)?.json ?? [])
  return probes.length > 0 && (yield* store.isReachedByOwn({ namespace, probes, acts, writes }))
})

function askOfRecording(task: Task, playback: Playback): Op<boolean> {
  const { recording } = playback
  const receipts = recording.topLevel.flatMap(({ acts = [] }) =>
    acts.flatMap(([receipt, , act]) => (act ? receipt : [])),
  )
  // A step inside another is called only if that one runs again. What a write reads is that write's own affair.
  const opened = new Set<number | undefined>([undefined])
  const steps: Recorded[] = []
  for (const stored of recording.steps) {
    if (!stored || !opened.has(stored.parent)) continue
    const isValid = isOtherwiseValid(task, { from: "recording", stored, recording })
    const isInQuestion = isWithheld(stored) || outdated(stored.reads, playback.marksOn(stored)) !== undefined
    if (isValid && isInQuestion) steps.push(stored)
    if (stored.kind !== "write" && (!isValid || isInQuestion)) opened.add(stored.position)
  }
  return isReachedBy(task, steps, receipts, playback.excused)
}

/** A retry is handed every other read as the failed run saw it. */
const askOfAttempt = Effect.fnUntraced(function* (task: Task): Effect.fn.Return<DoneWrite[], StoreError> {
  const steps = [...(task.attempt.handed?.values() ?? [])].filter(
    (stored) => stored.sawTransaction && isOtherwiseValid(task, { from: "attempt", stored }),
  )
  if (steps.length === 0) return []
  const writes = yield* task.engine.store.attemptWrites(task.run.taskId)
  const receipts = writes.map(({ receipt }) => receipt)
  const acts = JSON.stringify(Object.fromEntries(writes.map(({ act }) => [act, 1])))
  return (yield* isReachedBy(task, steps, receipts, acts)) ? writes : []
})

/** Refuses a write that no earlier run made, while one that it did make with that tool has not been asked for again. */
export const refuseEcho = Effect.fnUntraced(function* (
  frame: Frame,
  step: Step,
  { receipt }: ReceiptName,
): Effect.fn.Return<void, StoreError | IdempotencyConflict> {
  const tasks = tasksAround(frame)
  for (const task of tasks) {
    const { playback, attempt } = task
    // The first write asks, since its own marks may take the place of those in question.
    if (playback?.excused) playback.mayHaveOutdatedItself ??= yield* askOfRecording(task, playback)
    if (attempt.handed) attempt.echoes ??= yield* askOfAttempt(task)
    const recorded = playback?.mayHaveOutdatedItself ? playback.writesOf(step.tool) : undefined
    const failed = attempt.echoes?.filter(({ tool }) => tool === step.tool) ?? []
    if (!recorded && failed.length === 0) continue
    task.asked.add(receipt)
    if (recorded?.has(receipt) || failed.some((write) => write.receipt === receipt)) continue
    for (const [id, { args }] of [...(recorded ?? []), ...failed.map((write) => [write.receipt, write] as const)]) {
      if (tasks.some(({ asked }) => asked.receipts.has(id))) continue
      for (const each of tasks) each.mustKeepEarlierRun = true
      return yield* new IdempotencyConflict(step.tool, id, { why: "own change", earlier: args, now: step.shownArgs() })
    }
  }
})
