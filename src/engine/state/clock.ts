// The engine's time. It is the database's, so that all machines agree on it, plus however far a test clock has been moved.
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type Store, StoreService } from "../../store/store.ts"

const realClock = Effect.runSync(Clock.Clock)

export class EngineClock {
  readonly #store: Store
  #followed: Clock.Clock = realClock
  #offset = 0

  constructor(store: Store) {
    this.#store = store
  }

  /** How far it is ahead of the database. This is 0 unless a test has moved it. */
  get aheadMs(): number {
    return this.#followed === realClock ? 0 : Math.max(0, this.#followed.currentTimeMillisUnsafe() + this.#offset)
  }

  now(): number {
    return this.#store.now() + this.aheadMs
  }

  /** From now on, it moves forward whenever this clock of Effect's does, such as a `TestClock`. */
  follow(clock: Clock.Clock): void {
    if (clock === realClock || clock === this.#followed) return
    this.#offset = this.aheadMs - clock.currentTimeMillisUnsafe()
    this.#followed = clock
  }
}

export class ClockService extends Context.Service<ClockService, EngineClock>()("reprise/Clock") {
  static readonly layer: Layer.Layer<ClockService, never, StoreService> = Layer.effect(
    ClockService,
    Effect.gen(function* () {
      const clock = new EngineClock(yield* StoreService)
      clock.follow(yield* Clock.Clock)
      return clock
    }),
  )
}
