// The heartbeat: one statement renews every lease that an engine holds. It never keeps a process alive.
// When this thread is too busy to send it in time, the backup heartbeat does.
import { performance } from "node:perf_hooks"
import { clearInterval, setInterval } from "node:timers"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Database } from "./database.ts"
import { Backup } from "./heartbeat/backup.ts"
import { type Renewed, renewLeases } from "./heartbeat/renewal.ts"

const BEATS_PER_LEASE = 4

export class Leases {
  private readonly database: Database
  private readonly leaseMs: number
  private readonly held = new Map<string, { readonly key: string; safeUntil: number }>()
  /** Leases that a statement may have taken, although its answer has not been read yet. */
  private readonly asked = new Map<string, { readonly key: string; readonly askedAt: number }>()
  /** The holders in `asked` that the backup heartbeat does not know yet. Usually empty, so telling it takes no search. */
  private readonly untold = new Set<string>()
  private timer: NodeJS.Timeout | undefined
  private backup: Backup | undefined
  private isRenewing = false

  constructor(database: Database, leaseMs: number) {
    this.database = database
    this.leaseMs = leaseMs
  }

  /**
   * Runs a statement that may take a lease, and keeps the lease if `isTaken` says that it did. The backup heartbeat is
   * told first, because the user's code may block this thread before the answer is read. It is told only once a
   * lease `isLikely` or is held, so a program that only replays neither starts its thread nor wakes it.
   */
  take<A, E>(
    { key, holder, isLikely }: { key: string; holder: string; isLikely: boolean },
    statement: Effect.Effect<A, E>,
    isTaken: (answer: A) => boolean,
  ): Effect.Effect<A, E> {
    return Effect.suspend(() => {
      if (this.held.has(holder)) return statement
      const askedAt = performance.now()
      this.asked.set(holder, { key, askedAt })
      this.untold.add(holder)
      if (isLikely || this.held.size > 0) this.start()
      return Effect.onExitPrimitive(statement, (exit): undefined => {
        if (Exit.isSuccess(exit) && isTaken(exit.value)) this.keep(key, holder, askedAt)
        else if (this.asked.delete(holder) && !this.untold.delete(holder)) this.backup?.drop(holder)
      })
    })
  }

  /** `askedAt` is this process's time from before the statement that took the lease. */
  keep(key: string, holder: string, askedAt: number): void {
    if (this.held.has(holder)) return
    this.held.set(holder, { key, safeUntil: askedAt + this.leaseMs })
    const isTold = this.asked.delete(holder) && !this.untold.delete(holder)
    this.start()
    if (!isTold) this.backup?.expect(holder, key, askedAt)
    // The holder's own code runs next and may block this thread, so the order cannot wait.
    this.backup?.send()
  }

  private start(): void {
    this.timer ??= setInterval(() => this.beat(), this.leaseMs / BEATS_PER_LEASE).unref()
    const store = this.database.address
    if (store) this.backup ??= new Backup({ kind: "leases", store }, this.leaseMs)
    if (!this.backup) return
    for (const holder of this.untold) {
      const lease = this.asked.get(holder)
      if (lease) this.backup.expect(holder, lease.key, lease.askedAt)
    }
    this.untold.clear()
  }

  /** Stops renewing. True if the lease is known to have lasted without a gap until now. */
  drop(holder: string): boolean {
    const lease = this.held.get(holder)
    if (!lease) return false
    if (performance.now() >= lease.safeUntil) this.readBackupRenewals()
    this.held.delete(holder)
    this.backup?.drop(holder)
    return performance.now() < lease.safeUntil
  }

  /** A renewal that was answered after the lease's end leaves a gap, in which another worker may have acted. */
  private extend({ holders, askedAt, answeredAt }: Renewed): void {
    for (const holder of holders) {
      const lease = this.held.get(holder)
      if (lease && answeredAt < lease.safeUntil) lease.safeUntil = Math.max(lease.safeUntil, askedAt + this.leaseMs)
    }
  }

  private readBackupRenewals(): void {
    for (const renewed of this.backup?.renewals() ?? []) this.extend(renewed)
  }

  private beat(): void {
    this.readBackupRenewals()
    if (this.held.size === 0) {
      if (this.asked.size > 0) return
      clearInterval(this.timer)
      this.backup?.close()
      this.timer = this.backup = undefined
      return
    }
    // In a burst, a second renewal would only lengthen the queue in which the first is waiting.
    if (!this.isRenewing || !this.backup) void this.renew()
  }

  private async renew(): Promise<void> {
    const askedAt = performance.now()
    const { sql, params } = renewLeases([...this.held], this.leaseMs)
    this.isRenewing = true
    const holders = (await this.database.call(sql, params).catch(() => [])) as string[]
    this.isRenewing = false
    this.readBackupRenewals()
    this.extend({ holders, askedAt, answeredAt: performance.now() })
    this.backup?.renewed(holders, askedAt)
  }
}
