// The workers that run on each engine, so that a test engine can run their slots when it moves its clock.
import type { Engine } from "../engine/index.ts"

export interface Worker {
  /** Runs whatever is due, and resolves with the time at which something next will be. */
  readonly idle: () => Promise<number>
  readonly stop: () => Promise<void>
}

const byEngine = new WeakMap<Engine, Set<Worker>>()

export function workersOf(engine: Engine): Set<Worker> {
  const workers = byEngine.get(engine) ?? new Set()
  byEngine.set(engine, workers)
  return workers
}
