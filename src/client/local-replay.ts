// Replaying a cached task from the answer that began it, with no request per step. That holds only while the program
// makes exactly the recorded calls in the recorded order, and for as long as the server allowed. Every other case is
// the server's to decide.

import { setImmediate } from "node:timers"
import type { RecordedCall } from "../http/protocol.ts"

export interface PendingCall {
  readonly call: string
  readonly version: string
  readonly onHit: (row: RecordedCall) => void
  readonly onMiss: () => void
}

export class LocalReplay {
  private readonly rows: readonly RecordedCall[]
  private readonly isValid: () => boolean
  /** By rank, in call order. */
  private readonly waiting = new Map<number, { row: RecordedCall; pending: PendingCall }>()
  private called = 0
  private delivered = 0
  private isOver = false
  private isScheduled = false

  constructor(rows: readonly RecordedCall[], isValid: () => boolean) {
    this.rows = rows
    this.isValid = isValid
  }

  ask(pending: PendingCall): void {
    const row = this.rows[this.called]
    const isNext = row?.call === pending.call && row.version === pending.version
    if (this.isOver || !isNext || !this.isValid()) {
      this.stop()
      return pending.onMiss()
    }
    this.called++
    this.waiting.set(row.rank, { row, pending })
    if (row.rank === this.delivered) this.deliver()
    this.schedule()
  }

  /** How many results were used. Only the first request within the task tells the server. */
  handBack(): number | undefined {
    this.stop()
    const taken = this.delivered
    this.delivered = 0
    return taken || undefined
  }

  /** The calls that wait go to the server, before whatever call ended the replay. */
  stop(): void {
    if (this.isOver) return
    this.isOver = true
    const waiting = [...this.waiting.values()]
    this.waiting.clear()
    for (const { pending } of waiting) pending.onMiss()
  }

  private deliver(): void {
    const next = this.waiting.get(this.delivered)
    if (!next || !this.isValid()) return this.stop()
    this.waiting.delete(this.delivered++)
    next.pending.onHit(next.row)
  }

  /** A step that was overtaken when it was recorded is overtaken again, so a race has the same winner. */
  private schedule(): void {
    if (this.isScheduled || this.waiting.size === 0) return
    this.isScheduled = true
    setImmediate(() => {
      this.isScheduled = false
      if (this.waiting.size > 0) this.deliver()
      this.schedule()
    })
  }
}
