// Which reads a connection is polling. It is waiting for a change outside the proxy, which no stored result can show.
import { isPolled, type Step } from "../../engine/index.ts"
import { BoundedMap } from "../../values/bounded.ts"

const REMEMBERED = 10_000

export class Polls {
  private readonly answered = new BoundedMap<string, { times: number; resultAt: number }>(REMEMBERED)

  /** By the engine's rule for a session. */
  isDue(call: string, now: number): boolean {
    const known = this.answered.get(call)
    return known !== undefined && isPolled({ kind: "read", ttl: undefined }, known.times, now - known.resultAt)
  }

  note(call: string, { outcome, source }: Step): void {
    const times = (this.answered.get(call)?.times ?? 0) + (source === "live" ? 0 : 1)
    if (outcome) this.answered.set(call, { times, resultAt: outcome.at })
  }
}
