// Judging a recording ahead of its steps, by the tools that are defined in this process.
import type { Marks } from "../../store/wire.ts"
import { FOREVER } from "../../values/limits.ts"
import type { Engine, Recorded, Recording, Session, Task } from "../model.ts"
import { ALWAYS_LIVE, outdated } from "../steps/validity.ts"
import { refusal, staleness } from "./replay.ts"

export const topLevel = (recording: Recording): Recorded[] =>
  recording.steps.filter((step): step is Recorded => step !== undefined && step.parent === undefined)

/** What a judgement needs of a task, so that one can be made without a run. */
type Run = Pick<Task, "engine" | "mode" | "ttl"> & { readonly session: Pick<Session, "exclude"> }

/** Why a recorded step would run. */
export function wouldRun(task: Run, recording: Recording, step: Recorded, marks: Marks): string | undefined {
  if (task.mode === "offline") return step.text === undefined ? step.barred : undefined
  const { registry } = task.engine
  const tool = step.kind === "step" || step.kind === "task" ? undefined : registry.find(step.tool)
  if (tool && step.kind !== "write" && !registry.isCurrent(step.lineage ?? step.tool, step.version))
    return `new version of ${step.tool}`
  if (tool?.kind === "write" && (step.kind !== "write" || tool.once === false || tool.once === "session"))
    return "it is a write that runs every time"
  if (step.kind !== "write" && task.session.exclude.includes(step.tool)) return ALWAYS_LIVE
  return staleness(task, recording, step, tool?.ttl) ?? outdated(step.reads, marks)
}

/** The same for a run with default options, as `lookup` and the inspector tell it. */
export function reasonAgainst(engine: Engine, recording: Recording, step: Recorded, marks: Marks): string | undefined {
  const reason = wouldRun({ engine, mode: "auto", ttl: FOREVER, session: { exclude: [] } }, recording, step, marks)
  return reason !== ALWAYS_LIVE && engine.store.now() >= recording.expiresAt ? "expired" : reason
}

/** Why the whole recording cannot be replayed, if so. */
export function whyMiss(task: Task): string | undefined {
  const { recording } = task
  if (task.mode === "refresh") return `mode is "refresh"`
  if (task.resumes) return recording ? "it resumes an attempt that failed" : "new"
  if (!recording) return "new"
  const refused = refusal(task, recording)
  if (refused) return refused
  for (const step of recording.steps) {
    if (!step) return "a recorded step is damaged"
    const reason = step.parent === undefined && wouldRun(task, recording, step, task.checks[step.position]?.marks)
    if (reason) return `${step.tool}: ${reason}`
  }
  return recording.isWhole || task.mode === "offline" ? undefined : "the recording is incomplete"
}
