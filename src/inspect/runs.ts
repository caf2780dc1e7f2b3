// The runs of tasks, and all that is known about one that failed.
import * as Effect from "effect/Effect"
import type { Engine } from "../engine/index.ts"
import type { RunOutcome } from "../store/inspection-types.ts"
import { printable } from "../values/text.ts"
import { choice, type Named, type OfTask, type Receipt, receipts, taskOf } from "./lists.ts"
import { withQueries } from "./queries.ts"
import { type Inspection, isoOf, type Page, paged, type Scope, type Search, scopeOf, wordsOf } from "./request.ts"
import { readable } from "./shown.ts"

export interface Run extends Named {
  readonly id: string
  readonly outcome: RunOutcome
  readonly liveSteps: number
  readonly replayedSteps: number
  /** Why it was not a hit. */
  readonly why: string | null
  /** The name and the masked message of what it threw. */
  readonly error: string | null
  /** The tool and the position of the step whose error ended it. */
  readonly failedStep: string | null
  readonly failedPosition: number | null
  readonly durationMs: number
  readonly savedMs: number
  readonly startedAt: string
}

export interface RunsOptions extends OfTask, Search {
  readonly outcome?: RunOutcome | undefined
}

const runOf = ({ at, ...run }: Omit<Run, "startedAt"> & { at: string }): Run => ({ ...run, startedAt: isoOf(at) })

export const runs = (engine: Engine, options: RunsOptions = {}): Inspection<Page<Run>> =>
  withQueries(({ listRuns }) => {
    const outcome = choice(options.outcome, "outcome", ["hit", "partial", "miss", "failed"])
    const filter = { outcome, task: taskOf(engine, options), words: wordsOf(options) }
    return paged(engine, options, (slice) => listRuns(engine.store.database, slice, filter), runOf)
  })

export interface RunStep {
  readonly position: number
  readonly parent: number | null
  readonly tool: string
  readonly kind: string
  /** Both are masked, and cut at about 4 kB. */
  readonly args: unknown
  readonly result: unknown
  readonly status: "ok" | "failed" | "unfinished"
  readonly error: string | null
  readonly source: string
  readonly durationMs: number
}

export interface FailedRun extends Run {
  /** Empty after 7 days, and if its process was killed. */
  readonly steps: RunStep[]
  /** The writes of its task that are in doubt now, and those that a person has marked as done. */
  readonly inDoubt: Receipt[]
  readonly markedDone: Receipt[]
}

/** Undefined if no run with this id has failed. */
export const failedRun = (engine: Engine, id: string, scope: Scope = {}): Inspection<FailedRun | undefined> =>
  withQueries(({ findFailedRun, stepsOfRun }) => {
    const { database } = engine.store
    const found = findFailedRun(database, scopeOf(engine, scope), printable(id))
    return Effect.gen(function* () {
      const [run] = yield* found
      if (!run) return undefined
      const ofTask = { namespace: run.namespace, key: run.key }
      const steps = yield* stepsOfRun(database, run.id)
      return {
        ...runOf(run),
        steps: steps.map((step) => ({ ...step, args: readable(step.args), result: readable(step.result) })),
        inDoubt: (yield* receipts(engine, { ...ofTask, state: "doubt" })).items,
        markedDone: (yield* receipts(engine, { ...ofTask, state: "done", resolved: true })).items,
      }
    })
  })
