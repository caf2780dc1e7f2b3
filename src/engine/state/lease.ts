// A run's lease on its task. A whole replay needs none. A run that executes anything holds it, so it is the only live one.
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { Op, StoreError } from "../../store/database.ts"
import type { Store } from "../../store/store.ts"
import type { Intent } from "../../store/tasks.ts"
import { TaskBusy } from "../../values/errors.ts"
import { pollDelay } from "./polling.ts"
import type { Session } from "./session.ts"
import type { Run } from "./step.ts"

/** `unreachable`: the store was down, so this run neither replays nor records. `abandoned`: the run ended while it waited. */
export type LeaseState = "none" | "held" | "unreachable" | "abandoned"

export type Taking = Effect.Effect<void, StoreError | TaskBusy>

export class Lease {
  readonly #store: Store
  readonly #run: Run
  readonly #session: Session
  readonly #outer: Lease | undefined
  readonly #load: (intent: Intent) => Op<LeaseState | "busy">
  #state: LeaseState = "none"
  #taking: Fiber.Fiber<void, StoreError | TaskBusy> | undefined

  /** `load` asks the store once. The same statement brings the task's recording. */
  constructor(
    store: Store,
    run: Run,
    session: Session,
    outer: Lease | undefined,
    load: (intent: Intent) => Op<LeaseState | "busy">,
  ) {
    this.#store = store
    this.#run = run
    this.#session = session
    this.#outer = outer
    this.#load = load
  }

  get state(): LeaseState {
    return this.#state
  }

  /** Its run has looked like a whole replay so far. */
  get isLacking(): boolean {
    return this.#state === "none" && this.#run.mode === "auto" && !this.#session.isClosed
  }

  get isInsideReplay(): boolean {
    return this.#outer !== undefined && (this.#outer.isLacking || this.#outer.isInsideReplay)
  }

  /** Asks until the task is no longer busy. Leases are taken from the outside in, or two runs could wait for each other. */
  open(intent: Intent): Taking {
    const asking = this.#ask(intent, performance.now())
    return this.#outer && intent !== "read" ? Effect.andThen(this.#outer.hold(), asking) : asking
  }

  #ask(intent: Intent, since: number): Taking {
    const { id, taskId, key } = this.#run
    const lease = { key: taskId, holder: id, isLikely: intent === "hold" || intent === "refresh" }
    const loading = Effect.suspend(() => this.#load(intent))
    const once = Effect.map(
      this.#store.leases.take(lease, loading, (answer) => answer === "held"),
      (answer) => {
        if (answer !== "busy") this.#state = answer
        return answer
      },
    )
    // An answer is never abandoned, since it may have brought the lease.
    return Effect.flatMap(Effect.uninterruptible(once), (answer): Taking => {
      if (answer !== "busy") return Effect.void
      if (this.#session.isClosed) return Effect.sync(() => void (this.#state = "abandoned"))
      const waited = performance.now() - since
      if (waited >= this.#session.waitMs) return Effect.fail(new TaskBusy(key, waited))
      return Effect.flatMap(pollDelay(waited), () => this.#ask(intent, since))
    })
  }

  /** Takes the lease, and those around it, before a step runs in what had looked like a whole replay. */
  hold(): Taking {
    if (!this.isLacking) return this.#outer && !this.#session.isClosed ? this.#outer.hold() : Effect.void
    const afterwards = Effect.suspend(() => {
      this.#taking = undefined
      return this.#session.isClosed ? this.release() : Effect.void
    })
    this.#taking ??= Effect.runFork(Effect.ensuring(this.open("hold"), afterwards))
    return Fiber.join(this.#taking)
  }

  /** Stops renewing a lease that the store has already released, as it does in a commit. */
  forget(): void {
    this.#state = "none"
    this.#store.leases.drop(this.#run.id)
  }

  release(): Effect.Effect<void> {
    if (this.#state !== "held") return Effect.void
    this.forget()
    return Effect.ignore(this.#store.release(this.#run.taskId, this.#run.id))
  }
}
