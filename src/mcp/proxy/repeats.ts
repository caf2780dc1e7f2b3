// What a TTL would have done for the reads that run live. It keeps digests in memory, and costs a call no round trip.
import { BoundedMap } from "../../values/bounded.ts"
import { defaults } from "../../values/limits.ts"
import type { Place } from "../cache.ts"
import { countsFor } from "../counts.ts"

const REMEMBERED = 50_000

export class Repeats {
  /** Moves when a write starts and when it ends. Any write counts against every read. */
  writes = 0
  readonly total = { calls: 0, hits: 0, differed: 0, savedMs: 0 }
  private readonly place: Place
  private readonly served = new BoundedMap<string, { resultDigest: string; at: number; writes: number }>(REMEMBERED)

  constructor(place: Place) {
    this.place = place
  }

  /** `resultDigest` is undefined for a result that could not have been kept. `at` and `writes` are from before the call. */
  note(tool: string, key: string, resultDigest: string | undefined, at: number, writes: number): void {
    const kept = this.served.get(key)
    const isHit = kept !== undefined && kept.writes === this.writes && at - kept.at < defaults.cacheTtl
    if (!isHit && resultDigest !== undefined) this.served.set(key, { resultDigest, at, writes })
    const { engine, namespace, identity } = this.place
    for (const counts of [this.total, countsFor(engine, namespace, identity.name, tool)]) {
      counts.calls++
      if (!isHit) continue
      counts.hits++
      counts.savedMs += performance.now() - at
      if (kept.resultDigest !== resultDigest) counts.differed++
    }
  }
}
