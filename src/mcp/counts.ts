// Counts the look-ups of tool lists, and what a `ttl` would have saved the proxy. The counts are stored in the background.
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import type { Engine, Observer } from "../engine/index.ts"
import type { Database, Op } from "../store/database.ts"
import { type CountRow, saveCounts } from "../store/tool-lists.ts"
import { SECOND } from "../values/limits.ts"

const FLUSH_AFTER_MS = 2 * SECOND

/** One engine's running totals. It is one of that engine's observers, so that the engine flushes it. */
class Counts implements Observer {
  readonly #rows = new Map<string, CountRow>()
  readonly #changed = new Set<CountRow>()
  #timer: NodeJS.Timeout | undefined
  readonly flush: Op<void>

  constructor(database: Database) {
    const run = randomUUID()
    const save = Effect.suspend(() => {
      const batch = [...this.#changed]
      this.#changed.clear()
      const putBack = Effect.sync(() => batch.forEach((row) => this.#changed.add(row)))
      return batch.length === 0
        ? Effect.void
        : Effect.asVoid(Effect.onError(saveCounts(database, run, batch), () => putBack))
    })
    this.flush = Semaphore.withPermit(Semaphore.makeUnsafe(1), save)
  }

  rowFor(namespace: string, name: string, tool: string): CountRow {
    const key = `${namespace}\n${name}\n${tool}`
    const row = this.#rows.get(key) ?? { namespace, name, tool, calls: 0, hits: 0, differed: 0, savedMs: 0 }
    this.#rows.set(key, row)
    this.#changed.add(row)
    if (!this.#timer)
      this.#timer = setTimeout(() => {
        this.#timer = undefined
        Effect.runFork(Effect.ignore(this.flush))
      }, FLUSH_AFTER_MS).unref()
    return row
  }
}

/** The totals of one tool, or of the tool list if `tool` is empty. Change them at once, since a flush may follow any `await`. */
export function countsFor({ observers, store }: Engine, namespace: string, name: string, tool: string): CountRow {
  const counts = [...observers].find((observer) => observer instanceof Counts) ?? new Counts(store.database)
  observers.add(counts)
  return counts.rowFor(namespace, name, tool)
}
