// Which answers have woken the running code. call/wakes.ts keeps this current, and call/second-hand.ts acts on it.
import { FOREVER } from "../../values/limits.ts"
import type { Read } from "../../values/spaces.ts"
import type { Frame } from "./frame.ts"
import type { Session } from "./session.ts"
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
  readonly result: (Behind & { readonly reads: readonly Read[] }) | undefined
}

/** What an answer rests on. */
export interface Behind {
  readonly reads: Iterable<Read>
  /** Why some of it cannot be followed. */
  readonly unfollowed: string | undefined
  /** The earliest end of a `ttl` in it. */
  readonly until: number
  /** Some of it is outdated in some namespaces alone. */
  readonly isForNamespace: boolean
}

/** One run of code that answers have woken. */
export interface Wake {
  readonly deliveries: readonly Delivery[]
  /** The frame that was last told of it, which need not be told again. */
  lastWoken?: Frame
  /** The steps that began in it. They get what they need as arguments. */
  begun?: Set<Step>
  /** The sender has ended in it. Its result is a step's, which has its own basis. */
  isSpent?: true
  /** A step has got its result in this very run. One reply of the store goes on to other steps, which that did not wake. */
  readonly isOwnRun?: true
}

export const current = { isFollowed: false, wake: undefined as Wake | undefined }

/** How many answers a promise can carry. */
export const MOST_CARRIED = 100

type Context = Pick<Frame, "step" | "session">

const ownerOf = (context: Context | undefined): Step | Session | undefined => context?.step ?? context?.session

export const isSameOwner = (a: Context | undefined, b: Context): boolean => ownerOf(a) === ownerOf(b)

/** The latest answers that have reached the code of one step, or of one scope's body. */
export class Inbox {
  /** It rises with every answer that reaches any inbox. */
  static clock = 0
  readonly #owner: object
  /** Oldest first, and beside them the clock at each one's arrival. */
  readonly #answers: Delivery[] = []
  readonly #arrivals: number[] = []
  #queriedAt = 0
  /** When the last answer that it had no room for had arrived. */
  #droppedAt = 0

  private constructor(owner: object) {
    this.#owner = owner
  }

  static find(context: Context): Inbox | undefined {
    const inbox = ownerOf(context)?.inbox
    return inbox instanceof Inbox ? inbox : undefined
  }

  /** Undefined outside any step and scope. */
  static of(context: Context): Inbox | undefined {
    const owner = ownerOf(context)
    return owner && (Inbox.find(context) ?? (owner.inbox = new Inbox(owner)))
  }

  isOwn({ frame }: Delivery): boolean {
    return ownerOf(frame) === this.#owner
  }

  #remove(index: number): void {
    this.#answers.splice(index, 1)
    this.#arrivals.splice(index, 1)
  }

  add(delivery: Delivery): void {
    const [answers, arrivals] = [this.#answers, this.#arrivals]
    const latest = answers.at(-1)
    if (latest && this.#standsFor(delivery, latest)) {
      answers.pop()
      arrivals.pop()
    }
    if (answers.includes(delivery)) this.#remove(answers.indexOf(delivery))
    answers.push(delivery)
    arrivals.push(++Inbox.clock)
    if (!delivery.result) this.#queriedAt = Inbox.clock
    if (answers.length <= MOST_CARRIED) return
    answers.shift()
    this.#droppedAt = arrivals.shift() as number
  }

  /** An answer to a running step stands for all that the step has read, so it takes the place of the one before. */
  #standsFor(delivery: Delivery, earlier: Delivery): boolean {
    const isSameStep = earlier.senders[0] === this.#owner && delivery.senders[0] === this.#owner
    return delivery === earlier || (isSameStep && (delivery.mayBeBatch || !earlier.mayBeBatch))
  }

  hasQuerySince(clock: number): boolean {
    return this.#queriedAt > clock
  }

  /** `unknown` stands in for them if some have been dropped. */
  since(clock: number, unknown: () => Delivery): Delivery[] {
    if (this.#droppedAt > clock) return [unknown()]
    return this.#answers.slice(this.#arrivals.findLastIndex((at) => at <= clock) + 1)
  }

  /** Lets go of other steps' answers, and so of those steps. */
  keepOwn(): void {
    for (let index = this.#answers.length; index-- > 0; )
      if (!this.isOwn(this.#answers[index] as Delivery)) this.#remove(index)
  }
}

/** What one step's own queries and calls have read, and the answers of others that have woken it. */
export class Queries implements Behind {
  readonly reads = new Map<string, number>()
  unfollowed: string | undefined
  until = FOREVER
  isForNamespace = false
  hasSent = false
  /** It has sent what may be a batch, or has waited for another caller's answer. */
  mayUseLoader = false
  /** It is emptied when the step ends. */
  readonly heard = new Set<Delivery>()

  read(space: string, stamp: number): void {
    this.reads.set(space, Math.min(stamp, this.reads.get(space) ?? stamp))
  }

  /** Of the other's key spaces, it takes only the first `most`. */
  add(other: Behind, most = Number.POSITIVE_INFINITY): void {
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
