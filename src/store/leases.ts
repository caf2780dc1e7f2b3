// The heartbeat: one statement renews every lease that an engine holds. It never keeps a process alive.
import { performance } from "node:perf_hooks"
import { clearInterval, setInterval } from "node:timers"
import type { Database } from "./database.ts"

const BEATS_PER_LEASE = 4

export class Leases {
  private readonly database: Database
  private readonly leaseMs: number
  private readonly held = new Map<string, { readonly key: string; safeUntil: number }>()
  private timer: NodeJS.Timeout | undefined

  constructor(database: Database, leaseMs: number) {
    this.database = database
    this.leaseMs = leaseMs
  }

  /** `askedAt` is this process's time from before the statement that took the lease. */
  keep(key: string, holder: string, askedAt: number): void {
    if (!this.held.has(holder)) this.held.set(holder, { key, safeUntil: askedAt + this.leaseMs })
    this.timer ??= setInterval(() => this.beat(), this.leaseMs / BEATS_PER_LEASE).unref()
  }

  /** Stops renewing. True if the lease is known to have lasted without a gap until now. */
  drop(holder: string): boolean {
    const safeUntil = this.held.get(holder)?.safeUntil ?? 0
    this.held.delete(holder)
    return performance.now() < safeUntil
  }

  private beat(): void {
    if (this.held.size === 0) {
      clearInterval(this.timer)
      this.timer = undefined
      return
    }
    const askedAt = performance.now()
    const held = JSON.stringify(Array.from(this.held, ([holder, { key }]) => [key, holder]))
    const extend = (holder: string | null) => {
      const lease = this.held.get(holder ?? "")
      if (lease && performance.now() < lease.safeUntil) lease.safeUntil = askedAt + this.leaseMs
    }
    const sql = `select reprise._renew(array_agg(h ->> 0), array_agg(h ->> 1), $2::text::float8) from json_array_elements($1::text::json) h`
    this.database.call(sql, [held, String(this.leaseMs)]).then(
      (renewed) => renewed.forEach(extend),
      () => {},
    )
  }
}
