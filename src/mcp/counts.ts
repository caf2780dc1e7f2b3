// Buffered counters: look-ups of tool lists, and what a TTL would have done for the proxy's reads.
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import type { Engine } from "../engine/index.ts"
import { type CountRow, saveCounts } from "../store/tool-lists.ts"
import { SECOND } from "../values/limits.ts"

const FLUSH_AFTER_MS = 2 * SECOND

type Counter = (namespace: string, name: string, tool: string) => CountRow

function makeCounter(engine: Engine): Counter {
  const run = randomUUID()
  const rows = new Map<string, CountRow>()
  const changed = new Set<CountRow>()
  let timer: NodeJS.Timeout | undefined

  const flush = Semaphore.withPermit(
    Semaphore.makeUnsafe(1),
    Effect.suspend(() => {
      const batch = [...changed]
      changed.clear()
      const putBack = Effect.sync(() => batch.forEach((row) => changed.add(row)))
      if (batch.length === 0) return Effect.void
      return Effect.asVoid(Effect.onError(saveCounts(engine.store.database, run, batch), () => putBack))
    }),
  )
  engine.observers.add({ flush })

  return (namespace, name, tool) => {
    const key = `${namespace}\n${name}\n${tool}`
    const row = rows.get(key) ?? { namespace, name, tool, calls: 0, hits: 0, differed: 0, savedMs: 0 }
    rows.set(key, row)
    changed.add(row)
    timer ??= setTimeout(() => {
      timer = undefined
      if (changed.size > 0) Effect.runFork(Effect.ignore(flush))
    }, FLUSH_AFTER_MS).unref()
    return row
  }
}

const counters = new WeakMap<Engine, Counter>()

/** This engine's running totals for one tool, or with `""` for the list. Change them before yielding. */
export function countsFor(engine: Engine, namespace: string, name: string, tool: string): CountRow {
  const counter = counters.get(engine) ?? makeCounter(engine)
  counters.set(engine, counter)
  return counter(namespace, name, tool)
}
