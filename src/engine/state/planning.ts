// The hook through which plans take part in a run. They stand beside the engine, in src/planner.
import type * as Effect from "effect/Effect"
import type { Definition } from "../rules/definition.ts"
import type { Flight } from "./flights.ts"
import type { Step } from "./step.ts"

/** Told of what a task does, so that it can start the reads that should come next. None of these may throw. */
export interface ReadAhead {
  /** A tool was defined inside the task. */
  readonly defined: (definition: Definition) => void
  /** The task has made a call. `instance` is what the tool's `partition` function was given. */
  readonly asked: (step: Step, instance?: unknown) => void
  /** The step's result only says which call the task is about to make anyway, as a model's answer does. */
  readonly ignore: (step: Step) => void
  readonly ended: (step: Step) => void
  /** The guess of this very call, if one was started. Each is handed over once. */
  readonly take: (step: Step) => Effect.Effect<Flight | undefined>
  /** Drops the guesses that are left. */
  readonly stop: () => void
}

export interface Planning {
  readonly ahead: ReadAhead | undefined
  /** Runs once the task has closed. */
  readonly learn: (isCommitted: boolean) => Effect.Effect<void>
}
