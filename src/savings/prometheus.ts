// The counts as Prometheus text. They come from the store, so one scrape covers every process, cron jobs included.
import * as Effect from "effect/Effect"
import type { Engine } from "../engine/index.ts"
import { checked, type Inspection, type Scope, scopeOf } from "../inspect/request.ts"
import { type Counts, type Histogram, readTotals } from "../store/savings.ts"
import { SECOND } from "../values/limits.ts"
import { checkOptions } from "../values/options.ts"
import { flushCounts } from "./counters.ts"
import { countBelow } from "./histogram.ts"

type Labels = Record<string, string>
type Sample = readonly [labels: Labels, value: number, suffix?: string]
type Totals = Omit<Counts, "at">

/** From 62.5 microseconds to about a minute. */
const BOUNDS_MS = Array.from({ length: 11 }, (_, index) => 4 ** (index - 2))

const timeSamples = (result: string, histogram: Histogram, sumMs: number): Sample[] => {
  const count = countBelow(histogram, Number.POSITIVE_INFINITY)
  return [
    ...BOUNDS_MS.map((ms): Sample => [{ result, le: String(ms / SECOND) }, countBelow(histogram, ms), "_bucket"]),
    [{ result, le: "+Inf" }, count, "_bucket"],
    [{ result }, sumMs / SECOND, "_sum"],
    [{ result }, count, "_count"],
  ]
}

const perTool: ReadonlyArray<readonly [name: string, type: string, help: string, (counts: Totals) => Sample[]]> = [
  [
    "calls_total",
    "counter",
    "Tool calls, by how they were answered.",
    (c) => [
      [{ result: "hit" }, c.hits],
      [{ result: "miss" }, c.misses],
      [{ result: "uncached" }, c.uncached],
    ],
  ],
  ["failures_total", "counter", "Tool calls that failed.", (c) => [[{}, c.failures]]],
  ["checked_total", "counter", "Stored results that were compared with live ones.", (c) => [[{}, c.checked ?? 0]]],
  ["mismatches_total", "counter", "Checked results that were wrong.", (c) => [[{}, c.wrong ?? 0]]],
  ["saved_seconds_total", "counter", "Estimated tool time that hits saved.", (c) => [[{}, c.saved_ms / SECOND]]],
  ["saved_cost_total", "counter", "Estimated money that hits saved.", (c) => [[{}, c.saved_cost]]],
  ["result_tokens_total", "counter", "Estimated tokens of the results served.", (c) => [[{}, c.result_tokens]]],
  [
    "saved_model_tokens_total",
    "counter",
    "Estimated model tokens that hits saved.",
    (c) => [
      [{ direction: "input" }, c.saved_input_tokens],
      [{ direction: "output" }, c.saved_output_tokens],
    ],
  ],
  [
    "call_duration_seconds",
    "histogram",
    "How long hits and successful misses took.",
    (c) => [...timeSamples("hit", c.hit_times, c.hit_ms), ...timeSamples("miss", c.miss_times, c.miss_ms)],
  ],
]

/** A name holds no control characters, so its JSON form escapes just what Prometheus wants escaped. */
const labelsOf = (labels: Labels) => Object.entries(labels).map(([name, value]) => `${name}=${JSON.stringify(value)}`)

const family = (name: string, type: string, help: string, samples: readonly Sample[]): string =>
  `# HELP reprise_${name} ${help}\n# TYPE reprise_${name} ${type}\n` +
  samples
    .map(([labels, value, suffix = ""]) => `reprise_${name}${suffix}{${labelsOf(labels).join()}} ${value}\n`)
    .join("")

const known = new Set(["namespace", "allNamespaces"])

/** To be served as `text/plain; version=0.0.4`. The label is not `namespace`, which Kubernetes scrapers set. */
export const metrics = (engine: Engine, scope: Scope = {}): Inspection<string> =>
  checked(() => {
    checkOptions(scope, "metrics()", known)
    const totals = readTotals(engine.store.database, scopeOf(engine, scope))
    return Effect.map(Effect.andThen(flushCounts(engine), totals), ([tools, doubts]) => {
      const families = perTool.map(([name, type, help, samplesOf]) => {
        const samples = tools.flatMap((counts) =>
          samplesOf(counts).map(
            ([labels, ...rest]): Sample => [{ tenant: counts.namespace, tool: counts.tool, ...labels }, ...rest],
          ),
        )
        return family(name, type, help, samples)
      })
      const inDoubt = new Map(tools.map(({ namespace }) => [namespace, 0]))
      for (const { namespace, count } of doubts) inDoubt.set(namespace, count)
      const gauges = Array.from(inDoubt, ([tenant, count]): Sample => [{ tenant }, count])
      return families.join("") + family("writes_in_doubt", "gauge", "Writes that wait to be resolved.", gauges)
    })
  })
