// The hook through which audits take part in calls. They stand beside the engine, in src/audit.
import type * as Effect from "effect/Effect"
import type { Op } from "../../store/database.ts"
import type { Marks } from "../../store/marks.ts"
import type { Call } from "../rules/identity.ts"
import type { Outcome } from "../rules/outcome.ts"
import type { Reason } from "../rules/reason.ts"
import type { Recording } from "../rules/recording.ts"
import type { Answer, Step } from "./step.ts"

/** `answering` is all the stages of a call, and `replaying` is the first alone. `rerun` runs its tool on the side. */
export interface Stages<R> {
  readonly replaying: Effect.Effect<Answer | Reason>
  readonly answering: Effect.Effect<Answer, unknown, R>
  readonly rerun: () => Effect.Effect<Outcome, unknown, R>
}

export type Review = <R>(stages: Stages<R>) => Effect.Effect<Answer, unknown, R>

/** Frames and tasks hold an engine, which holds this, so their types are left open here. */
export interface Auditor<Frame = object, Task = object> {
  /** Asked of every call. Undefined leaves the call alone. */
  review(frame: Frame, step: Step): Review | undefined
  /** Whether a mismatch has outdated this result in a session's memory. */
  doubts(call: Call, remembered: Outcome): boolean
  /** Asks the store whether a write has outdated it, or a mismatch that any process has found. */
  recheck(frame: Frame, call: Call, remembered: Outcome): Op<Reason | undefined>
  /** The task is about to replace this recording. */
  beforeRefresh(task: Task, recording: Recording | undefined, marks: Marks): void
  /** Runs once the task has closed. */
  afterTask(task: Task): Effect.Effect<void>
}
