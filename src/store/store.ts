// The store's operations: one for each SQL function in migrations/routines/, each a single round trip.
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import { decode } from "../values/codec.ts"
import type { Probes } from "../values/spaces.ts"
import { batched } from "./batch.ts"
import { commitParameters, commitRequest, type Publication, type Run } from "./commits.ts"
import { attempt, type Database, type Op } from "./database.ts"
import type { Cell } from "./driver.ts"
import { KeyFilter } from "./key-filter.ts"
import { Leases } from "./leases.ts"
import { type Intent, parseOpenings, type StoredTask } from "./openings.ts"
import { FIELD, line, type Marks, parseMarks, ROW } from "./wire.ts"

export interface StoredEntry {
  readonly meta: string
  readonly value: string
  readonly marks: Marks
}

function entryOf(answer: Cell): StoredEntry | undefined {
  if (!answer) return undefined
  const fields = answer.split(FIELD)
  // Only a damaged row holds a separator.
  const [meta = "", value = "", marks] = fields.length === 3 ? fields : []
  return { meta, value, marks: parseMarks(marks) }
}

/** A write as the SQL functions see it. `holder` names its lease and its invalidation. */
export interface WriteRequest {
  readonly holder: string
  readonly namespace: string
  readonly source: string
  readonly spaces: readonly string[]
  /** The enclosing `once` write, whose own task is not outdated by this one. */
  readonly act?: string | undefined
}

export interface ClaimRequest extends WriteRequest {
  readonly receipt: string
  readonly once: "session" | "task" | "key"
  readonly call: string
  readonly args: string
  readonly newAct: string
  readonly ttl: number
  readonly idempotent: true | undefined
  readonly task: string | undefined
  readonly taskKey: string | undefined
  /** From each task around the write to its lease holder. The claim is refused if any has passed to another run. */
  readonly runs: Readonly<Record<string, string>>
  /** The tasks that keep the steps which led to it. */
  readonly tasks: readonly string[]
}

export interface Claim {
  readonly verdict: "run" | "done" | "busy" | "conflict" | "doubt" | "fenced"
  readonly act: string
  /** The task that performed it, or for `fenced` the one whose lease is lost. */
  readonly task: string | undefined
  readonly at: number
  readonly expiresAt: number
  readonly ms: number
  readonly value: string | undefined
}

export interface Settlement {
  readonly receipt: string
  readonly state: "done" | "doubt" | "retry"
  readonly value?: string | undefined
  readonly shown?: string | undefined
}

function conclusion(write: WriteRequest, settlement: Settlement | undefined) {
  const { value = null, shown = null, ...receipt } = settlement ?? {}
  return {
    sql: "select reprise._conclude($1, $2, $3)",
    params: [JSON.stringify({ ...write, ...receipt }), value, shown],
  }
}

/** The weight in a batch of a request that brings a recording, stores one, or is followed by making one. */
const WITH_STEPS = 2

export function makeStore(database: Database, leaseMs: number) {
  let clock = 0
  let unsettled = false
  let skew = Date.now() - performance.now()

  /** Every answer starts with a row that may hold the server's time and clock. */
  const unwrap = (rows: Cell[]): Cell[] => {
    const status = rows.shift()?.split(",")
    if (status) {
      skew = Number(status[0]) - performance.now()
      clock = Number(status[1])
      unsettled = status.length > 2
    }
    return rows
  }

  const op = (sql: string, ...params: Cell[]): Op<Cell[]> => attempt(() => database.call(sql, params).then(unwrap))
  const ifUp = (sql: string, ...params: Cell[]) => database.callIfUp(sql, params)

  const filter = new KeyFilter(async (seen, after, size) => {
    const [news, page] = unwrap(await ifUp("select reprise._keys($1, $2, $3)", seen, after, String(size)))
    return [news ?? "*", page ?? ""]
  })

  const lookup = batched(
    (keys) => ifUp(keys.length > 1 ? "select reprise._lookup($1)" : "select reprise._lookup_one($1)", keys.join(ROW)),
    (rows) => unwrap(rows.length > 1 ? rows : (rows[0]?.split(ROW) ?? [])).map(entryOf),
  )
  const check = batched(
    (requests) => ifUp("select reprise._check($1)", requests.join(ROW)),
    (rows) => unwrap(rows).map(parseMarks),
  )
  const open = batched(
    (requests) => {
      const inquiry = filter.inquiry()
      const sent = ifUp("select reprise._open($1, $2)", requests.join(ROW), inquiry?.seen ?? null)
      return sent.then((rows) => ({ rows, inquiry, count: requests.length }))
    },
    ({ rows, inquiry, count }) => {
      const { tasks, news } = parseOpenings(unwrap(rows), count)
      if (news) inquiry?.hear(news)
      return tasks
    },
  )
  const commit = batched(
    (requests: string[][]) => ifUp("select reprise._commit($1, $2, $3, $4, $5)", ...commitParameters(requests)),
    (rows) => unwrap(rows).map((answer) => answer !== null),
  )
  const settle = batched(() => ifUp("select reprise._settle()"), unwrap)

  return {
    database,
    leaseMs,
    leases: new Leases(database, leaseMs),

    /** The database's time in milliseconds: its last answer, plus what has passed here since. */
    now: (): number => Math.floor(skew + performance.now()),

    /** A stamp for a read that starts now. Any clock that was seen earlier is safe; a recent one avoids needless misses. */
    stamp: (): number => clock,

    /** Until open marks are settled, they outdate even the reads that come after them. Free when none was seen. */
    settle: (): Effect.Effect<void> => (unsettled ? Effect.ignore(settle("")) : Effect.void),

    lookup,

    /** Whether a task that opened at `since`, in this process's time, can do without looking for this key. */
    lacks: (key: string, since: number): boolean => filter.lacks(key, since),

    /** A look-up that `lacks` could not spare. */
    lookupInTask: (key: string): Op<StoredEntry | undefined> => {
      const askedAt = performance.now()
      return Effect.flatMap(lookup(key), (entry) => {
        const reading = !entry && filter.missed(askedAt)
        if (!reading) return Effect.succeed(entry)
        // The caller may be interrupted before it waits.
        reading.catch(() => {})
        return attempt(() => reading.then(() => undefined))
      })
    },

    /** The writes that outdate these reads, leaving out those of `acts`. */
    check: (namespace: string, probes: Probes | undefined, acts?: string): Op<Marks> =>
      check(line(namespace, probes?.stamp, probes?.json, acts)),

    open: (task: string, holder: string, intent: Intent, knownTag = ""): Op<StoredTask> =>
      open(line(task, holder, leaseMs, intent, knownTag), knownTag ? 1 : WITH_STEPS),

    /** False when the run's lease has passed to another. */
    commit: (run: Run | undefined, { entries, keys }: Publication): Op<boolean> =>
      commit(commitRequest(run, entries, filter.publish(keys)), run?.recording ? WITH_STEPS : 1),

    release: (key: string, holder: string): Op<unknown> =>
      attempt(() => database.callIfUp("select reprise._release($1, $2)", [key, holder])),

    forget: (task: string): Op<boolean> => Effect.map(op("select reprise._forget($1)", task), ([answer]) => !!answer),

    logRuns: (lines: readonly string[]): Op<unknown> =>
      attempt(() => database.callIfUp("select reprise._log_runs($1)", [lines.join(ROW)])),

    announce: (write: WriteRequest): Op<unknown> =>
      op("select reprise._announce($1)", JSON.stringify({ ...write, leaseMs })),

    claim: (claim: ClaimRequest, resumes: readonly string[]): Op<Claim> =>
      Effect.map(
        op("select reprise._claim($1, $2)", JSON.stringify({ ...claim, leaseMs }), resumes.join(ROW)),
        ([answer]) => {
          const [verdict, act = "", task, at, expiresAt, ms, value] = (answer ?? "").split(FIELD)
          return {
            verdict: verdict as Claim["verdict"],
            act,
            task: task || undefined,
            at: Number(at),
            expiresAt: Number(expiresAt),
            ms: Number(ms),
            value: value || undefined,
          }
        },
      ),

    /** If this fails, the statement stays owed under `debt` and is sent again until it is stored. */
    conclude: (write: WriteRequest, settlement?: Settlement, debt = write.holder): Op<unknown> => {
      const statement = conclusion(write, settlement)
      return Effect.tapError(op(statement.sql, ...statement.params), () =>
        Effect.sync(() => database.owe(debt, statement)),
      )
    },

    /** Undoes a claim whose write has not run and will not, before anything else is sent. */
    takeBack: ({ holder, namespace, source, receipt }: WriteRequest & { receipt: string }): void =>
      database.owe(holder, conclusion({ holder, namespace, source, spaces: [] }, { receipt, state: "retry" })),

    repay: attempt(() => database.repay()),

    resolve: (namespace: string | undefined, { receipt, state, value, shown }: Settlement): Op<string> =>
      Effect.map(
        op(
          "select reprise._resolve($1, $2, $3, $4, $5, $6)",
          receipt,
          namespace ?? null,
          state,
          value ?? null,
          shown ?? null,
          value === undefined || decode(value) === undefined ? "blank" : null,
        ),
        ([answer]) => answer ?? "",
      ),
  }
}

export type Store = ReturnType<typeof makeStore>
