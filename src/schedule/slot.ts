// What a job is told about the time that it runs for.
import { AsyncLocalStorage } from "node:async_hooks"
import { InvalidInput } from "../values/errors.ts"

export interface Slot {
  readonly schedule: string
  /** When the slot falls, however late it runs. */
  readonly at: Date
  /** The date of `at` in `timezone`, as `YYYY-MM-DD`: the part of a daily task key that changes. */
  readonly date: string
  readonly timezone: string
  /** From 1. */
  readonly attempt: number
  /** A backfill asked for it, so it may lie far in the past. A job can leave out its email then. */
  readonly backfill: boolean
  /** Aborted on a timeout, at the end of a shutdown's grace, and when the slot has passed to another worker. */
  readonly signal: AbortSignal
}

export type Job = (slot: Slot) => unknown

interface Current {
  readonly ofCall: AsyncLocalStorage<Slot>
  /** Under `reprise run` the whole process is one slot, top-level code included. */
  ofProcess?: Slot
}

const name = Symbol.for("reprise/slot/1")

/** Shared by all copies of the package in a process. */
export const current: Current = ((globalThis as { [name]?: Current })[name] ??= { ofCall: new AsyncLocalStorage() })

/** The slot that is running, for code that was not handed it. */
export function currentSlot(): Slot {
  const slot = current.ofCall.getStore() ?? current.ofProcess
  if (slot) return slot
  throw new InvalidInput(
    "currentSlot()",
    "works only in a job. Start this file with `reprise run` or `reprise schedule`.",
  )
}
