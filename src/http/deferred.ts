// What a client tells the server late, to save requests: that it has started a read without asking, and how a read or a
// one-off has ended. The engine goes through each as it would have at the time.
import { startedOnClient } from "../engine/index.ts"
import { InvalidInput } from "../values/errors.ts"
import { type OpenWork, taskIdIn } from "./open-work.ts"
import type { DeferredEntry, Report, UnaskedRead } from "./protocol.ts"
import type { RequestGroup } from "./request-group.ts"
import { callStep, takeReport } from "./steps.ts"

const invalid = (rule: string) => new InvalidInput("deferred", `${rule} The task has been given up.`)

function takeRead(openWork: OpenWork, group: RequestGroup, id: string, read: UnaskedRead): void {
  const task = openWork.find(group.grant, taskIdIn(id), "task")
  if (task?.group !== group || group.members.has(id))
    throw invalid("must give each read a new id, made of the id of its task, a dot and a number.")
  if (read.tool.kind !== "read") throw invalid("may start only reads.")
  void openWork.begin(
    group,
    "step",
    (body, open) => callStep(task.frame, read, body, open, (step) => startedOnClient(group.engine, step, read)),
    id,
  )
  // The engine still decides. It enters the body at once only if it has nowhere else to look for an answer.
  if (!openWork.find(group.grant, id)) throw invalid(`has a call of "${read.tool.name}" that had to be asked for.`)
}

/** A write's report needs an answer of its own, which says that its receipt and its marks are stored. */
function takeLateReport(openWork: OpenWork, group: RequestGroup, id: string, report: Report): void {
  const open = openWork.get(group.grant, id, "step")
  if (open.group !== group || open.frame.step?.definition.kind === "write" || report.writes?.length)
    throw invalid("may report only steps of the same task that write nothing.")
  void takeReport(openWork, open, report)
}

export function takeDeferred(openWork: OpenWork, group: RequestGroup, entries: readonly DeferredEntry[]): void {
  try {
    for (const { id, read, report } of entries) {
      if (read) takeRead(openWork, group, id, read)
      if (report) takeLateReport(openWork, group, id, report)
    }
  } catch (error) {
    // The program has used results that the engine now lacks. A recording without them would miss the writes to them.
    openWork.giveUp(group)
    throw error
  }
}
