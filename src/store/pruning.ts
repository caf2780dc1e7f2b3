// The store's side of retention: see `reprise._prune` in migrations/routines/retention.sql.
import * as Effect from "effect/Effect"
import { attempt, type Database, type StoreError } from "./database.ts"

/** How many rows of each kind were removed. */
export interface Pruned {
  trajectories: number
  entries: number
  runs: number
  runSteps: number
  receipts: number
  resumes: number
  leases: number
  invalidations: number
  marks: number
  slots: number
  toolLists: number
  plans: number
  mismatches: number
  counters: number
}

/** Times are in milliseconds. */
export interface BatchRequest {
  readonly size: number
  /** Becomes the store's retention. */
  readonly retention: number | undefined
  /** For a store that was never given one. */
  readonly fallback: number
  readonly olderThan?: number | undefined
  /** Do nothing if a sweep ended this recently. */
  readonly every?: number | undefined
}

export interface Batch {
  readonly pruned: Pruned
  readonly more: boolean
  /** How long ago the last sweep ended, if there was one. */
  readonly since: number | null
}

export const pruneBatch = (
  database: Database,
  request: BatchRequest,
): Effect.Effect<Batch | "busy" | "not due", StoreError> =>
  Effect.map(
    attempt(() => database.callIfUp("select reprise._prune($1)", [JSON.stringify(request)])),
    ([answer]) => (!answer ? "not due" : answer === "busy" ? answer : (JSON.parse(answer) as Batch)),
  )

export const vacuum = (database: Database): Effect.Effect<void, StoreError> =>
  attempt(async () => (await database.driver()).vacuum?.())
