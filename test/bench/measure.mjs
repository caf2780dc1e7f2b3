// What every benchmark shares: the payload, two ways to time a call, and tables.
import { createHash } from "node:crypto"

/** A JSON result of about `bytes`, of rows with ids that do not compress away. */
export function payload(bytes, seed = "") {
  const row = (n) => ({
    id: createHash("md5").update(`${seed}${n}`).digest("hex"),
    status: "shipped",
    cents: 1000 + n,
    note: "leave at the front desk",
  })
  return { rows: Array.from({ length: Math.max(1, Math.round(bytes / 105)) }, (_, n) => row(n)) }
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

/** The median milliseconds of one call after another, for about `ms` and at least `least` calls. */
export async function latency(call, ms = 300, least = 3, hasMore = () => true) {
  const times = []
  for (const end = performance.now() + ms; hasMore() && (performance.now() < end || times.length < least); ) {
    const start = performance.now()
    await call()
    times.push(performance.now() - start)
  }
  return median(times)
}

/** Calls per second with 32 under way at once. `finish` is timed too, for work that a contender has buffered. */
export async function throughput(call, ms = 600, finish = () => {}, hasMore = () => true) {
  const start = performance.now()
  let calls = 0
  const loop = async () => {
    for (; hasMore() && performance.now() - start < ms; calls++) await call()
  }
  await Promise.all(Array.from({ length: 32 }, loop))
  await finish()
  return (calls * 1000) / (performance.now() - start)
}

/** `call(0)` to `call(count - 1)`, 32 at once. */
export async function inParallel(count, call) {
  let next = 0
  const loop = async () => {
    while (next < count) await call(next++)
  }
  await Promise.all(Array.from({ length: 32 }, loop))
}

export const figure = (value) =>
  typeof value === "number" ? value.toLocaleString("en-US", { maximumSignificantDigits: 3 }) : (value ?? "")

export function printTable(headings, rows) {
  const line = (cells) => console.log(`| ${cells.map(figure).join(" | ")} |`)
  console.log()
  line(headings)
  line(headings.map((_, index) => (index === 0 ? "---" : "--:")))
  for (const row of rows) line(row)
}
