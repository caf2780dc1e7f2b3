// When a cron expression falls in a time zone, and on which local date.
import { Cron } from "croner"
import type { SlotTime } from "../store/slots.ts"
import { InvalidInput } from "../values/errors.ts"
import { DAY } from "../values/limits.ts"
import { messageOf } from "../values/thrown.ts"

/** The name is kept as it was typed: Node's releases disagree on which of a zone's names is the canonical one. */
export function checkTimezone(timezone: unknown): string {
  try {
    if (typeof timezone === "string" && Intl.DateTimeFormat("en", { timeZone: timezone.trim() })) return timezone.trim()
  } catch {}
  throw new InvalidInput("timezone", `is ${JSON.stringify(timezone)}. Give a name such as "Europe/Berlin" or "UTC".`)
}

export function checkDate(date: unknown, field: string): string {
  if (typeof date === "string" && /^\d{4}-\d\d-\d\d$/.test(date) && new Date(date).toJSON()?.startsWith(date))
    return date
  throw new InvalidInput(field, `is ${JSON.stringify(date)}. Give a date as YYYY-MM-DD, such as "2027-01-31".`)
}

/** From an instant to its `YYYY-MM-DD` in the zone. */
export function datesIn(timeZone: string): (at: number) => string {
  const format = new Intl.DateTimeFormat("en", { timeZone, year: "numeric", month: "2-digit", day: "2-digit" })
  return (at) => {
    const { year, month, day } = Object.fromEntries(format.formatToParts(at).map(({ type, value }) => [type, value]))
    return `${year}-${month}-${day}`
  }
}

function parse(cron: string, timezone: string): Cron {
  const refuse = (problem: string) =>
    new InvalidInput(
      "cron",
      `is ${JSON.stringify(cron)}: ${problem.replace(/^CronPattern: |\.$/g, "")}. Give minute, hour, day, month and weekday, such as "30 7 * * mon-fri".`,
    )
  // croner would take a time of day or a date for a single run.
  if (cron.includes(":")) throw refuse("that is not a cron expression")
  let parsed: Cron
  try {
    // By default croner takes a list such as "0 2,14 * * *" for an interval, which a clock change doubles or skips.
    parsed = new Cron(cron, { timezone, sloppyRanges: true, fixedTimeRule: "no-wildcard" })
  } catch (error) {
    throw refuse(messageOf(error))
  }
  if (parsed.nextRun(new Date(0)) === null) throw refuse("no date matches it")
  return parsed
}

export class Calendar {
  readonly cron: string
  readonly timezone: string
  private readonly parsed: Cron
  private readonly dateOf: (at: number) => string

  constructor(cron: unknown, timezone: unknown) {
    if (typeof cron !== "string") throw new InvalidInput("cron", `must be an expression such as "30 7 * * *".`)
    this.cron = cron.trim().replace(/\s+/g, " ")
    this.timezone = checkTimezone(timezone)
    this.parsed = parse(this.cron, this.timezone)
    this.dateOf = datesIn(this.timezone)
  }

  /** Every slot at or after `from`, in order. */
  *slots(from: number): Generator<SlotTime, undefined> {
    for (let run = this.parsed.nextRun(new Date(from - 1)); run; run = this.parsed.nextRun(run))
      yield { at: run.getTime(), date: this.dateOf(run.getTime()) }
  }

  /** The slots on these local dates, both included. */
  *between(first: string, last: string): Generator<SlotTime, undefined> {
    // No zone is a whole day ahead of UTC.
    for (const slot of this.slots(Date.parse(first) - DAY)) {
      if (slot.date > last) return
      if (slot.date >= first) yield slot
    }
  }
}
