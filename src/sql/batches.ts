// A loader such as DataLoader gathers the keys of many callers into one query, and sends it as the first of them. The
// others read its tables without sending anything. Nothing says who they are, so when a query with a list of values is
// answered, it counts for each running read that was not busy with a query of its own.
import { type Frame, type Step, stepsAround } from "../engine/index.ts"

/** For each step, how many of its queries are under way, and the turn at which the last one ended. */
const activity = new WeakMap<Step, { open: number; endedAt: number }>()
let turn = 0

/** The steps around the frame wait for a query or a connection of their own, until the result is called. */
export function busy(frame: Frame | undefined): () => void {
  const own = stepsAround(frame).map((step) => {
    const known = activity.get(step) ?? { open: 0, endedAt: 0 }
    activity.set(step, known)
    known.open++
    return known
  })
  return () => {
    for (const known of own.splice(0)) {
      known.open--
      known.endedAt = ++turn
    }
  }
}

/** Call it when a query is sent. The result tells of a step whether it may be waiting for that query. */
export function idleSinceNow(): (step: Step) => boolean {
  const sentAt = turn
  return (step) => {
    const known = activity.get(step)
    return !known || (known.open === 0 && known.endedAt <= sentAt)
  }
}
