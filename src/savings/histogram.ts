// Times in buckets that grow by a fixed ratio, so that histograms of any processes and hours simply add up.
// `reprise._median` in migrations/routines/reports.sql reads the same buckets.
import type { Histogram } from "../store/savings.ts"

const BUCKETS_PER_DOUBLING = 8
/** Where bucket 0 starts: about a microsecond. */
const SHORTEST_MS = 2 ** -10

const bucketOf = (ms: number) => Math.floor(Math.log2(Math.max(ms / SHORTEST_MS, 1)) * BUCKETS_PER_DOUBLING)

export function record(histogram: Histogram, ms: number): void {
  const bucket = bucketOf(ms)
  histogram[bucket] = (histogram[bucket] ?? 0) + 1
}

/** How many times were below `ms`. Exact for a power of two. */
export const countBelow = (histogram: Histogram, ms: number): number =>
  Object.entries(histogram).reduce((sum, [bucket, count]) => (Number(bucket) < bucketOf(ms) ? sum + count : sum), 0)
