// What has been learned of each job, in words.
import type { Engine } from "../engine/index.ts"
import type { PlanLine } from "../plans/plan.ts"
import { printable } from "../values/text.ts"
import { withQueries } from "./queries.ts"
import { type Inspection, isoOf, type Page, type Paging, paged, type Search, wordsOf } from "./request.ts"

export type { PlanLine }

export interface PlanSummary {
  readonly namespace: string
  readonly job: string
  readonly updatedAt: string
  /** Empty until some runs agree. */
  readonly lines: PlanLine[]
}

export interface PlansOptions extends Paging, Search {
  /** Only the plan of this job. */
  readonly job?: string | undefined
}

export const plans = (engine: Engine, options: PlansOptions = {}): Inspection<Page<PlanSummary>> =>
  withQueries(({ listPlans }) =>
    paged(
      engine,
      options,
      (slice) => listPlans(engine.store.database, slice, options.job && printable(options.job), wordsOf(options)),
      ({ namespace, job, at, lines }) => ({
        namespace,
        job,
        updatedAt: isoOf(at),
        lines: JSON.parse(lines) as PlanLine[],
      }),
    ),
  )
