// Whether the running job was started with its writes turned off, as a backfill may be.
import { AsyncLocalStorage } from "node:async_hooks"

interface WritesOff {
  readonly inCall: AsyncLocalStorage<true>
  /** Under `reprise run` the whole process is one job. */
  inProcess: boolean
  /** Under `reprise audit`, every engine is in that mode, whatever its options say. */
  isAudit?: boolean
}

const name = Symbol.for("reprise/writes-off/1")

/** Shared by all copies of the package in a process, so it holds for every engine that the job uses. */
export const writesOff: WritesOff = ((globalThis as { [name]?: WritesOff })[name] ??= {
  inCall: new AsyncLocalStorage(),
  inProcess: false,
})

export const areWritesOff = (): boolean => writesOff.inProcess || writesOff.inCall.getStore() === true
