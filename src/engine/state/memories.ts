// What one session knows of each call, up to a size. When it is full, the call that was used longest ago is forgotten.
//
// This is not a `BoundedMap`, because every task makes one. V8 keeps each cache of that library, and every result in
// it, until a full collection.
import { limits } from "../../values/limits.ts"
import type { Outcome } from "../rules/outcome.ts"

/**
 * What a session knows of one call. It is a class, because after a burst V8 may make every further object of a literal
 * in its old generation. There it would keep its result alive until a full collection.
 */
export class Memory {
  outcome: Outcome | undefined
  timesAnswered = 0
  /** For `maxRepeats`: the calls since a write to what it read, and the write log's cursor at the last of them. */
  calls = 0
  cursor = 0
  /** From `check`, for the `record` that follows it. */
  stamp: number | undefined
}

/** What a remembered call costs besides its result. */
const OVERHEAD = 512

const sizeOf = ({ outcome }: Memory): number => OVERHEAD + (outcome?.text?.length ?? 0)

export class Memories {
  /** In order of use. */
  readonly #byKey = new Map<string, Memory>()
  /** It goes on from the last call that was forgotten. A new iterator would have to step over all of those again. */
  #oldest: Iterator<[string, Memory]> | undefined
  #size = 0

  find(key: string): Memory | undefined {
    return this.#byKey.get(key)
  }

  /** The memory of a call, which is made if there is none. An `outcome` takes the place of its earlier one. */
  use(key: string, outcome?: Outcome): Memory {
    const known = this.#byKey.get(key)
    if (known) this.#forget(key, known)
    const memory = known ?? new Memory()
    memory.outcome = outcome ?? memory.outcome
    this.#byKey.set(key, memory)
    this.#size += sizeOf(memory)
    while (this.#size > limits.sessionBytes && this.#byKey.size > 1)
      this.#forget(...((this.#oldest ??= this.#byKey.entries()).next().value as [string, Memory]))
    return memory
  }

  #forget(key: string, memory: Memory): void {
    this.#byKey.delete(key)
    this.#size -= sizeOf(memory)
  }
}
