// Notices which reads a connection is polling. Such a client waits for an outside change, which no stored result can show.
import { isPolled, type Step } from "../../engine/index.ts"
import { BoundedMap } from "../../values/bounded.ts"

const REMEMBERED = 10_000

export class Polls {
  private readonly answered = new BoundedMap<string, { times: number; resultAt: number }>(REMEMBERED)

  /** Whether the read should run live now. This is the same rule as in a session. */
  isDue(call: string, now: number): boolean {
    const known = this.answered.get(call)
    return known !== undefined && isPolled({ kind: "read", ttl: undefined }, known.times, now - known.resultAt)
  }

  note(call: string, { outcome, source }: Step): void {
    const times = (this.answered.get(call)?.times ?? 0) + (source === "live" ? 0 : 1)
    if (outcome) this.answered.set(call, { times, resultAt: outcome.at })
  }
}
