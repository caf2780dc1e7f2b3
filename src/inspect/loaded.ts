// Loading a recording, together with the marks and the failed attempt that decide whether it would be replayed.
import * as Effect from "effect/Effect"
import { type Engine, Recording } from "../engine/index.ts"
import type { Marks } from "../store/marks.ts"
import type { StoredStep } from "../store/tasks.ts"
import { taskIdFor } from "../values/keys.ts"
import { summaryOf, type TrajectorySummary } from "./lists.ts"
import { withQueries } from "./queries.ts"
import { type InNamespace, type Inspection, namespaceOf } from "./request.ts"

export interface Loaded {
  readonly key: string
  readonly summary: TrajectorySummary
  readonly recording: Recording
  /** The id of the recording before it. */
  readonly previous: number | null
  readonly marks: Marks
  /** The steps of a later run that failed after a `once` write. The next run is handed them. */
  readonly attempt: readonly StoredStep[]
}

export const load = (engine: Engine, key: string, options: InNamespace): Inspection<Loaded | undefined> =>
  withQueries(({ findHead }) => {
    const task = taskIdFor(namespaceOf(engine, options), key)
    const both = Effect.all([findHead(engine.store.database, task), engine.store.open({ task, intent: "read" })])
    return Effect.flatMap(both, ([head, stored]) => {
      const recording = Recording.decode(stored)
      if (!head || !recording) return Effect.undefined
      // A run has committed between the two reads.
      if (head.recording !== recording.id) return load(engine, key, options)
      const { marks, attempt } = stored
      return Effect.succeed({
        key,
        summary: summaryOf(head),
        recording,
        previous: head.previous,
        marks,
        attempt,
      })
    })
  })
