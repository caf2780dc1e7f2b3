// Where a run could not be shown just what an earlier one saw, a new `once` write may be an earlier one in other words,
// or carry another item's result. It is refused while the run has yet to ask for an earlier write of the same tool.
import type { ClaimRequest } from "../../store/store.ts"
import type { Step, Task } from "../model.ts"
import { shownArgs } from "../steps/step.ts"
import { failedWrites } from "./resumes.ts"

/** How many of the latest misplaced results a write's arguments are searched for. */
const SEARCHED = 64
/** A longer result is taken to be among them. */
const SEARCHED_LENGTH = 16_384

/** By tool, the receipts of earlier runs. A receipt is dropped once this run is seen to have asked for it. */
interface Earlier {
  readonly all: Set<string>
  readonly unasked: Map<string, Set<string>>
  readonly hasCommitted: boolean
}

const known = new WeakMap<Task, Earlier>()

/** The recording's writes count only once a step has run again without cause. Otherwise a change makes a new act. */
function earlierOf(task: Task): Earlier {
  const hasCommitted = task.rerun !== undefined
  const last = known.get(task)
  if (last?.hasCommitted === hasCommitted) return last
  const earlier: Earlier = { all: new Set(), unasked: new Map(), hasCommitted }
  const committed = (hasCommitted && task.recording?.steps.flatMap((row) => row?.acts ?? [])) || []
  for (const [receipt, tool] of [...(failedWrites(task) ?? []), ...committed]) {
    earlier.all.add(receipt)
    earlier.unasked.set(tool, (earlier.unasked.get(tool) ?? new Set<string>()).add(receipt))
  }
  known.set(task, earlier)
  return earlier
}

/** A step whose result the failed attempt could not store, and which has therefore run again. */
const isUnstored = ({ definition: { kind }, source, outcome, isStreamed }: Step): boolean =>
  source === "live" &&
  kind !== "write" &&
  kind !== "task" &&
  (outcome?.status === "ok" ? !outcome.text || outcome.isPrivate === true : isStreamed)

/** Whether any string or number of a step's result is among a write's arguments. Both are JSON text. */
function isCarried({ outcome }: Step, args: string): boolean {
  const text = outcome?.text ?? ""
  if (text.length > SEARCHED_LENGTH) return true
  return (text.replace(/\\./g, "\n").match(/[^"\n,:[\]{}]+/g) ?? []).some((part) => args.includes(part))
}

function suspectBefore(task: Task, write: Step, once: ClaimRequest["once"]): string | undefined {
  const carried = task.misplaced.slice(-SEARCHED).find((step) => isCarried(step, shownArgs(write)))
  // A business key finds a repeat by itself, and so does a `key` that leaves the wording out.
  if (carried || once === "key") return carried?.definition.name
  if (task.rerun && !write.definition.isKeyed) return task.rerun
  return failedWrites(task)?.size ? task.steps.find(isUnstored)?.definition.name : undefined
}

/** The earlier write that this one may repeat, and the step that makes it so. */
export function possibleRepeat(
  task: Task,
  write: Step,
  { once, receipt }: Pick<ClaimRequest, "once" | "receipt">,
): { receipt: string; step: string } | undefined {
  if (once === "session" || !(task.rerun || failedWrites(task)?.size)) return undefined
  const earlier = earlierOf(task)
  const unasked = earlier.unasked.get(write.definition.name)
  if (!unasked || earlier.all.has(receipt)) return undefined
  for (const id of unasked) {
    if (!task.receipts.has(id)) break
    unasked.delete(id)
  }
  const step = unasked.size > 0 && suspectBefore(task, write, once)
  if (!step) return undefined
  for (const id of task.receipts.keys()) unasked.delete(id)
  for (const { outcome } of task.finished) for (const [id] of outcome?.acts ?? []) unasked.delete(id)
  const [first] = unasked
  return first === undefined ? undefined : { receipt: first, step }
}
