// A read that declares no key space and sends no query may still give what another caller's query read. A loader such as
// DataLoader wakes it with the answer to a batch, or hands it a value from its cache. Nothing would ever outdate that.
//
// Such a read is known by when it ends. One that waits for I/O of its own, such as a model's answer, is woken by that.
import { setImmediate } from "node:timers"
import { type Frame, stepsAround, taskOf } from "../state/frame.ts"
import type { Step } from "../state/step.ts"

export const SECOND_HAND =
  "it sent no query, and may have got another caller's answer from a loader. Make the batch function the tool, or give it `reads` or a `ttl`"

/** How many answers there have been that no other read was told of. */
let answers = 0
/** The promises that the latest of them resolved are still running. */
let isWaking = false

const senders = new WeakSet<Step>()
/** The sessions in which a query with a list of values was answered. A loader may have kept its rows. */
const loaded = new WeakSet<object>()

function sessionsAround(frame: Frame | undefined): object[] {
  const sessions: object[] = frame?.session ? [frame.session] : []
  for (let task = taskOf(frame); task; task = task.settings.parent) sessions.push(task.session)
  return sessions
}

/** A query of a tracked client has ended. `isShared` if its tables count for the reads that may be waiting for it. */
export function noteAnswer(frame: Frame | undefined, hasList: boolean, isShared: boolean): void {
  for (const step of stepsAround(frame)) senders.add(step)
  if (hasList) for (const session of sessionsAround(frame)) loaded.add(session)
  if (isShared) return
  answers++
  // A tick that is queued by a promise comes after all the promises that follow from it.
  if (!isWaking) void Promise.resolve().then(() => process.nextTick(() => (isWaking = false)))
  isWaking = true
}

/** Call it when a read starts, and call the result when that has ended. */
export function secondHandTest(frame: Frame, step: Step): () => boolean {
  const answersBefore = answers
  let mayBeFromCache = sessionsAround(frame).some((session) => loaded.has(session))
  // A cache answers before the event loop has turned.
  if (mayBeFromCache) setImmediate(() => (mayBeFromCache = false))
  return () => (mayBeFromCache || (isWaking && answers > answersBefore)) && !senders.has(step) && !step.hasStepsInside
}
