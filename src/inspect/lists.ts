// The pages of trajectories, runs, receipts and invalidations.

import type { Engine } from "../engine/index.ts"
import type { ReceiptState, RunOutcome, Status } from "../store/inspection-types.ts"
import { taskIdFor } from "../values/keys.ts"
import { checkChoice, printable } from "../values/text.ts"
import { withQueries } from "./queries.ts"
import { type Inspection, isoOf, namespaceOf, type Page, type Paging, paged } from "./request.ts"
import { readable, type Sized, sizeOf } from "./shown.ts"

export interface TrajectorySummary {
  readonly namespace: string
  readonly key: string
  readonly status: Status
  readonly stepCount: number
  /** Runs that replayed it whole. */
  readonly hits: number
  /** False if a step has to run on every run, however fresh the recording is. */
  readonly replayable: boolean
  /** There is an earlier recording to compare it with. */
  readonly hasPrevious: boolean
  readonly durationMs: number
  readonly recordedAt: string
  readonly expiresAt: string
}

interface Head extends Omit<TrajectorySummary, "hasPrevious" | "recordedAt"> {
  readonly id: string
  readonly at: string
  readonly previous: number | null
}

export const summaryOf = (head: Head): TrajectorySummary => ({
  namespace: head.namespace,
  key: head.key,
  status: head.status,
  stepCount: head.stepCount,
  hits: head.hits,
  replayable: head.replayable,
  hasPrevious: head.previous !== null,
  durationMs: head.durationMs,
  recordedAt: isoOf(head.at),
  expiresAt: isoOf(head.expiresAt),
})

const choice = <const T>(value: unknown, field: string, choices: readonly T[]): T | undefined =>
  value === undefined ? undefined : checkChoice(value, field, choices)

export interface ListOptions extends Paging {
  /** Text that the key contains, in any case. No character is special. */
  readonly search?: string | undefined
  readonly status?: Status | undefined
}

export const list = (engine: Engine, options: ListOptions = {}): Inspection<Page<TrajectorySummary>> =>
  withQueries(({ listHeads }) => {
    const status = choice(options.status, "status", ["fresh", "stale", "expired"])
    const search = options.search && printable(options.search)
    return paged(engine, options, (slice) => listHeads(engine.store.database, slice, search, status), summaryOf)
  })

/** Those that hold a trajectory. */
export const namespaces = (engine: Engine): Inspection<Array<{ namespace: string; trajectories: number }>> =>
  withQueries(({ listNamespaces }) => listNamespaces(engine.store.database))

interface OfTask extends Paging {
  /** Only those of this task, which is in one namespace. */
  readonly key?: string | undefined
}

const taskOf = (engine: Engine, options: OfTask) =>
  options.key === undefined ? undefined : taskIdFor(namespaceOf(engine, options), options.key)

export interface Run {
  readonly id: string
  readonly namespace: string
  readonly key: string
  readonly outcome: RunOutcome
  readonly liveSteps: number
  readonly replayedSteps: number
  /** Why it was no hit. */
  readonly why: string | null
  readonly durationMs: number
  readonly savedMs: number
  readonly startedAt: string
}

export interface RunsOptions extends OfTask {
  readonly outcome?: RunOutcome | undefined
}

export const runs = (engine: Engine, options: RunsOptions = {}): Inspection<Page<Run>> =>
  withQueries(({ listRuns }) => {
    const outcome = choice(options.outcome, "outcome", ["hit", "partial", "miss", "failed"])
    return paged(
      engine,
      options,
      (slice) => listRuns(engine.store.database, slice, taskOf(engine, options), outcome),
      ({ at, ...run }) => ({ ...run, startedAt: isoOf(at) }),
    )
  })

export interface Receipt {
  /** What `resolve` takes. */
  readonly id: string
  readonly namespace: string
  readonly tool: string
  readonly once: "session" | "task" | "key"
  /** `doubt`: it threw or its process died. `retry`: known not to have taken effect. */
  readonly state: ReceiptState
  /** The task that ran it. */
  readonly key: string | null
  readonly args: unknown
  readonly result: unknown
  readonly writes: string[]
  readonly idempotencyKey: string
  readonly claimedAt: string
  readonly settledAt: string | null
  readonly expiresAt: string
}

export interface ReceiptsOptions extends OfTask, Sized {
  readonly state?: ReceiptState | undefined
}

export const receipts = (engine: Engine, options: ReceiptsOptions = {}): Inspection<Page<Receipt>> =>
  withQueries(({ listReceipts }) => {
    const state = choice(options.state, "state", ["done", "running", "doubt", "retry"])
    const size = sizeOf(options)
    return paged(
      engine,
      options,
      (slice) => listReceipts(engine.store.database, slice, taskOf(engine, options), state),
      ({ at, args, value, settledAt, expiresAt, ...receipt }) => ({
        ...receipt,
        args: readable(args, size),
        result: readable(value, size),
        claimedAt: isoOf(at),
        settledAt: settledAt && isoOf(settledAt),
        expiresAt: isoOf(expiresAt),
      }),
    )
  })

export interface Invalidation {
  readonly id: string
  /** Null for one that reached every namespace. */
  readonly namespace: string | null
  readonly spaces: string[]
  /** The tool that wrote, or how the invalidation was made. */
  readonly source: string
  readonly at: string
}

export const invalidations = (engine: Engine, options: Paging = {}): Inspection<Page<Invalidation>> =>
  withQueries(({ listInvalidations }) =>
    paged(
      engine,
      options,
      (slice) => listInvalidations(engine.store.database, slice),
      (row) => ({ ...row, at: isoOf(row.at) }),
    ),
  )
