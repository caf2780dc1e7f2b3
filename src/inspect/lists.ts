// The pages of trajectories, receipts and invalidations.

import * as Effect from "effect/Effect"
import type { Engine } from "../engine/index.ts"
import type { ReceiptState, Status } from "../store/inspection-types.ts"
import { taskIdFor } from "../values/keys.ts"
import type { KeyName } from "../values/labels.ts"
import { checkChoice, printable } from "../values/text.ts"
import { withQueries } from "./queries.ts"
import { type Inspection, isoOf, namespaceOf, type Page, type Paging, paged, type Search, wordsOf } from "./request.ts"
import { readable, type Sized, sizeOf } from "./shown.ts"

/** Which task something belongs to. */
export interface Named extends KeyName {
  readonly namespace: string
}

export const nameOf = ({ namespace, key, job, keyParts }: Named): Named => ({ namespace, key, job, keyParts })

/** The job and the parts of each of these keys. */
export const namesOf = (engine: Engine, namespace: string, keys: readonly string[]): Inspection<Map<string, KeyName>> =>
  withQueries(({ namesOfTasks }) => {
    const tasks = keys.map((key) => ({ task: taskIdFor(namespace, key), key: printable(key) }))
    const found = keys.length > 0 ? namesOfTasks(engine.store.database, tasks) : Effect.succeed([])
    return Effect.map(found, (names) => new Map(names.map((name, index) => [keys[index] ?? "", name])))
  })

export interface TrajectorySummary extends Named {
  /** The id of the recording. It changes when the task is recorded again. */
  readonly recording: number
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

/** A recording without its steps, as the store has it. */
interface Head extends Omit<TrajectorySummary, "hasPrevious" | "recordedAt"> {
  readonly id: string
  readonly at: string
  readonly previous: number | null
}

export const summaryOf = (head: Head): TrajectorySummary => ({
  ...nameOf(head),
  recording: head.recording,
  status: head.status,
  stepCount: head.stepCount,
  hits: head.hits,
  replayable: head.replayable,
  hasPrevious: head.previous !== null,
  durationMs: head.durationMs,
  recordedAt: isoOf(head.at),
  expiresAt: isoOf(head.expiresAt),
})

/** Checks an option that may be left out. */
export const choice = <const T>(value: unknown, field: string, choices: readonly T[]): T | undefined =>
  value === undefined ? undefined : checkChoice(value, field, choices)

export interface ListOptions extends Paging, Search {
  readonly status?: Status | undefined
}

export const list = (engine: Engine, options: ListOptions = {}): Inspection<Page<TrajectorySummary>> =>
  withQueries(({ listHeads }) => {
    const status = choice(options.status, "status", ["fresh", "stale", "expired"])
    const words = wordsOf(options)
    return paged(engine, options, (slice) => listHeads(engine.store.database, slice, words, status), summaryOf)
  })

/** The namespaces that hold anything, each with its number of recordings. */
export const namespaces = (engine: Engine): Inspection<Array<{ namespace: string; trajectories: number }>> =>
  withQueries(({ listNamespaces }) => listNamespaces(engine.store.database))

export interface OfTask extends Paging {
  /** Lists only the rows of the task with this key. It is looked up in one namespace, even with `allNamespaces`. */
  readonly key?: string | undefined
}

export const taskOf = (engine: Engine, options: OfTask): string | undefined =>
  options.key === undefined ? undefined : taskIdFor(namespaceOf(engine, options), options.key)

export interface Receipt {
  /** What `resolve` takes. */
  readonly id: string
  readonly namespace: string
  readonly tool: string
  readonly once: "session" | "task" | "key"
  /** `doubt`: it threw or its process died. `retry`: known not to have taken effect. */
  readonly state: ReceiptState
  /** The number of its latest try, which `resolve` takes too. */
  readonly try: number
  /** The name and the masked message of what that try threw. */
  readonly error: string | null
  /** The task that ran it. */
  readonly key: string | null
  readonly job: string | null
  readonly keyParts: KeyName["keyParts"]
  /** What its `once` function returned. */
  readonly businessKey: unknown
  /** They are never cut, because a person needs them to decide whether the write took effect. */
  readonly args: unknown
  readonly result: unknown
  readonly writes: string[]
  readonly idempotencyKey: string
  readonly claimedAt: string
  readonly settledAt: string | null
  /** When a person said how the try ended. */
  readonly resolvedAt: string | null
  readonly expiresAt: string
}

export interface ReceiptsOptions extends OfTask, Sized {
  readonly state?: ReceiptState | undefined
  /** Only those whose latest try a person has resolved. */
  readonly resolved?: boolean | undefined
}

export const receipts = (engine: Engine, options: ReceiptsOptions = {}): Inspection<Page<Receipt>> =>
  withQueries(({ listReceipts }) => {
    const wanted = choice(options.state, "state", ["done", "running", "doubt", "retry"])
    const filter = { wanted, task: taskOf(engine, options), isResolved: options.resolved === true }
    const size = sizeOf(options)
    return paged(
      engine,
      options,
      (slice) => listReceipts(engine.store.database, slice, filter),
      ({ at, args, value, businessKey, settledAt, resolvedAt, expiresAt, ...receipt }) => ({
        ...receipt,
        businessKey: readable(businessKey),
        args: readable(args),
        result: readable(value, size),
        claimedAt: isoOf(at),
        settledAt: settledAt && isoOf(settledAt),
        resolvedAt: resolvedAt && isoOf(resolvedAt),
        expiresAt: isoOf(expiresAt),
      }),
    )
  })

export interface Invalidation {
  readonly id: string
  /** Null for one that reached every namespace. */
  readonly namespace: string | null
  /** Empty for an invalidation of all namespaces in the list of one, since they may name another tenant's data. */
  readonly spaces: string[]
  /** The tool that wrote, or how the invalidation was made. */
  readonly source: string
  readonly at: string
}

export const invalidations = (engine: Engine, options: Paging & Search = {}): Inspection<Page<Invalidation>> =>
  withQueries(({ listInvalidations }) =>
    paged(
      engine,
      options,
      (slice) => listInvalidations(engine.store.database, slice, wordsOf(options)),
      (row) => ({ ...row, at: isoOf(row.at) }),
    ),
  )
