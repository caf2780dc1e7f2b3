// Order in a replay. Steps are matched by identity, but a race and a one-off without inputs depend on what finished
// first, so results are handed out in the order in which they were recorded.

import { performance } from "node:perf_hooks"
import { setImmediate } from "node:timers"
import * as Effect from "effect/Effect"
import { conflicts } from "../../values/branch.ts"
import { SECOND } from "../../values/limits.ts"
import { type Agreement, type Recorded, type Recording, type Step, type Task, wasOvertaken } from "../model.ts"
import { pollDelay } from "../polling.ts"
import { hasTwins, ownsRow } from "./occurrences.ts"
import { rowFor } from "./tries.ts"

/** How long a run waits, in all, for branches that something other than a step is holding up. */
const PATIENCE_MS = SECOND

/** Whether a result must wait its turn. Handed out at once, it would finish before calls that it had overlapped. */
export const needsTurn = ({ recording }: Task, recorded: Recorded): boolean =>
  wasOvertaken(recorded) || (recording?.isParallel === true && recorded.parent === undefined)

/**
 * Waits until the program has nothing left to do but wait for steps of this rank and later. One waiter goes on per
 * turn of the event loop, so a step that is never called again holds nobody up.
 */
export const awaitTurn = ({ turns }: Task, rank: number): Effect.Effect<void> =>
  Effect.callback((resume) => {
    let low = 0
    for (let high = turns.length; low < high; ) {
      const middle = (low + high) >>> 1
      if ((turns[middle]?.rank ?? 0) > rank) low = middle + 1
      else high = middle
    }
    turns.splice(low, 0, { rank, resume: () => resume(Effect.void) })
    setImmediate(() => turns.pop()?.resume())
  })

const gaveRecordedResult = ({ outcome }: Step, recorded: Recorded): boolean =>
  recorded.print === undefined
    ? recorded.text !== undefined && recorded.text === outcome?.text
    : recorded.print === outcome?.print

function agreementWith(task: Task, recording: Recording): Agreement {
  if (task.agreement?.recording !== recording) {
    // A failure that stands for a later try is not waited for.
    const isPassed = (row: Recorded) => row.parent === undefined && rowFor(task, recording.bySlot, row.slot) !== row
    const ahead = new Set([...recording.bySlot.values()].filter(isPassed).map(({ rank }) => rank))
    task.agreement = { recording, compared: 0, changed: undefined, prefix: 0, ahead, isInOrder: true }
  }
  const { agreement, level } = task
  for (; agreement.compared < level.finished.length && !agreement.changed; agreement.compared++) {
    const step = level.finished[agreement.compared] as Step
    if (!step.isFinished) break
    const recorded = rowFor(task, recording.bySlot, step.slot)
    if (!recorded || !gaveRecordedResult(step, recorded)) agreement.changed = step
    else {
      agreement.isInOrder &&= recorded.rank === step.rank
      agreement.ahead.add(recorded.rank)
      while (agreement.ahead.delete(agreement.prefix)) agreement.prefix++
    }
  }
  return agreement
}

export const STREAMING = "a stream before it has not ended"
export const MISSING = "a step that came before it in the recording has not finished"
export const REORDERED = "the steps before it came in another order"

/** Why a one-off without inputs may not be replayed, if so. */
export function departure(task: Task, recording: Recording, step: Step, recorded: Recorded): string | undefined {
  if (step.frame.step) return `${step.frame.step.definition.name} around it runs live`
  const { changed, prefix, compared, isInOrder } = agreementWith(task, recording)
  if (changed) return `${changed.definition.name} before it gave another result`
  if (compared < task.level.finished.length) return STREAMING
  // Steps of one name could be handed each other's results, unless their branches differ or the past is exactly the same.
  const isAmongTwins = hasTwins(task, step) && !ownsRow(task, step, recorded)
  if (isAmongTwins && conflicts(step.branch, recorded.branch).length > 0) return REORDERED
  if (prefix < recorded.before) return MISSING
  const isSame = compared === recorded.before && (isInOrder || !recorded.isTangled)
  return isAmongTwins && !isSame ? REORDERED : undefined
}

/**
 * Gives the steps that are `MISSING` the time to finish. A branch that waits for a timer or a query may still call them,
 * which is worth a wait only where the whole recording is valid.
 */
export const awaitMissing = Effect.fnUntraced(function* (task: Task, recording: Recording, step: Step, row: Recorded) {
  yield* awaitTurn(task, row.before - 0.5)
  if (task.miss || !(recording.isParallel || task.twins?.taken.size)) return
  task.patience ??= performance.now() + PATIENCE_MS
  while (departure(task, recording, step, row) === MISSING && performance.now() < task.patience) {
    yield* pollDelay(0)
    yield* awaitTurn(task, row.before - 0.5)
  }
})
