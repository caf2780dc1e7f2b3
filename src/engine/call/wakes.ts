// Which answers have woken the running code. V8's promise hooks follow that. A promise carries the answers that woke the
// code which settles it. A value may also wait in a variable, where no hook sees it. So a promise also carries the answers
// that its maker and its settler got while it was pending.
import { ambient, type Frame, running } from "../state/frame.ts"
import { current, type Delivery, Inbox, isSameOwner, MOST_CARRIED, type Wake } from "../state/wake.ts"
import { noteWoken, unknownIn } from "./second-hand.ts"

/** Its constructor gives its argument, so a subclass adds its private fields to that. A WeakMap would be far slower. */
const Given = function (object: object) {
  return object
} as unknown as new (
  object: object,
) => object

class Link extends Given {
  /** The promise that it waits for, until that has woken it. */
  #parent: object | undefined
  /** Where it was made. */
  #maker: Frame | undefined
  readonly #madeAt = Inbox.clock
  /** The clock when an answer last woke the code that led to it. */
  #wokenAt = lastWoken()
  #carried: readonly Delivery[] | undefined

  static #of(promise: object): Link {
    return #parent in promise ? promise : new Link(promise)
  }

  static follow(promise: object, parent: object | undefined, maker: Frame | undefined): void {
    const link = new Link(promise)
    link.#parent = parent
    link.#maker = maker
  }

  static carry(promise: object, deliveries: readonly Delivery[]): void {
    Link.#of(promise).#carried = deliveries
  }

  /** The answers that wake the code which is to settle this promise. It carries those, whenever it is settled. */
  static wake(promise: object): readonly Delivery[] | undefined {
    if (!(#parent in promise)) return undefined
    const parent = promise.#parent
    promise.#parent = undefined
    if (!parent) return undefined
    wokenAt = Math.max(promise.#wokenAt, #wokenAt in parent ? parent.#wokenAt : 0)
    if (#carried in parent) promise.#carried = parent.#carried ?? promise.#carried
    return promise.#carried
  }

  /** A promise that is resolved with another one comes here twice. */
  static carryPending(promise: object, settler: Frame | undefined): void {
    if (!(#maker in promise) || promise.#madeAt === Inbox.clock) return
    promise.#wokenAt = Math.max(promise.#wokenAt, lastWoken())
    const [maker, madeAt, carried] = [promise.#maker, promise.#madeAt, promise.#carried ?? []]
    if (!maker) return
    const got = answersSince(maker, madeAt)
    // If a job that is bound to the maker has woken the settler, the settler's own answers are for other jobs.
    if (settler && !isSameOwner(maker, settler) && !carried.some(({ frame }) => isSameOwner(frame, maker)))
      got.push(...answersSince(settler, madeAt).filter(({ frame }) => isSameOwner(frame, settler)))
    if (got.length === 0) return
    const all = carried.filter((each) => !got.includes(each)).concat(got)
    promise.#carried = all.length <= MOST_CARRIED ? all : [unknownIn(maker)]
  }
}

/** The clock when an answer last woke the running code, or the code that has led to it through promises. */
let wokenAt = 0
const lastWoken = () => (current.wake ? Inbox.clock : wokenAt)

/**
 * A body gets many results while a promise of its own is pending, such as a token or the next message of a connection.
 * The promise can hold one only if an answer has led to the code that settles it.
 */
function answersSince(frame: Frame, clock: number): Delivery[] {
  const inbox = Inbox.find(frame)
  if (!inbox || (!frame.step && lastWoken() <= clock && !inbox.hasQuerySince(clock))) return []
  return inbox.since(clock, () => unknownIn(frame))
}

/** A driver calls back in the context of whoever opened its socket, so the frame says nothing there. */
let isInDriver = false
/** So may any other socket, which is why only a promise's callback counts as a settler. */
let isInCallback = false

const frameHere = () => (isInDriver ? undefined : ambient.getStore())

function isWoken(frame: Frame | undefined, wake: Wake): boolean {
  const step = running(frame)?.step
  if (wake.isOwnRun) return !step || wake.deliveries.some(({ senders }) => senders.includes(step))
  return !frame || noteWoken(frame, step, wake)
}

function init(promise: object, parent: object | undefined): void {
  const frame = frameHere()
  const { wake } = current
  // This comes first, so that the answers count as having arrived before the promise was made.
  const step = wake && !wake.isSpent && frame && isWoken(frame, wake) && frame.step
  if (parent || frame) Link.follow(promise, parent, frame)
  // A batch function may wait for something else before it hands out its rows.
  if (step && wake.deliveries.some(({ mayBeBatch, senders }) => mayBeBatch && senders[0] === step))
    Link.carry(promise, wake.deliveries)
}

function before(promise: object): void {
  const deliveries = Link.wake(promise)
  current.wake = deliveries && { deliveries }
  isInCallback = true
}

function settled(promise: object): void {
  const { wake } = current
  const frame = frameHere()
  const isCarried = wake !== undefined && !wake.isSpent && isWoken(frame, wake)
  if (isCarried) Link.carry(promise, wake.deliveries)
  // The promise of a query or of a call holds its own answer and no other.
  if (!(isCarried && (isInDriver || wake.isOwnRun))) Link.carryPending(promise, isInCallback ? frame : undefined)
}

function after(): void {
  isInCallback = false
  wokenAt = 0
  current.wake = undefined
}

/** Turns the hooks on for good. They cannot wait for a tool to run, since it may await a promise that was made earlier. */
export function follow(): void {
  if (!current.isFollowed) process.getBuiltinModule("node:v8").promiseHooks.createHook({ init, before, settled, after })
  current.isFollowed = true
}

/** Runs work that is handed nothing by the code around it, whatever has woken that code. */
export function unwoken<A>(work: () => A): A {
  const { wake } = current
  current.wake = undefined
  try {
    return work()
  } finally {
    current.wake = wake
  }
}

/** Runs `give`, in which a driver hands an answer to its caller. */
export function handOver<A>(delivery: Delivery | undefined, give: () => A): A {
  const [wake, wasInDriver] = [current.wake, isInDriver]
  current.wake = delivery && { deliveries: [delivery] }
  isInDriver = true
  try {
    return give()
  } finally {
    current.wake = wake
    isInDriver = wasInDriver
  }
}

/** For a driver's own work. That may wake the next user of a connection, who gets no answer by it. */
export const withoutAnswer = <A>(work: () => A): A => handOver(undefined, () => ambient.run(undefined, work))
