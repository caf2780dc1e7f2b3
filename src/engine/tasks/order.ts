// Order in a replay. Steps are matched by identity, but a race and a one-off without inputs depend on what finished
// first, so results are handed out in the order in which they were recorded.
import { setImmediate } from "node:timers"
import * as Effect from "effect/Effect"
import type { Agreement, Recorded, Recording, Step, Task } from "../model.ts"
import { slotFor } from "./branches.ts"

/** Another step finished while this one ran. */
export const wasOvertaken = (recorded: Recorded): boolean => recorded.rank > recorded.before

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
  if (task.agreement?.recording !== recording)
    task.agreement = { recording, compared: 0, changed: undefined, prefix: 0, ahead: new Set(), isInOrder: true }
  const { agreement, level } = task
  for (; agreement.compared < level.finished.length && !agreement.changed; agreement.compared++) {
    const step = level.finished[agreement.compared] as Step
    if (!step.isFinished) break
    const recorded = recording.bySlot.get(step.slot)
    if (!recorded || !gaveRecordedResult(step, recorded)) agreement.changed = step
    else {
      agreement.isInOrder &&= recorded.rank === step.rank
      agreement.ahead.add(recorded.rank)
      while (agreement.ahead.delete(agreement.prefix)) agreement.prefix++
    }
  }
  return agreement
}

export const MISSING = "a step that came before it in the recording has not finished"

/** Why a one-off without inputs may not be replayed, if so. */
export function departure(task: Task, recording: Recording, step: Step, recorded: Recorded): string | undefined {
  if (step.frame.step) return `${step.frame.step.definition.name} around it runs live`
  const { changed, prefix, compared, isInOrder } = agreementWith(task, recording)
  if (changed) return `${changed.definition.name} before it gave another result`
  const open = task.level.finished[compared]
  if (open) return `${open.definition.name} before it is still streaming`
  // Steps of one name in parallel branches could be handed each other's results, unless the past is exactly the same.
  if (step.occurrence > 0 || recording.bySlot.has(slotFor(step.id, 1))) {
    const isSame = compared === recorded.before && prefix === compared && (isInOrder || !recorded.isTangled)
    return isSame ? undefined : "the steps before it finished in another order"
  }
  return prefix < recorded.before ? MISSING : undefined
}
