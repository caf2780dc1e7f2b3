// What answers a step that its recording does not. Not being replayed is not the same as running.
import * as Effect from "effect/Effect"
import { callIdOf, type Engine, type Reason, type Recorded } from "../engine/index.ts"
import { withQueries } from "./queries.ts"
import type { Inspection } from "./request.ts"

export const outlooks = {
  run: "runs",
  cache: "runs, unless the cache has a fresh result",
  follow: "may run",
  enter: "is entered, and replays what it can",
  resume: "gets the failed attempt's result",
  receipt: "does not run again with these arguments: it has a receipt",
  doubt: "is held back until it is settled, unless it is idempotent",
} as const

export type Next = keyof typeof outlooks

function mayHaveReceipt({ registry }: Engine, row: Recorded): boolean {
  const once = registry.find(row.tool)?.once
  return row.kind === "write" && row.taint !== "write" && once !== false && once !== "session"
}

/** Looks up the receipts of these top-level steps, and gives a function from a step and its reason to what comes next. */
export const nextFor = (
  engine: Engine,
  task: string,
  rows: readonly Recorded[],
): Inspection<(row: Recorded, reason: Reason) => Next> =>
  withQueries(({ standingReceipts }) => {
    const calls = rows.filter((row) => mayHaveReceipt(engine, row)).map(callIdOf)
    const found = calls.length > 0 ? standingReceipts(engine.store.database, task, calls) : Effect.succeed([])
    return Effect.map(found, (receipts) => {
      const states = new Map(receipts.map(({ call, state }) => [call, state]))
      return (row: Recorded, reason: Reason): Next => {
        const state = states.get(callIdOf(row))
        if (state) return state === "done" ? "receipt" : "doubt"
        if (row.kind === "task") return "enter"
        return row.entry && reason._tag !== "AlwaysLive" ? "cache" : "run"
      }
    })
  })
