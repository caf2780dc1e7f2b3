// What a simulation does that no program can: move the clock, end every lease, and see when the engines are idle.

import { setImmediate as nextTurn } from "node:timers/promises"
import { coreOf } from "../../src/promise/engine.ts"
import { movableClock } from "../support/clock.ts"

export function controls(store) {
  const statements = new Set()
  const advance = movableClock(store)

  return {
    watch(engine) {
      // No read of the model gives the same result twice, so every refresh would stop to report a mismatch.
      delete coreOf(engine).auditor
      const { database } = coreOf(engine).store
      const send = database.call.bind(database)
      database.call = (...args) => {
        const answer = send(...args).finally(() => statements.delete(answer))
        statements.add(answer)
        return answer
      }
    },
    /** Until every actor is at a gate, or waits for one that is. */
    async quiet() {
      for (let idle = 0; idle < 6; idle++) {
        await nextTurn()
        if (statements.size > 0) idle = 0
        await Promise.allSettled(statements)
      }
    },
    /** Leases move along, since their holders are alive. */
    async wait(ms) {
      await store.sql(
        `update reprise._leases set until = until + interval '${ms} milliseconds' where until > '2001-01-01'`,
      )
      await advance(ms)
    },
    lapse: () => store.sql("update reprise._leases set until = '2000-01-01' where until > '2001-01-01'"),
  }
}
