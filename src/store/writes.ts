// Announcing, claiming and concluding writes. The SQL is in migrations/routines/writes.sql.
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { encode } from "../values/codec.ts"
import type { Connection } from "./connection.ts"
import type { Op } from "./database.ts"
import type { Cell } from "./driver.ts"
import { routine } from "./routine.ts"
import type { StoredStep } from "./tasks.ts"

export interface Write {
  /** Names the write's lease and its invalidation. */
  readonly holder: string
  /** Empty for every namespace. */
  readonly namespace: string
  /** The tool that writes, or how the invalidation was made. */
  readonly source: string
  readonly spaces: readonly string[]
  /** The `once` write that this one is, or is part of. That write's own task is not outdated by it. */
  readonly act: string | undefined
}

/** A step that led to a `once` write, under the task that keeps it for a retry. */
export interface AttemptStep extends StoredStep {
  readonly task: string
  readonly slot: string
}

export interface ClaimRequest extends Write {
  readonly receipt: string
  readonly once: "session" | "task" | "key"
  /** The digest that says whether another call is identical. */
  readonly call: string
  readonly args: string
  /** For people, as masked JSON. */
  readonly businessKey: string | undefined
  /** The idempotency key, if this turns out to be a new act. */
  readonly newAct: string
  readonly ttlMs: number
  readonly aheadMs: number
  readonly idempotent: boolean
  /** `call` is a digest of what the tool's `key` made of the arguments. */
  readonly isKeyed: boolean
  readonly task: string | undefined
  readonly taskKey: string | undefined
  /** If given, a new act is claimed only if the task has no other receipts of this tool than these. */
  readonly knownReceipts: readonly string[] | undefined
  /** The tasks around the write, and the run that must still hold the lease of each. */
  readonly leasedTasks: readonly string[]
  readonly leaseHolders: readonly string[]
  /** The tasks that keep the steps which led to it. */
  readonly attemptTasks: readonly string[]
}

/** A receipt that a task holds for a `once: "task"` write. */
export interface TaskReceipt {
  readonly id: string
  readonly call: string
  /** As JSON, masked, and cut off if they are very long. */
  readonly args: string
  /** Null if schema 1 stored it. */
  readonly isKeyed: boolean | null
  /** False if the write is known to have done nothing. */
  readonly holds: boolean
}

export interface Receipted {
  /** The idempotency key. */
  readonly act: string
  /** The task that performed it. */
  readonly task: string | undefined
  readonly at: number
  readonly expiresAt: number
  readonly ms: number
  readonly value: string | undefined
  /** The number of its latest try, and what that spent. */
  readonly try: number
  readonly spend: readonly [number, number, number] | undefined
}

export type Claim =
  | ({ readonly verdict: "run" | "done" | "busy" | "conflict" | "doubt" } & Receipted)
  /** Another run has taken the lease of this task. */
  | { readonly verdict: "fenced"; readonly task: string }
  /** The task has receipts that the caller did not know of. These are all that it has for the tool. */
  | { readonly verdict: "others"; readonly receipts: readonly TaskReceipt[] }

export interface Settlement {
  readonly receipt: string
  readonly state: "done" | "doubt" | "retry"
  readonly value?: string | undefined
  readonly shown?: string | undefined
  readonly error?: string | undefined
  readonly spend?: Receipted["spend"]
}

/** What a person says of a write in doubt, through `resolve`. */
export interface Answer extends Settlement {
  readonly namespace: string | undefined
  readonly try: number | undefined
  readonly corrects: boolean
}

const write = { holder: "text", namespace: "text", source: "text", spaces: "text[]", act: "text" } as const
export interface DoneWrite {
  readonly receipt: string
  readonly tool: string
  readonly act: string
  readonly args: string
}

const settlement = { receipt: "text", state: "text", value: "text", shown: "text" } as const

const announce = routine("_announce", { ...write, leaseMs: "float8" })
const isFromSchema1 = routine("_is_from_schema_1", { receipt: "text" })
const attemptWrites = routine("_attempt_writes", { task: "text" })
const isReachedByOwn = routine("_is_reached_by_own", {
  namespace: "text",
  probes: "list",
  acts: "text",
  writes: "text[]",
})
const conclude = routine("_conclude", { ...write, ...settlement, error: "text", spend: "text" })
const resolve = routine("_resolve", {
  namespace: "text",
  try: "float8",
  corrects: "boolean",
  ...settlement,
  blank: "text",
})
const setTentative = routine("_set_tentative", { receipt: "text", holder: "text", isTentative: "boolean" })
const claim = routine("_claim", {
  ...write,
  leaseMs: "float8",
  receipt: "text",
  once: "text",
  call: "text",
  args: "text",
  businessKey: "text",
  newAct: "text",
  ttlMs: "float8",
  aheadMs: "float8",
  idempotent: "boolean",
  isKeyed: "boolean",
  task: "text",
  taskKey: "text",
  knownReceipts: "text[]",
  leasedTasks: "text[]",
  leaseHolders: "text[]",
  attemptTasks: "text[]",
  stepTasks: "text[]",
  stepSlots: "text[]",
  stepMetas: "list",
  stepArgs: "list",
  stepValues: "list",
})

function claimOf([verdict, act, task, at, expiresAt, ms, value, latestTry, spend]: readonly Cell[]): Claim {
  if (verdict === "fenced") return { verdict, task: task ?? "" }
  if (verdict === "others") return { verdict, receipts: JSON.parse(value ?? "[]") as TaskReceipt[] }
  return {
    verdict: verdict as "run",
    act: act ?? "",
    task: task ?? undefined,
    at: Number(at),
    expiresAt: Number(expiresAt),
    ms: Number(ms),
    value: value ?? undefined,
    try: Number(latestTry),
    spend: spend ? (JSON.parse(spend) as Receipted["spend"]) : undefined,
  }
}

const conclusion = (write: Write, { receipt, state, value, shown, error, spend }: Partial<Settlement> = {}) =>
  conclude({ ...write, receipt, state, value, shown, error, spend: JSON.stringify(spend) })

export function writeOperations(connection: Connection, leaseMs: number) {
  const { database } = connection
  return {
    announce: (write: Write): Op<unknown> => connection.send(announce({ ...write, leaseMs })),

    claim: (request: ClaimRequest, steps: readonly AttemptStep[]): Op<Claim> => {
      const call = claim({
        ...request,
        leaseMs,
        stepTasks: steps.map(({ task }) => task),
        stepSlots: steps.map(({ slot }) => slot),
        stepMetas: steps.map(({ meta }) => meta),
        stepArgs: steps.map(({ args }) => args),
        stepValues: steps.map(({ value }) => value),
      })
      return Effect.map(connection.send(call), claimOf)
    },

    /** If this fails, the statement is kept under `id`, and is sent again until it is stored. */
    conclude: (write: Write, settlement?: Settlement, id = write.holder): Op<unknown> => {
      const call = conclusion(write, settlement)
      return Effect.tapError(connection.sendForStatus(call), () => Effect.sync(() => database.owe(id, call)))
    },

    /** A tentative claim is free to be taken once its lease lapses. False if it has been taken. */
    setTentative: (receipt: string, holder: string, isTentative: boolean): Op<boolean> =>
      Effect.map(connection.send(setTentative({ receipt, holder, isTentative })), ([isHeld]) => isHeld === "true"),

    isFromSchema1: (receipt: string): Op<boolean> =>
      Effect.map(connection.send(isFromSchema1({ receipt })), ([answer]) => answer === "true"),

    /** The writes that a task's failed runs have made. */
    attemptWrites: (task: string): Op<DoneWrite[]> =>
      Effect.map(connection.send(attemptWrites({ task })), ([answer]) => JSON.parse(answer ?? "[]") as DoneWrite[]),

    /** Whether one of the steps was reached by changes that these writes may have made, and by no other. */
    isReachedByOwn: (asked: Parameters<typeof isReachedByOwn>[0]): Op<boolean> =>
      Effect.map(connection.send(isReachedByOwn(asked)), ([answer]) => answer === "true"),

    /** Undoes a claim whose write has not run and will not. It is sent before any other statement. */
    takeBack: (write: Write, receipt: string): void =>
      database.owe(write.holder, conclusion({ ...write, spaces: [] }, { receipt, state: "retry" })),

    /** Answers with "ok", or with the state that kept the settlement from applying. */
    resolve: ({ value, shown, ...answer }: Answer): Op<string> => {
      const call = resolve({
        ...answer,
        value,
        shown,
        try: answer.try ?? 0,
        blank: Result.getOrThrow(encode(undefined)),
      })
      return Effect.map(connection.send(call), ([answer]) => answer ?? "")
    },
  }
}
