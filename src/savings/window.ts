// A time window as users give it, and the rows of counts that cover it.
import type { Range } from "../store/savings.ts"
import { type DurationInput, toMillis } from "../values/duration.ts"
import { InvalidInput } from "../values/errors.ts"
import { DAY, HOUR } from "../values/limits.ts"

/** A `Date`, ISO text (UTC unless it has an offset), or how long ago: `"7 days"`. */
export type Moment = Date | DurationInput

const isoText = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i

/** NaN if it is not a duration. The caller then throws an error that offers dates as well. */
function ago(moment: DurationInput): number {
  try {
    return toMillis(typeof moment === "string" ? moment.replace(/ ago$/i, "") : moment, "moment")
  } catch {
    return Number.NaN
  }
}

function toTime(moment: Moment, field: string, now: number): number {
  const [, day, clock = "00:00", zone = "Z"] = (typeof moment === "string" && isoText.exec(moment.trim())) || []
  const time = day ? Date.parse(`${day}T${clock}${zone}`) : moment instanceof Date ? Number(moment) : now - ago(moment)
  // `Date` would read the 30th of February as a day in March.
  if (Number.isNaN(time) || (day && !new Date(day).toJSON().startsWith(day)))
    throw new InvalidInput(
      field,
      `is not a date or a time ago. Write it as 2027-01-04 or 2027-01-04T09:00Z, or as "7 days".`,
    )
  return Math.max(0, time)
}

export const floorTo = (time: number, unit: number): number => Math.floor(time / unit) * unit
const ceilTo = (time: number, unit: number): number => Math.ceil(time / unit) * unit

/** Whole days, and the hours at either end. Both times are whole hours. */
export function cover(from: number, to: number, now: number): Range[] {
  const firstDay = ceilTo(from, DAY)
  // Nothing is counted in the future, so today's row is as good as its hours so far.
  const lastDay = to > now ? ceilTo(to, DAY) : floorTo(to, DAY)
  if (firstDay >= lastDay) return [{ grain: "hour", from, to }]
  return [
    { grain: "hour", from, to: firstDay },
    { grain: "day", from: firstDay, to: lastDay },
    { grain: "hour", from: lastDay, to },
  ]
}

/** Counts are kept by the hour, so a window is widened to whole hours. It ends with the current one at the latest. */
export function windowOf(since: Moment | undefined, until: Moment | undefined, now: number): [number, number] {
  const from = since === undefined ? 0 : toTime(since, "since", now)
  const to = until === undefined ? now + 1 : Math.min(toTime(until, "until", now), now + 1)
  if (from >= to) throw new InvalidInput("since", `must be before ${until === undefined ? "now" : "`until`"}.`)
  return [floorTo(from, HOUR), ceilTo(to, HOUR)]
}
