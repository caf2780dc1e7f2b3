// The store's operations on one schedule's slots: one for each function in migrations/routines/schedule.sql.
// Times are the database's, in milliseconds.
import { type Database, toStoreError } from "./database.ts"
import { Backup } from "./heartbeat/backup.ts"

export interface ScheduleKey {
  readonly namespace: string
  readonly schedule: string
  readonly cron: string
  readonly timezone: string
}

export interface SlotTime {
  readonly at: number
  readonly date: string
}

export interface Attempt extends SlotTime {
  readonly timezone: string
  readonly attempt: number
  readonly backfill: boolean
}

export interface ClaimRequest {
  readonly holder: string
  readonly worker: string
  readonly leaseMs: number
  readonly retries: number
  readonly catchUp: string
  /** The first slot that was still in the future when this worker last planned. */
  readonly next?: number | undefined
  /** A backfill's slot. */
  readonly only?: number | undefined
}

export interface Claim {
  readonly now: number
  /** `next` has come, so the caller must plan first. Nothing else is set. */
  readonly behind?: true
  readonly slot?: Attempt | null
  /** Slots whose last allowed attempt lost its worker. */
  readonly abandoned?: ReadonlyArray<SlotTime & { readonly attempt: number; readonly error: string }> | null
  readonly missed?: { readonly count: number; readonly first: number; readonly last: number } | null
  /** When the next waiting slot may start. Null while another worker runs one. */
  readonly wakeAt?: number | null
  /** How the slot in `only` has ended. */
  readonly ended?: { readonly status: "done" | "failed"; readonly error: string | null } | null
}

export interface Update {
  readonly at: number
  readonly holder: string
  readonly state: "running" | "waiting" | "done" | "failed"
  readonly afterMs: number
  readonly error?: string | undefined
  /** The attempt does not use up a retry. */
  readonly uncounted?: true | undefined
}

export function slotStore(database: Database, key: ScheduleKey) {
  const statement = (routine: string, request: object) => ({
    sql: `select reprise.${routine}($1)`,
    params: [JSON.stringify({ ...key, ...request })],
  })

  async function ask<A>(routine: string, request: object = {}): Promise<A> {
    const { sql, params } = statement(routine, request)
    const [answer] = await database.call(sql, params).catch((error: unknown) => Promise.reject(toStoreError(error)))
    return JSON.parse(answer ?? "null") as A
  }

  return {
    /** `last` is the latest slot that any worker planned under this expression and time zone. */
    resume: () => ask<{ now: number; last: number | null }>("_resume_schedule"),
    plan: (slots: readonly SlotTime[]) => ask<null>("_plan_slots", { slots }),
    /** False if the slot is done already. */
    queue: (slot: SlotTime, again: boolean) => ask<boolean>("_queue_slot", { ...slot, again }),
    claim: (request: ClaimRequest) => ask<Claim>("_claim_slot", request),
    /** False if the slot has passed to another worker. */
    renew: (update: Update) => ask<boolean>("_update_slot", update),
    /** Sends `update` whenever the job keeps this thread from renewing in time. */
    backUp: (update: Update): Backup | undefined =>
      database.address &&
      new Backup(
        { kind: "statement", store: database.address, statement: statement("_update_slot", update) },
        update.afterMs,
      ),
    /** If this fails, the statement is kept and sent again until it is stored. */
    end: (update: Update): Promise<unknown> =>
      ask("_update_slot", update).catch(() => database.owe(update.holder, statement("_update_slot", update))),
  }
}

export type SlotStore = ReturnType<typeof slotStore>
