// Running a step's tool, and what the tool can say about itself while it runs.
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import type { StoreError } from "../../store/database.ts"
import { InvalidInput, ScopeClosed } from "../../values/errors.ts"
import { digest } from "../../values/keys.ts"
import { toSpaces } from "../../values/spaces.ts"
import type { Body, Frame, Step } from "../model.ts"
import { announceMore, conclude, newWrite } from "../writes/marking.ts"
import { addRead, inheritanceOf } from "./inheritance.ts"
import { outcomeOf } from "./outcome.ts"

/** The step is stamped before its tool starts. However the tool ends, the step gets its outcome and a write its marks. */
export const runLive = <A, E, R>(step: Step, body: Body<A, E, R>): Effect.Effect<A, E | StoreError, R> =>
  Effect.suspend(() => {
    const { frame } = step
    const receipt = step.write?.receipt
    const at = frame.engine.store.now()
    const started = performance.now()
    step.stamp = frame.engine.store.stamp()
    step.reason ??= "new"
    for (const observer of frame.engine.observers) observer.onLive?.(step)
    const { engine, namespace, mode, session, task, act = receipt?.isLasting ? receipt.act : undefined } = frame
    const inside = { engine, namespace, mode, session, task, step, act, branch: undefined }
    return Effect.onExitPrimitive(
      Effect.suspend(() => body(inside)),
      (exit) => {
        step.outcome = outcomeOf(step, exit, at, performance.now() - started)
        return step.write && conclude(step, step.write, step.outcome, exit)
      },
    )
  })

export interface RunningStep {
  /** The same for every try of one act, and new for the next act. */
  readonly idempotencyKey: string
  readonly reads: (...spaces: string[]) => void
  /** Starts the announcement at once. The effect ends when it is stored. */
  readonly writes: (...spaces: string[]) => Effect.Effect<void, StoreError>
}

export function runningStep(frame: Frame | undefined): RunningStep {
  const step = frame?.step
  if (!step) throw new InvalidInput("currentStep()", "is only available inside a tool or a task.step.")
  const mustBeRunning = (method: string) => {
    if (step.outcome) throw new ScopeClosed(`currentStep().${method}()`)
  }
  return {
    get idempotencyKey() {
      return (
        step.write?.receipt?.act ?? step.write?.holder ?? digest(`${step.id}${step.startedAt}${performance.timeOrigin}`)
      )
    },
    reads: (...spaces) => {
      mustBeRunning("reads")
      for (const space of toSpaces(spaces.flat(), "reads()")) addRead(inheritanceOf(step), space, step.stamp)
    },
    writes: (...spaces) => {
      mustBeRunning("writes")
      const added = toSpaces(spaces.flat(), "writes()")
      if (added.length === 0) return Effect.void
      return announceMore(step, (step.write ??= newWrite([])), added)
    },
  }
}
