// Reads that run without a request. When a task begins, the server says which calls only it could answer, and gives a
// stamp for all others. The client runs such a read at once, and the next request tells the server of it.
import { performance } from "node:perf_hooks"
import type { BeginStep, Begun, Stamp } from "../http/protocol.ts"
import { limits } from "../values/limits.ts"
import type { Moment } from "./moment.ts"
import type { RequestGroup } from "./request-group.ts"

export interface HeldStamp extends Stamp {
  /** When the request that brought it was sent. */
  readonly asked: Moment
  readonly arrivedAt: number
}

export function keepStamp(group: RequestGroup, stamp: Stamp | undefined, asked: Moment): void {
  if (stamp) group.stamp = { ...stamp, asked, arrivedAt: performance.now() }
}

/** Of one task. */
export class UnaskedReads {
  /** Why such a read has to run. */
  readonly reason: string
  readonly #group: RequestGroup
  readonly #taskId: string
  /** The calls that the server may have an answer to: those in the recording, and those that this run has made. */
  readonly #known: Set<string>
  #calls = 0
  #count = 0

  constructor(group: RequestGroup, taskId: string, { reason, except }: NonNullable<Begun["unasked"]>) {
    this.reason = reason
    this.#group = group
    this.#taskId = taskId
    this.#known = new Set(except)
  }

  /** Notes a call anywhere in the task. Returns true if the server cannot have an answer to it. */
  isNew(callId: string): boolean {
    // No recording holds a call past this limit, so a task that runs for ever stops noting them, and asks.
    if (++this.#calls > limits.steps) return false
    const { size } = this.#known
    return this.#known.add(callId).size > size
  }

  /** Returns the step's id, or undefined if the read must be asked for after all. Its tool must start after this. */
  start({ tool, args, key, reads }: BeginStep, characters: number): string | undefined {
    const held = this.#group.stamp
    // An older stamp would be safe too, but every write since would outdate the result for nothing.
    if (!held?.asked.isWithin(held.validForMs)) return undefined
    // The stamp's time on the network is left out, so the result seems older than it is, and never expires late.
    const at = Math.floor(held.at + performance.now() - held.arrivedAt)
    const id = `${this.#taskId}.${this.#count++}`
    return this.#group.defer({ id, read: { tool, args, key, reads, stamp: held.stamp, at } }, characters)
      ? id
      : undefined
  }
}
