// Replaying a cached task on the client, with no request for each step. The server sends the recording when the task
// begins. The client uses it while the program makes exactly the recorded calls in the recorded order, and for as long
// as the server allows. From the first call that differs, the server answers.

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
  /** The calls that have matched and wait for their result. The key is the rank: its place in the order of finishing. */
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

  /** Ends the replay, and returns how many results it has used. The server must be told once, so later calls return nothing. */
  finish(): number | undefined {
    this.stop()
    const taken = this.delivered
    this.delivered = 0
    return taken || undefined
  }

  /** Sends the waiting calls to the server. They go ahead of the call that ended the replay. */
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

  /** Delivers results in the order in which they were recorded, so that a race has the same winner again. */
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
