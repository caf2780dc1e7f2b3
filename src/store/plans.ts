// The operations on stored plans. The store does not look inside one.
import * as Effect from "effect/Effect"
import { attempt, type Database, type Op } from "./database.ts"

export interface Job {
  readonly namespace: string
  readonly job: string
}

export interface StoredPlan {
  /** Empty if there is no plan. */
  readonly revision: string
  readonly text: string | undefined
}

const LOAD = "select unnest(array[revision, plan]) from reprise._plans where namespace = $1 and job = $2"

export const loadPlan = (database: Database, { namespace, job }: Job): Op<StoredPlan> =>
  Effect.map(
    attempt(() => database.callIfUp(LOAD, [namespace, job])),
    ([revision, text]) => ({ revision: revision ?? "", text: text ?? undefined }),
  )

export interface NewPlan {
  readonly learnedFrom: string
  readonly revision: string
  readonly text: string
  /** JSON for the view. */
  readonly lines: string
}

/** False if the stored plan is no longer the one that this was learned from. */
export const savePlan = (database: Database, { namespace, job }: Job, plan: NewPlan): Op<boolean> =>
  Effect.map(
    attempt(() =>
      database.callIfUp("select reprise._save_plan($1, $2, $3, $4, $5, $6)::text", [
        namespace,
        job,
        plan.learnedFrom,
        plan.revision,
        plan.text,
        plan.lines,
      ]),
    ),
    ([isSaved]) => isSaved === "true",
  )

const DROP = "delete from reprise._plans where namespace = $1 and job = $2 returning job"

/** False if the job had no plan. */
export const dropPlan = (database: Database, { namespace, job }: Job): Op<boolean> =>
  Effect.map(
    attempt(() => database.call(DROP, [namespace, job])),
    (rows) => rows.length > 0,
  )
