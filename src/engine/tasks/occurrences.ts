// Which of a call's stored occurrences a step is matched to. Mostly it is the next. But one-offs without inputs that
// share a name may be reached in another order.
import { branchKey, conflicts, turnKey } from "../../values/branch.ts"
import { type Level, type Recorded, type Step, type Task, type Twins, wasOvertaken } from "../model.ts"

export const slotFor = (id: string, occurrence: number): string => `${id}#${occurrence}`

export const callIdOf = ({ slot }: Recorded): string => slot.slice(0, slot.indexOf("#"))

const occurrenceOf = ({ slot }: Recorded): number => Number(slot.slice(slot.indexOf("#") + 1))

const rowAt = ({ resumes, recording }: Task, slot: string): Recorded | undefined =>
  resumes?.get(slot) ?? recording?.bySlot.get(slot)

/** By its whole branch, and by its turn alone. */
const keysOf = (id: string, { branch }: Pick<Step | Recorded, "branch">): [whole: string, turn: string] => [
  `${id} ${branchKey(branch)}`,
  `${id} ${turnKey(branch)}`,
]

/** A run that has waited for another gets that one's recording, and keeps the slots that it has taken. */
function twinsOf(task: Task): Twins {
  if (task.twins && task.twins.recording === task.recording) return task.twins
  const twins: Twins = {
    recording: task.recording,
    areParallel: [...(task.resumes?.values() ?? [])].some(wasOvertaken),
    counts: new Map(),
    waiting: new Map(),
    taken: task.twins?.taken ?? new Set(),
    spare: new Map(),
  }
  for (const row of new Map([...(task.recording?.bySlot ?? []), ...(task.resumes ?? [])]).values()) {
    if (row.kind !== "step" || !row.slot.includes("#")) continue
    for (const key of [callIdOf(row), ...keysOf(callIdOf(row), row)]) {
      twins.counts.set(key, (twins.counts.get(key) ?? 0) + 1)
      if (!twins.waiting.has(key)) twins.waiting.set(key, [])
      if (row.status === "ok") twins.waiting.get(key)?.push(occurrenceOf(row))
    }
  }
  for (const occurrences of twins.waiting.values()) occurrences.sort((a, b) => b - a)
  return (task.twins = twins)
}

/** Whether other stored steps have this one's id. */
export const hasTwins = (task: Task, step: Step): boolean => (twinsOf(task).counts.get(step.id) ?? 0) > 1

/** The key under which a step finds its own rows. Its turn will do where that singles one out among several. */
function ownKey(task: Task, step: Step): string {
  const { counts } = twinsOf(task)
  const [whole, turn] = keysOf(step.id, step)
  return !counts.has(whole) && counts.get(turn) === 1 && hasTwins(task, step) ? turn : whole
}

/** Whether its branch alone had this row. */
export function ownsRow(task: Task, step: Step, row: Recorded): boolean {
  const key = ownKey(task, step)
  return step.branch !== undefined && keysOf(step.id, row).includes(key) && twinsOf(task).counts.get(key) === 1
}

const isTaken = ({ twins }: Task, id: string, occurrence: number): boolean =>
  twins?.taken.has(slotFor(id, occurrence)) === true

/** The first occurrence from `next` on that succeeded in this step's branch and is still to be had. */
function firstOwn(task: Task, step: Step, next: number): number | undefined {
  const own = twinsOf(task).waiting.get(ownKey(task, step)) ?? []
  for (let last = own.at(-1); last !== undefined && (last < next || isTaken(task, step.id, last)); last = own.at(-1))
    own.pop()
  return own.at(-1)
}

/** Whether its row failed and a later one in its branch did not. That was another try at it, or the next turn of a loop. */
export const mayBeRetried = (task: Task, step: Step, row: Recorded): boolean =>
  step.followsAll && row.status === "failed" && !step.frame.step && firstOwn(task, step, step.occurrence) !== undefined

function firstSpare(task: Task, id: string, next: number): number {
  const { spare } = twinsOf(task)
  let occurrence = Math.max(next, spare.get(id) ?? 0)
  while (isTaken(task, id, occurrence) || task.resumes?.has(slotFor(id, occurrence))) occurrence++
  spare.set(id, occurrence)
  return occurrence
}

/**
 * A retry is handed its steps unchecked, so this is where it must keep clear of another branch's. Where that cannot be
 * told, the task is marked, and `possibleRepeat` stands between the result and a write.
 */
function inRetry(task: Task, step: Step, next: number, row: Recorded): number {
  const { id, branch, definition } = step
  const differing = conflicts(branch, row.branch)
  const earlier = differing.map((call) => task.resumes?.get(slotFor(call, 0))?.status)
  // This branch had failed before it came so far.
  if (earlier.includes("failed")) return firstSpare(task, id, next)
  // The row's own branch has been here too, unless that is this one with its calls in another order.
  if (conflicts(row.branch, branch).some((call) => task.level.occurrences.has(call))) {
    if (earlier.includes("ok")) task.rerun ??= definition.name
    return firstSpare(task, id, next)
  }
  // A call with new arguments may be for another item, or hold the time of day.
  const isUnsure =
    differing.length > 0 || (twinsOf(task).areParallel && hasTwins(task, step) && !ownsRow(task, step, row))
  if (isUnsure && row.status === "ok") task.misplaced.push(step)
  return next
}

function forOneOff(task: Task, step: Step, next: number): number {
  const slot = slotFor(step.id, next)
  const row = rowAt(task, slot)
  const isOwn = row !== undefined && branchKey(row.branch) === branchKey(step.branch)
  const own = isOwn || !step.branch ? undefined : firstOwn(task, step, next)
  if (own !== undefined) return own
  return row && task.resumes?.has(slot) ? inRetry(task, step, next, row) : next
}

export function takeOccurrence(task: Task, level: Level, step: Step): number {
  const { id } = step
  let next = level.occurrences.get(id) ?? 0
  const mayChoose = step.followsAll && level === task.level && (task.recording || task.resumes)
  while (mayChoose && isTaken(task, id, next)) next++
  const occurrence = mayChoose ? forOneOff(task, step, next) : next
  if (occurrence === next) level.occurrences.set(id, next + 1)
  else twinsOf(task).taken.add(slotFor(id, occurrence))
  return occurrence
}
