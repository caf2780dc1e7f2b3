// Decides when a statement has gone unanswered for too long. Time is counted in the ticks of one timer, so a statement needs
// no timer of its own. A process that is too busy to read gets no ticks either, so it does not blame the server.
import { clearInterval, setImmediate, setInterval } from "node:timers"

const TICKS_PER_TIMEOUT = 16

export interface Wait {
  readonly sentAt: number
  readonly ticks: number
  /** How often the wait has started again, because statements that were sent before it were still being answered. */
  extensions: number
  giveUp: (() => void) | undefined
}

export class Watchdog {
  private readonly tickMs: number
  private readonly waits = new Set<Wait>()
  private timer: NodeJS.Timeout | undefined
  private now = 0
  /** When the latest answer came, and when its statement was sent. */
  private answeredAt = Number.NEGATIVE_INFINITY
  private askedAt = 0

  constructor(timeoutMs: number) {
    this.tickMs = timeoutMs / TICKS_PER_TIMEOUT
  }

  start(ms: number, giveUp: () => void): Wait {
    const wait = { sentAt: this.now, ticks: ms / this.tickMs, extensions: 0, giveUp }
    this.waits.add(wait)
    // The statement's socket keeps the process alive. An answer that is waiting there is read before the immediate runs.
    this.timer ??= setInterval(() => setImmediate(() => this.tick()), this.tickMs).unref()
    return wait
  }

  end(wait: Wait, isAnswer: boolean): void {
    this.waits.delete(wait)
    wait.giveUp = undefined
    if (!isAnswer) return
    this.answeredAt = this.now
    this.askedAt = wait.sentAt
  }

  private tick(): void {
    this.now++
    if (this.waits.size === 0) {
      clearInterval(this.timer)
      this.timer = undefined
    }
    for (const wait of this.waits) {
      const { sentAt, ticks, extensions, giveUp } = wait
      if (this.now - sentAt <= ticks * (extensions + 1)) continue
      const isQueueMoving = this.now - this.answeredAt < ticks / 2 && this.askedAt < sentAt + ticks / 2
      if (isQueueMoving) {
        wait.extensions++
        continue
      }
      this.end(wait, false)
      giveUp?.()
    }
  }
}
