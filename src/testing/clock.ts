// A test engine's time: the real time plus an offset, the same in the database and in the engine.
import type { Engine } from "../engine/index.ts"
import { workersOf } from "../schedule/workers.ts"

export class Clock {
  private offset: number

  constructor(start: number | undefined) {
    this.offset = start === undefined ? 0 : start - Date.now()
  }

  readonly now = (): number => Date.now() + this.offset

  /** Every routine takes its time from this function. */
  definition(): string {
    return `create or replace function reprise._now() returns timestamptz language sql stable parallel safe
      as $$ select statement_timestamp() + interval '${this.offset / 1000} seconds' $$;`
  }

  /** The leases are extended by the same time, since their holders are still alive. */
  private async jump(engine: Engine, ms: number): Promise<void> {
    this.offset += ms
    await engine.store.database.run([
      { sql: this.definition() },
      { sql: "update reprise._leases set until = until + make_interval(secs => $1)", params: [String(ms / 1000)] },
    ])
  }

  /** Stops at each time when a schedule has something to do, as if that much time had really passed. */
  async advance(engine: Engine, ms: number): Promise<void> {
    const workers = workersOf(engine)
    if (workers.size === 0) return this.jump(engine, ms)
    for (let left = ms; ; ) {
      const due = Math.min(...(await Promise.all(Array.from(workers, (worker) => worker.idle()))))
      if (left === 0) return
      const step = Math.min(left, Math.max(0, due - this.now()))
      left -= step
      await this.jump(engine, step)
    }
  }
}
