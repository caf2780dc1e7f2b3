// A schedule's worker in one process. It stores the coming slots, takes turns with other workers, and sleeps in between.
//
// Workers have no leader. Each plans for itself, so one that stops just before a slot leaves no gap.
import { clearTimeout, setTimeout } from "node:timers"
import type { SlotTime } from "../store/slots.ts"
import type { DurationInput } from "../values/duration.ts"
import { FOREVER, SECOND } from "../values/limits.ts"
import { takeTurn } from "./attempt.ts"
import { type Definition, period } from "./options.ts"
import { workersOf } from "./workers.ts"

export interface StopOptions {
  /** How long a running job may go on before its `signal` is aborted. Default: 20 seconds. */
  readonly grace?: DurationInput | undefined
}

export interface Schedule extends AsyncDisposable {
  /** The time of the next slot, once that is stored. Rejects if the first try fails, though the worker keeps trying. */
  readonly ready: Promise<Date | undefined>
  /** Takes no more slots, and resolves when the job that is running, if any, has returned. */
  readonly stop: (options?: StopOptions) => Promise<void>
}

const SLOTS_PER_STATEMENT = 500
/** The longest sleep. It bounds how late a worker notices a dead peer, a changed clock or a store that is back. */
const POLL_MS = 5 * SECOND

export const graceOf = ({ grace }: StopOptions): number => period(grace, "grace", 0, 20 * SECOND)

export function startWorker(definition: Definition): Schedule {
  const { name, store, calendar, core, leaseMs, emit } = definition
  const pollMs = Math.min(POLL_MS, leaseMs / 6)
  const stopping = new AbortController()
  const halt = new AbortController()
  const shutdown = { begun: stopping.signal, halt: halt.signal }
  let isDown = false
  let wake = () => {}
  let next: number | undefined
  /** The callers of `idle`. Each is answered by the first turn that begins after its call and finds nothing to do. */
  const waitingForIdle: Array<(wakeAt: number) => void> = []

  /** Stores the slots from `from` up to the first one after `now`, and returns that one's time. */
  async function plan(from: number, now: number): Promise<number> {
    const page: SlotTime[] = []
    for (const slot of calendar.slots(from)) {
      page.push(slot)
      if (slot.at > now || page.length === SLOTS_PER_STATEMENT) await store.plan(page.splice(0))
      if (slot.at > now || (shutdown.begun.aborted && page.length === 0)) return slot.at
    }
    await store.plan(page)
    return FOREVER
  }

  async function resume(): Promise<number> {
    const { now, last } = await store.resume()
    return (next = await plan(last ?? now + 1, now))
  }

  /** Returns how long to sleep. */
  async function turn(): Promise<number> {
    const asked = waitingForIdle.length
    next ??= await resume()
    if (shutdown.begun.aborted) return 0
    const { now, behind, slot, wakeAt } = await takeTurn(definition, { next }, shutdown)
    isDown = false
    if (behind) next = await plan(next, now)
    if (behind || slot) return 0
    const until = Math.min(next, wakeAt ?? FOREVER)
    for (const resolve of waitingForIdle.splice(0, asked)) resolve(until)
    return waitingForIdle.length > 0 ? 0 : Math.min(pollMs, until - now)
  }

  function onError(error: unknown): number {
    if (!isDown) emit({ type: "unavailable", schedule: name, error })
    isDown = true
    return pollMs
  }

  const first = resume()
  const ready = first.then((at) => (at < FOREVER ? new Date(at) : undefined))
  ready.catch(() => {})

  async function work(): Promise<void> {
    for (let pause = await first.then(() => 0, onError); !shutdown.begun.aborted; pause = await turn().catch(onError))
      if (pause > 0)
        await new Promise<void>((resolve) => {
          const timer = setTimeout(resolve, pause)
          wake = () => (clearTimeout(timer), resolve())
        })
    workers.delete(worker)
    for (const resolve of waitingForIdle.splice(0)) resolve(FOREVER)
  }

  async function stop(options: StopOptions = {}): Promise<void> {
    const graceMs = graceOf(options)
    stopping.abort()
    wake()
    const timer = setTimeout(() => halt.abort(new DOMException("The worker is stopping.", "AbortError")), graceMs)
    await ended
    clearTimeout(timer)
  }

  const idle = () => new Promise<number>((resolve) => (waitingForIdle.push(resolve), wake()))
  const worker = { idle, stop: () => stop({ grace: 0 }) }
  const workers = workersOf(core).add(worker)
  const ended = work()
  return { ready, stop, [Symbol.asyncDispose]: () => stop() }
}
