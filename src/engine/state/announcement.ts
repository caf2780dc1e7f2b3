// How a write outdates reads. It is announced before it runs, so that a crash cannot hide it, and it is marked afterwards.
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type { Op, StoreError } from "../../store/database.ts"
import type { Store } from "../../store/store.ts"
import type { Settlement, Write } from "../../store/writes.ts"
import type { WriteLog } from "./write-log.ts"

interface Services {
  readonly store: Store
  readonly writeLog: WriteLog
}

export class Announcement {
  readonly #services: Services
  readonly #write: Omit<Write, "spaces">
  readonly #spaces: Set<string>
  readonly #sending: Array<Fiber.Fiber<unknown, StoreError>> = []

  /** `spaces` are those that the store has been told of already, by a claim. */
  constructor(services: Services, write: Omit<Write, "spaces" | "holder"> & Partial<Write>) {
    const { namespace, source, act, holder = randomUUID(), spaces } = write
    this.#services = services
    this.#write = { holder, namespace, source, act }
    this.#spaces = new Set(spaces)
  }

  get write(): Write {
    return { ...this.#write, spaces: [...this.#spaces] }
  }

  /** Starts at once, whether or not the effect is run. The effect ends when everything so far is announced. */
  add(spaces: readonly string[]): Op<void> {
    const { store } = this.#services
    const { holder } = this.#write
    const added = spaces.filter((space) => !this.#spaces.has(space))
    for (const space of added) this.#spaces.add(space)
    if (added.length > 0) {
      const announced = store.announce({ ...this.#write, spaces: added })
      this.#sending.push(
        Effect.runFork(store.leases.take({ key: holder, holder, isLikely: true }, announced, () => true)),
      )
    }
    return Effect.asVoid(Effect.suspend(() => Fiber.joinAll(this.#sending)))
  }

  /**
   * Marks the key spaces and settles the receipt. It answers whether the write's caller may go on, which it may not
   * while the store could still serve what the write has outdated, or does not know how a `once` write ended.
   */
  close(settlement: Settlement | undefined): Effect.Effect<boolean> {
    const { store, writeLog } = this.#services
    const { write } = this
    if (write.spaces.length === 0 && !settlement) return Effect.succeed(true)
    return Effect.gen({ self: this }, function* () {
      const wasAnnounced = (yield* Fiber.awaitAll(this.#sending)).every(Exit.isSuccess)
      const isStored = yield* Effect.isSuccess(store.conclude(write, settlement))
      // While its lease has not lapsed, the announcement still outdates every reader, so the marks can be stored later.
      const isStillOpen = store.leases.drop(write.holder) && wasAnnounced
      writeLog.add(write.namespace, write.spaces)
      return isStored || (isStillOpen && !settlement)
    })
  }
}
