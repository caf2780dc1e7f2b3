// A call that failed and was tried again. A later run may need only one try, and running that one live would word the
// `once` writes after it anew. So in a task that holds such a write, the failure stands for the try that succeeded.
import type { Recorded, Step, Task } from "../model.ts"

/** A one-off without inputs is left out: by its next call it may be for another item. */
export function linkTries(task: Task, step: Step): void {
  const { level, id, outcome, definition } = step
  if (!level || step.followsAll || definition.kind === "write" || definition.kind === "task") return
  const { writeLog } = task.engine
  const earlier = level.failures?.get(id)
  if (outcome?.status === "failed") {
    const failure = { step, cursor: writeLog.cursor }
    if (earlier) earlier.push(failure)
    else (level.failures ??= new Map()).set(id, [failure])
  } else if (earlier) {
    level.failures?.delete(id)
    for (const failure of earlier)
      if (!writeLog.touched(failure.cursor, task.namespace, outcome?.reads ?? [])) failure.step.retriedAs = step.slot
  }
}

/** The row that may answer the step in this slot. */
export function rowFor(
  task: Task,
  rows: ReadonlyMap<string, Recorded> | undefined,
  slot: string,
): Recorded | undefined {
  const row = rows?.get(slot)
  const hasWritten = task.resumes !== undefined || task.recording?.holdsActs
  return (row?.retriedAs && hasWritten && task.mode !== "offline" && rows?.get(row.retriedAs)) || row
}
