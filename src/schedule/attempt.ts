// One attempt at a slot. The worker claims the slot, renews its lease while the job runs, and stores how it ended.
//
// The slot is held until the job returns, even after an abort. Releasing it sooner could run the job in two places.
import { randomUUID } from "node:crypto"
import { hostname } from "node:os"
import { performance } from "node:perf_hooks"
import { clearInterval, clearTimeout, setInterval, setTimeout } from "node:timers"
import { ambient } from "../engine/index.ts"
import type { Attempt, Claim, ClaimRequest } from "../store/slots.ts"
import { HOUR } from "../values/limits.ts"
import { errorText } from "./events.ts"
import { JobLog } from "./failed-job.ts"
import type { Definition } from "./options.ts"
import { current, type Slot } from "./slot.ts"

const BEATS_PER_LEASE = 6

const abortError = (message: string, name = "AbortError") => new DOMException(message, name)

/** The two stages of a stop. */
export interface Shutdown {
  /** From here on, a failure does not use up a retry. Whatever stops a worker often ends its job's processes or pool too. */
  readonly begun: AbortSignal
  /** Aborts the job. */
  readonly halt: AbortSignal
}

async function perform(
  definition: Definition,
  claimed: Attempt,
  holder: string,
  { begun, halt }: Shutdown,
): Promise<void> {
  const { name: schedule, core, store, job, leaseMs, timeoutMs, retries, retryDelayMs, emit } = definition
  const { at, date, attempt, timezone, backfill } = claimed
  const about = { schedule, at: new Date(at), date, attempt }
  const controller = new AbortController()
  const slot: Slot = { ...about, timezone, backfill, signal: controller.signal }

  const renewal = { at, holder, state: "running", afterMs: leaseMs } as const
  const backup = store.backUp(renewal)
  backup?.keep(holder, holder, performance.now())
  let isLost = false
  const beat = async () => {
    const askedAt = performance.now()
    const isOurs = await store.renew(renewal).catch(() => undefined)
    if (isOurs) backup?.renewed([holder], askedAt)
    isLost ||= isOurs === false
    if (isLost) controller.abort(abortError("The slot has passed to another worker."))
  }
  let beating: Promise<unknown> | undefined
  const heartbeat = setInterval(
    () => void (beating ??= beat().finally(() => (beating = undefined))),
    leaseMs / BEATS_PER_LEASE,
  )
  const timeOut = () => controller.abort(abortError(`The job took more than ${timeoutMs} ms.`, "TimeoutError"))
  const timer = timeoutMs === undefined ? undefined : setTimeout(timeOut, timeoutMs)
  const onHalt = () => controller.abort(halt.reason)
  halt.addEventListener("abort", onHalt)

  emit({ ...about, type: "started" })
  const started = performance.now()
  const log = new JobLog(slot)
  core.observers.add(log)
  let failure: { error: unknown } | undefined
  try {
    halt.throwIfAborted()
    // A schedule may have been started inside a task. Its jobs must not become steps of that task.
    await ambient.run(undefined, () => current.ofCall.run(slot, job, slot))
  } catch (error) {
    failure = { error }
  }
  core.observers.delete(log)
  if (failure && !isLost && !begun.aborted) await log.failed(core, failure.error)
  clearInterval(heartbeat)
  backup?.close()
  clearTimeout(timer)
  halt.removeEventListener("abort", onHalt)
  await beating

  if (!failure) {
    await store.end({ at, holder, state: "done", afterMs: 0 })
    return emit({ ...about, type: "done", durationMs: performance.now() - started })
  }
  const { error } = failure
  const ending = { at, holder, error: errorText(error), afterMs: 0 }
  if (isLost || begun.aborted) {
    await store.end({ ...ending, state: "waiting", uncounted: true })
    emit({ ...about, type: "interrupted", error })
  } else if (attempt > retries) {
    await store.end({ ...ending, state: "failed" })
    emit({ ...about, type: "failed", error })
  } else {
    const delayMs = Math.min(retryDelayMs * 2 ** (attempt - 1), Math.max(HOUR, retryDelayMs))
    await store.end({ ...ending, state: "waiting", afterMs: delayMs })
    emit({ ...about, type: "retrying", error, delayMs })
  }
}

/** Asks for a slot, and runs it if there is one. */
export async function takeTurn(
  definition: Definition,
  which: Pick<ClaimRequest, "next" | "only">,
  shutdown: Shutdown,
): Promise<Claim> {
  const { name: schedule, store, leaseMs, retries, catchUp, emit } = definition
  const holder = randomUUID()
  const claim = await store.claim({
    ...which,
    holder,
    worker: `${hostname()}:${process.pid}`,
    leaseMs,
    retries,
    catchUp,
  })
  const { abandoned, missed, slot } = claim
  for (const { at, error, ...rest } of abandoned ?? [])
    emit({ type: "failed", schedule, ...rest, at: new Date(at), error: new Error(error) })
  if (missed)
    emit({ type: "missed", schedule, count: missed.count, first: new Date(missed.first), last: new Date(missed.last) })
  if (slot) await perform(definition, slot, holder, shutdown)
  return claim
}
