// The heartbeat: one statement renews every lease that an engine holds. It never keeps a process alive.
import { performance } from "node:perf_hooks"
import { clearInterval, setInterval } from "node:timers"
import * as Effect from "effect/Effect"
import type { Store } from "../../store/store.ts"

const BEATS_PER_LEASE = 4

export class Leases {
  private readonly store: Store
  private readonly held = new Map<string, { readonly key: string; safeUntil: number }>()
  private timer: NodeJS.Timeout | undefined

  constructor(store: Store) {
    this.store = store
  }

  /** `askedAt` is this process's time from before the statement that took the lease. */
  keep(key: string, holder: string, askedAt: number): void {
    if (!this.held.has(holder)) this.held.set(holder, { key, safeUntil: askedAt + this.store.leaseMs })
    this.timer ??= setInterval(() => this.beat(), this.store.leaseMs / BEATS_PER_LEASE).unref()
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
    const held = Object.fromEntries(Array.from(this.held, ([holder, { key }]) => [holder, key]))
    const extend = (holder: string | null) => {
      const lease = this.held.get(holder ?? "")
      if (lease && performance.now() < lease.safeUntil) lease.safeUntil = askedAt + this.store.leaseMs
    }
    Effect.runFork(Effect.ignore(Effect.map(this.store.renew(held), (renewed) => renewed.forEach(extend))))
  }
}
