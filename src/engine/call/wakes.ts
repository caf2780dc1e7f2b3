// Which tracked answer has woken the running code. A promise that is settled with an answer carries it, and so does
// every promise that is settled by the code which that one wakes. V8's promise hooks follow this from the first `track`.
import { promiseHooks } from "node:v8"
import { ambient, current, type Delivery, noteWoken, running, type Step, type Wake } from "../engine/index.ts"

/** Its constructor gives its argument, so a subclass adds its private fields to that. A WeakMap would be far slower. */
const Given = function (object: object) {
  return object
} as unknown as new (
  object: object,
) => object

class Link extends Given {
  /** The promise that it waits for, until that has woken it. */
  #parent: object | undefined
  #delivery: Delivery | undefined

  static #of(promise: object): Link {
    return #parent in promise ? promise : new Link(promise)
  }

  static follow(promise: object, parent: object): void {
    Link.#of(promise).#parent = parent
  }

  static carry(promise: object, delivery: Delivery): void {
    Link.#of(promise).#delivery = delivery
  }

  /** The answer that wakes the code which is to settle this promise. It carries that, whenever it is settled. */
  static wake(promise: object): Delivery | undefined {
    if (!(#parent in promise)) return undefined
    const parent = promise.#parent
    promise.#parent = undefined
    if (parent && #delivery in parent) promise.#delivery = parent.#delivery ?? promise.#delivery
    return promise.#delivery
  }
}

/** A driver calls back in the context of whoever opened its socket, so the running step says nothing there. */
let isInDriver = false

const runningStep = () => (isInDriver ? undefined : running(ambient.getStore())?.step)

const isWoken = (step: Step, wake: Wake): boolean =>
  (!wake.isOwnRun || wake.delivery.senders.includes(step)) && noteWoken(step, wake)

function init(promise: object, parent: object | undefined): void {
  if (parent) Link.follow(promise, parent)
  const { wake } = current
  const step = wake && !wake.isSpent && runningStep()
  if (!step || !isWoken(step, wake)) return
  // A batch function may wait for something else before it hands out its rows.
  if (wake.delivery.mayBeBatch && wake.delivery.senders[0] === step) Link.carry(promise, wake.delivery)
}

function before(promise: object): void {
  const delivery = Link.wake(promise)
  current.wake = delivery && { delivery }
}

function settled(promise: object): void {
  const { wake } = current
  if (!wake || wake.isSpent) return
  const step = runningStep()
  if (!step || isWoken(step, wake)) Link.carry(promise, wake.delivery)
}

function after(): void {
  current.wake = undefined
}

export function followWakes(): void {
  if (!current.isFollowing) promiseHooks.createHook({ init, before, settled, after })
  current.isFollowing = true
}

/** Runs `give`, which hands an answer to its caller. */
export function deliver<A>(delivery: Delivery | undefined, give: () => A): A {
  const [wake, wasInDriver] = [current.wake, isInDriver]
  current.wake = delivery && { delivery }
  isInDriver = true
  try {
    return give()
  } finally {
    current.wake = wake
    isInDriver = wasInDriver
  }
}

/** For work that may wake the next user of a connection, which gets no answer by that. */
export const withoutAnswer = <A>(work: () => A): A => deliver(undefined, work)
