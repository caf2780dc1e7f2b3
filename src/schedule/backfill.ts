// Runs the past slots of a range of dates. It queues one at a time, so stopping it leaves no backlog behind.
import { setTimeout as sleep } from "node:timers/promises"
import { slotStore } from "../store/slots.ts"
import { InvalidInput } from "../values/errors.ts"
import { checkChoice } from "../values/text.ts"
import { writesOff } from "../values/writes-off.ts"
import { takeTurn } from "./attempt.ts"
import { checkDate } from "./calendar.ts"
import { type Definition, define, type ScheduleOptions } from "./options.ts"
import type { Job } from "./slot.ts"

export interface BackfillOptions extends ScheduleOptions {
  /** The first local date, as `YYYY-MM-DD`. */
  readonly from: string
  /** The last local date, included. Default: `from`. Slots that are still to come are left alone. */
  readonly to?: string | undefined
  /** Also runs the slots that are done. Receipts still guard their writes. */
  readonly again?: boolean | undefined
  /** False: no write tool runs, and each call of one returns undefined. The schedule's own slots are left as they are. */
  readonly writes?: boolean | undefined
  /** Aborts the running job and rejects with the signal's reason. */
  readonly signal?: AbortSignal | undefined
}

export interface BackfilledSlot {
  readonly at: Date
  readonly date: string
  /** `skipped`: it was done already. */
  readonly status: "done" | "failed" | "skipped"
  readonly error?: string
}

const POLL_MS = 250

export function checkRange(from: string, to = from): [from: string, to: string] {
  if (checkDate(from, "from") > checkDate(to, "to")) throw new InvalidInput("to", `is ${to}, which is before ${from}.`)
  return [from, to]
}

/** These slots are stored under another name. If they counted as done for the real schedule, their writes would never run. */
function withoutWrites(definition: Definition): Definition {
  const { name, core, calendar, job } = definition
  const { cron, timezone } = calendar
  return {
    ...definition,
    job: (slot) => writesOff.inCall.run(true, job, slot),
    store: slotStore(core.store.database, {
      namespace: core.root.namespace,
      schedule: `${name} (no writes)`,
      cron,
      timezone,
    }),
  }
}

/** Runs the slots oldest first, and never at the same time as another slot of the schedule. A failure does not stop the rest. */
export async function backfill(options: BackfillOptions, job: Job): Promise<BackfilledSlot[]> {
  const given = define("backfill", options, job, ["from", "to", "again", "writes", "signal"])
  const definition = checkChoice(options.writes ?? true, "writes", [true, false]) ? given : withoutWrites(given)
  const { store, calendar } = definition
  const { again = false, signal = new AbortController().signal } = options
  const [from, to] = checkRange(options.from, options.to)

  async function finish(only: number): Promise<Pick<BackfilledSlot, "status" | "error">> {
    for (;;) {
      const { slot, ended } = await takeTurn(definition, { only }, { begun: signal, halt: signal })
      if (ended) return { status: ended.status, ...(ended.error !== null && { error: ended.error }) }
      if (!slot) await sleep(POLL_MS)
      signal.throwIfAborted()
    }
  }

  const { now } = await store.resume()
  const results: BackfilledSlot[] = []
  for (const slot of calendar.between(from, to)) {
    if (slot.at > now) break
    signal.throwIfAborted()
    const result = (await store.queue(slot, again)) ? await finish(slot.at) : { status: "skipped" as const }
    results.push({ at: new Date(slot.at), date: slot.date, ...result })
  }
  return results
}
