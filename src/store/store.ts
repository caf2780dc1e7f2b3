// The store as the engine sees it. Each operation is one SQL routine, and so one round trip.

import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import { cacheOperations } from "./cache.ts"
import { catalogOperations } from "./catalog.ts"
import { Connection } from "./connection.ts"
import { attempt, type Database, type Op } from "./database.ts"
import { Leases } from "./leases.ts"
import { routine } from "./routine.ts"
import { taskOperations } from "./tasks.ts"
import { writeOperations } from "./writes.ts"

const logRuns = routine("_log_runs", { rows: "json", live: "text[]" })

function makeStore(database: Database, leaseMs: number) {
  const connection = new Connection(database)
  return {
    database,
    leaseMs,
    leases: new Leases(database, leaseMs),

    /** The database's time in milliseconds. */
    now: (): number => connection.now,

    /** A stamp for a read that starts now. Any clock that was seen earlier is safe, and a recent one avoids needless misses. */
    stamp: (): number => connection.clock,

    stampAgeMs: (): number => connection.ageMs,

    ...cacheOperations(connection),
    ...taskOperations(connection, leaseMs),
    ...writeOperations(connection, leaseMs),
    ...catalogOperations(connection),

    /** Each run is an object with the columns of `reprise._runs`. One that failed has its `steps` too. */
    logRuns: (runs: ReadonlyArray<{ readonly id: string; readonly outcome: string }>): Op<unknown> => {
      const live = runs.filter(({ outcome }) => outcome !== "hit").map(({ id }) => id)
      return attempt(() => connection.sendIfUp(logRuns({ rows: runs, live })))
    },

    /** Sends the statements that could not be stored earlier. */
    repay: attempt(() => database.repay()),
  }
}

export type Store = ReturnType<typeof makeStore>

export class StoreService extends Context.Service<StoreService, Store>()("reprise/Store") {
  static readonly layer = (database: Database, leaseMs: number): Layer.Layer<StoreService> =>
    Layer.sync(StoreService, () => makeStore(database, leaseMs))
}
