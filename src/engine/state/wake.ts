// Which answer has woken the running code. src/sql/wakes.ts keeps this current, and call/second-hand.ts acts on it.
import { FOREVER } from "../../values/limits.ts"
import type { Frame } from "./frame.ts"
import type { Step } from "./step.ts"

/** The answer to a tracked query, or a tool's result. */
export interface Delivery {
  /** Where the query or the call was sent, and the steps that were running around it. */
  readonly frame: Frame | undefined
  readonly senders: readonly Step[]
  /** It may ask for the keys of several callers. */
  readonly mayBeBatch: boolean
  readonly at: number
  /** How many key spaces its sender had read by then. */
  readonly readCount: number
  /** Only for a tool's result. */
  readonly result: Queries | undefined
}

/** One run of code that an answer has woken. */
export interface Wake {
  readonly delivery: Delivery
  /** The steps that began in it. They get what they need as arguments. */
  begun?: Set<Step>
  /** The sender has ended in it. Its result is a step's, which has its own basis. */
  isSpent?: true
  /** A step has got its result in this very run. One reply of the store goes on to other steps, which that did not wake. */
  readonly isOwnRun?: true
}

/** It stays as it is in a program that tracks no client. */
export const current: { isFollowing: boolean; wake: Wake | undefined } = { isFollowing: false, wake: undefined }

/** What one step's own queries and calls have read, and the answers of others that have woken it. */
export class Queries {
  readonly reads = new Map<string, number>()
  unfollowed: string | undefined
  /** The earliest end of a `ttl` among its calls. */
  until = FOREVER
  /** One of its watches reports to some namespaces alone. */
  isForNamespace = false
  sent = 0
  /** Each with how many queries the step had sent by then. It is emptied when the step ends. */
  readonly heard = new Map<Delivery, number>()

  read(space: string, stamp: number): void {
    this.reads.set(space, Math.min(stamp, this.reads.get(space) ?? stamp))
  }

  /** Of the other's key spaces, it takes only the first `most`. */
  add(other: Queries, most = other.reads.size): void {
    let left = most
    for (const [space, stamp] of other.reads) {
      if (left-- === 0) break
      this.read(space, stamp)
    }
    this.unfollowed ??= other.unfollowed
    this.until = Math.min(this.until, other.until)
    this.isForNamespace ||= other.isForNamespace
  }
}
