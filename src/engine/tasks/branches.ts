// Telling parallel branches apart. One-offs without inputs that share a name are matched by occurrence, but a wait for
// something other than a step can bring their branches to them in another order. So each remembers the last call with
// arguments that its own branch made, and takes the occurrence that was recorded after that call.
import type { Branches, Frame, Level, Recorded, Step, Task } from "../model.ts"

export const slotFor = (id: string, occurrence: number): string => `${id}#${occurrence}`

export const callIdOf = ({ slot }: Recorded): string => slot.slice(0, slot.indexOf("#"))

/** Runs an eager operation. If that has begun a step by which the caller's branch can be known, `keep` gets its id. */
export function onBranch<A>(frame: Frame | undefined, start: () => A, keep: (after: string, frame: Frame) => void): A {
  if (!frame?.task || frame.step) return start()
  const { steps } = frame.task
  const count = steps.length
  const result = start()
  const step = steps[count]
  if (step && step.args.length > 0) keep(step.id, frame)
  return result
}

function branchesOf({ recording, resumes }: Task): Branches {
  const recorded = new Map<string, number[]>()
  for (const row of new Map([...(recording?.bySlot ?? []), ...(resumes ?? [])]).values()) {
    if (row.after === undefined) continue
    const id = callIdOf(row)
    const own = recorded.get(id + row.after) ?? []
    own.push(Number(row.slot.slice(id.length + 1)))
    recorded.set(id + row.after, own)
  }
  for (const own of recorded.values()) own.sort((a, b) => b - a)
  return { recorded, taken: new Set(), spare: new Map() }
}

/** For a one-off whose branch did not have the occurrence that is `next`. */
function choose(task: Task, branches: Branches, id: string, after: string, next: number): number {
  const isTaken = (occurrence: number) => occurrence < next || branches.taken.has(slotFor(id, occurrence))
  const own = branches.recorded.get(id + after) ?? []
  for (let occurrence = own.pop(); occurrence !== undefined; occurrence = own.pop())
    if (!isTaken(occurrence)) return occurrence

  // A retry is handed its steps unchecked, so a branch that the failed attempt had begun keeps clear of the others'.
  const wasBegun = (call: string | undefined) => call !== undefined && task.resumes?.has(slotFor(call, 0))
  if (!wasBegun(after)) return next
  let spare = branches.spare.get(id) ?? next
  while (isTaken(spare) || wasBegun(task.resumes?.get(slotFor(id, spare))?.after)) spare++
  branches.spare.set(id, spare)
  return spare
}

/** Gives a step the next occurrence of its call, or a one-off the one that its branch had before. */
export function takeOccurrence(task: Task, level: Level, { id, after }: Step): number {
  let next = level.occurrences.get(id) ?? 0
  while (level.branches?.taken.has(slotFor(id, next))) next++
  let occurrence = next
  if (after !== undefined) {
    const row = task.resumes?.get(slotFor(id, next)) ?? task.recording?.bySlot.get(slotFor(id, next))
    if (row && row.after !== after) occurrence = choose(task, (level.branches ??= branchesOf(task)), id, after, next)
  }
  if (occurrence === next) level.occurrences.set(id, next + 1)
  else level.branches?.taken.add(slotFor(id, occurrence))
  return occurrence
}
