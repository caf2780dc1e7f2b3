// One step's result, whole. A recording may hold far more than one answer should carry, so it is read by itself.
import * as Effect from "effect/Effect"
import type { Engine } from "../engine/index.ts"
import { taskIdFor } from "../values/keys.ts"
import { withQueries } from "./queries.ts"
import { type InNamespace, type Inspection, namespaceOf } from "./request.ts"
import { readable } from "./shown.ts"

export interface ResultOptions extends InNamespace {
  readonly position: number
  /** If this is given, nothing is found once the task has been recorded again. */
  readonly recording?: number | undefined
}

/** As JSON shows it, with secrets masked. Undefined if the task's recording has no such step. */
export const result = (
  engine: Engine,
  key: string,
  options: ResultOptions,
): Inspection<{ result: unknown } | undefined> =>
  withQueries(({ findResult }) => {
    const task = taskIdFor(namespaceOf(engine, options), key)
    return Effect.map(findResult(engine.store.database, task, options.position), (step) =>
      step && step.recording === (options.recording ?? step.recording) ? { result: readable(step.value) } : undefined,
    )
  })
