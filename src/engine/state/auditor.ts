// The hook through which audits take part in calls. They stand beside the engine, in src/audit.
import type * as Effect from "effect/Effect"
import type { Marks } from "../../store/marks.ts"
import type { Read } from "../../values/spaces.ts"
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
  /** The key spaces that a mismatch in any process marks, for a session's memory of this result. */
  signals(call: Call, remembered: Outcome): Read[]
  /** The task is about to replace this recording. */
  beforeRefresh(task: Task, recording: Recording | undefined, marks: Marks): void
  /** Runs once the task has closed. */
  afterTask(task: Task): Effect.Effect<void>
}
