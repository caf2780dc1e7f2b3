// Merges concurrent requests into few statements. A lone request waits for nothing. A burst waits here and not at the
// server, where its tail would run past the deadline and be taken for an outage.
import { AsyncResource } from "node:async_hooks"
import { performance } from "node:perf_hooks"
import { setImmediate } from "node:timers"
import * as Effect from "effect/Effect"
import { type StoreError, toStoreError } from "./database.ts"
import type { Cell } from "./driver.ts"

const MAX_IN_FLIGHT = 4
/** Small enough that the server works on one batch while this process reads another. A backlog goes in larger ones. */
const USUAL_WEIGHT = 16
const MAX_WEIGHT = 64
const MAX_CHARACTERS = 1_000_000

interface Batching<Request, Answer> {
  readonly send: (requests: Request[]) => Promise<Cell[]>
  /** Turns the reply into an answer to each request. */
  readonly read: (reply: Cell[], sentAt: number) => readonly Answer[]
  /** The row that a request locks. A batch is sorted by it, so that two batches cannot deadlock. */
  readonly lockOf?: (request: Request) => string
  /** In characters, for requests that may be large. */
  readonly sizeOf?: (request: Request) => number
}

interface Waiting<R, A> {
  readonly request: R
  readonly weight: number
  readonly resume: (answer: Effect.Effect<A, StoreError>) => void
}

/** A request that means more work on either side has a `weight` above 1. */
export function batched<R, A>({
  send,
  read,
  lockOf,
  sizeOf,
}: Batching<R, A>): (request: R, weight?: number) => Effect.Effect<A, StoreError> {
  let queue: Waiting<R, A>[] = []
  let head = 0
  let queued = 0
  let inFlight = 0
  let isDue = false

  function take(): Waiting<R, A>[] {
    const share = Math.min(MAX_WEIGHT, Math.max(USUAL_WEIGHT, queued / MAX_IN_FLIGHT))
    const left = Math.max(0, queued - share)
    const batch: Waiting<R, A>[] = []
    for (let characters = 0; queued > left && characters < MAX_CHARACTERS; head++) {
      const next = queue[head] as Waiting<R, A>
      characters += sizeOf?.(next.request) ?? 0
      queued -= next.weight
      batch.push(next)
    }
    if (head * 2 >= queue.length) {
      queue = queue.slice(head)
      head = 0
    }
    return lockOf ? batch.sort((a, b) => (lockOf(a.request) < lockOf(b.request) ? -1 : 1)) : batch
  }

  function landed(batch: readonly Waiting<R, A>[], answerTo: (index: number) => Effect.Effect<A, StoreError>): void {
    inFlight--
    if (head < queue.length) flushSoon()
    batch.forEach(({ resume }, index) => resume(answerTo(index)))
  }

  /** A batch is sent in no caller's async context, or it would look like work that this caller did for the others. */
  const shared = new AsyncResource("reprise.batch")
  const flush = () => shared.runInAsyncScope(sendWaiting)

  function sendWaiting(): void {
    isDue = false
    while (head < queue.length && inFlight < MAX_IN_FLIGHT) {
      const batch = take()
      inFlight++
      const fail = (error: unknown) => landed(batch, () => Effect.fail(toStoreError(error)))
      const sentAt = performance.now()
      send(batch.map(({ request }) => request)).then((reply) => {
        let answers: readonly A[]
        try {
          answers = read(reply, sentAt)
        } catch (error) {
          return fail(error)
        }
        landed(batch, (index) => Effect.succeed(answers[index] as A))
      }, fail)
    }
  }

  /** While the server has work, the requests of a whole turn of the event loop can go together. */
  function flushSoon(): void {
    if (isDue) return
    isDue = true
    if (inFlight > 0) setImmediate(flush)
    else process.nextTick(flush)
  }

  return (request, weight = 1) =>
    Effect.callback((resume) => {
      queue.push({ request, weight, resume })
      queued += weight
      if (queued >= USUAL_WEIGHT && inFlight < MAX_IN_FLIGHT) flush()
      else flushSoon()
    })
}
