// The events that a worker reports, and their wording for logs.

import { maskText } from "../values/secrets.ts"
import { printable } from "../values/text.ts"
import { messageOf } from "../values/thrown.ts"

interface OfAttempt {
  readonly at: Date
  readonly date: string
  readonly attempt: number
}

export type ScheduleEvent = { readonly schedule: string } & (
  | (OfAttempt & { readonly type: "started" })
  | (OfAttempt & { readonly type: "done"; readonly durationMs: number })
  | (OfAttempt & { readonly type: "retrying"; readonly error: unknown; readonly delayMs: number })
  /** No attempts are left. */
  | (OfAttempt & { readonly type: "failed"; readonly error: unknown })
  /** A shutdown handed the slot back, or another worker took it over. */
  | (OfAttempt & { readonly type: "interrupted"; readonly error: unknown })
  | { readonly type: "missed"; readonly count: number; readonly first: Date; readonly last: Date }
  /** Once for each outage. The worker keeps trying. */
  | { readonly type: "unavailable"; readonly error: unknown }
)

const ERROR_LENGTH = 2000

/** An error as it may be stored and shown. */
export const errorText = (error: unknown): string => printable(maskText(messageOf(error)).slice(0, ERROR_LENGTH))

export const instant = (at: Date): string => at.toISOString().replace(".000", "")

function whatHappened(event: ScheduleEvent): string {
  if (event.type === "unavailable") return `is waiting for its store: ${errorText(event.error)}`
  if (event.type === "missed")
    return event.count === 1
      ? `missed the slot at ${instant(event.first)}`
      : `missed ${event.count} slots, from ${instant(event.first)} to ${instant(event.last)}`
  const attempt = `slot ${instant(event.at)}, attempt ${event.attempt}`
  switch (event.type) {
    case "started":
      return `${attempt}: started`
    case "done":
      return `${attempt}: done in ${Math.round(event.durationMs)} ms`
    case "retrying":
      return `${attempt}: failed, next try in ${event.delayMs / 1000} s: ${errorText(event.error)}`
    default:
      return `${attempt}: ${event.type}: ${errorText(event.error)}`
  }
}

export const describeEvent = (event: ScheduleEvent): string => `Schedule "${event.schedule}" ${whatHappened(event)}`
