// Whether the cache pays: totals, a chart over time, and each tool.
import type { Savings, SavingsPoint, Stats, ToolSavings } from "../../savings/report.ts"
import { money } from "../../values/labels.ts"
import { get } from "../api.ts"
import { type Child, fill, h } from "../dom.ts"
import { count, counted, duration, percent, visible } from "../format.ts"
import { badge, choices, empty, heading } from "../parts.ts"
import { type Context, withParams } from "../place.ts"
import { table } from "../tables.ts"

interface Measure {
  readonly show: (value: number) => string
  /** From the bottom of a bar to its top. */
  readonly parts: ReadonlyArray<readonly [field: Exclude<keyof SavingsPoint, "at">, label: string, tone: string]>
}

const calls: Measure = {
  show: count,
  parts: [
    ["hits", "hits", "replay"],
    ["misses", "misses", "live"],
  ],
}
const measures = new Map<string, Measure>([
  ["time", { show: duration, parts: [["savedMs", "time saved", "replay"]] }],
  ["money", { show: money, parts: [["savedCost", "money saved", "replay"]] }],
])

function chart({ series, interval }: Stats, { show, parts }: Measure): Child {
  const format = new Intl.DateTimeFormat("en", {
    month: "short",
    day: "numeric",
    ...(interval === "hour" ? { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } : { timeZone: "UTC" }),
  })
  const when = (point: SavingsPoint | undefined) => (point ? format.format(new Date(point.at)) : "")
  const say = (point: SavingsPoint) =>
    `${when(point)}: ${parts.map(([field, label]) => `${show(point[field])} ${label}`).join(", ")}`
  const highest =
    series.reduce(
      (most, point) =>
        Math.max(
          most,
          parts.reduce((sum, [field]) => sum + point[field], 0),
        ),
      0,
    ) || 1
  const unit = 2 * 10 ** Math.floor(Math.log10(highest) - 0.5)
  const top = Math.max(Math.ceil(highest / unit) * unit, show === count ? 2 : 0)

  const readout = h("output.muted")
  let index = series.length - 1
  const bars = series.map((point, position) =>
    h(
      "div.column",
      { role: "img", "aria-label": say(point), onpointerenter: () => pick(position) },
      parts.map(([field, , tone]) => h("span", { "data-tone": tone, "--share": point[field] / top })),
    ),
  )
  function pick(next: number) {
    bars[index]?.classList.remove("picked")
    index = Math.max(0, Math.min(series.length - 1, next))
    bars[index]?.classList.add("picked")
    fill(readout, bars[index]?.ariaLabel)
  }
  pick(index)
  const onkeydown = ({ key }: KeyboardEvent) => pick(index + Number(key === "ArrowRight") - Number(key === "ArrowLeft"))
  return [
    h(
      "div.chart",
      {},
      h(
        "div.scale",
        { "aria-hidden": "true" },
        [top, top / 2].map((value) => h("span", {}, show(value))),
        h("span", {}, "0"),
      ),
      h("div.columns", { role: "group", tabindex: 0, "aria-label": `Savings per ${interval}`, onkeydown }, bars),
      h(
        "div.ticks",
        { "aria-hidden": "true" },
        [0, series.length >> 1, -1].map((at) => h("span", {}, when(series.at(at)))),
      ),
    ),
    h(
      "footer.legend",
      {},
      parts.map(([, label, tone]) => h("span", { "data-tone": tone }, label)),
      readout,
    ),
  ]
}

const figure = (label: string, value: string, note: string) =>
  h("div.card.figure", {}, h("span.muted", {}, label), h("strong", {}, value), h("small.muted", {}, note))

const modelTokens = (savings: Savings) => savings.savedInputTokens + savings.savedOutputTokens

const toolTable = (tools: readonly ToolSavings[]) =>
  table<ToolSavings>(
    [
      {
        title: "Tool",
        style: "main",
        cell: ({ tool, isCostly }) => [
          h("strong", {}, visible(tool)),
          isCostly && [" ", badge("stale", "costs more than it saves")],
        ],
      },
      { title: "Calls", style: "number", cell: (tool) => count(tool.calls) },
      { title: "Hits", style: "number", cell: (tool) => count(tool.hits) },
      {
        title: "Hit rate",
        style: "number",
        cell: ({ hitRate }) => [percent(hitRate), h("span.meter", { "--share": hitRate ?? 0 })],
      },
      {
        title: "Wrong",
        style: "number",
        cell: ({ checked, wrong }) => (checked > 0 ? `${count(wrong)} of ${count(checked)}` : "–"),
      },
      { title: "Median hit", style: "number", cell: (tool) => duration(tool.p50HitMs) },
      { title: "Median miss", style: "number", cell: (tool) => duration(tool.p50MissMs) },
      { title: "Net time saved", style: "number", cell: (tool) => duration(tool.netSavedMs) },
      { title: "Money saved", style: "number", cell: (tool) => money(tool.savedCost) },
      { title: "Model tokens", style: "number", cell: (tool) => count(modelTokens(tool)) },
      { title: "Result tokens", style: "number", cell: (tool) => count(tool.resultTokens) },
    ],
    tools,
  )

export async function savings({ scope, params }: Context): Promise<Child> {
  const { since = "", measure = "", top } = params
  const stats = await get<Stats>("stats", { ...scope, since, top })
  const { total, tools, toolCount } = stats
  const windows = choices("Window", "since", since, {
    "": "All time",
    "30d": "30 days",
    "7d": "7 days",
    "24h": "24 hours",
  })
  const head = heading(
    "Savings",
    `${stats.namespace === null ? "In every namespace" : `In ${visible(stats.namespace)}`}. Counts and medians are measured. Time, money and tokens are estimated.`,
    windows,
  )
  if (total.calls === 0)
    return [head, empty("No calls in this window", "Counts show a few seconds after a tool is called.")]
  const alwaysRun = total.uncached > 0 ? `, and ${counted(total.uncached, "more call")} that always run` : ""
  return [
    head,
    h(
      "div.figures",
      {},
      figure(
        "Hit rate",
        percent(total.hitRate),
        `${count(total.hits)} of ${counted(total.hits + total.misses, "look-up")}${alwaysRun}`,
      ),
      figure("Time saved", duration(total.netSavedMs), `after ${duration(total.overheadMs)} of overhead`),
      figure("Money saved", money(total.savedCost), "in the unit of each tool's cost"),
      figure("Model tokens saved", count(modelTokens(total)), `${count(total.resultTokens)} tokens of results served`),
    ),
    h(
      "section.card.plot",
      {},
      h(
        "header",
        {},
        h("h2", {}, `Per ${stats.interval}`),
        choices("Measure", "measure", measure, { "": "Calls", time: "Time", money: "Money" }),
      ),
      chart(stats, measures.get(measure) ?? calls),
    ),
    toolTable(tools),
    toolCount > tools.length &&
      h(
        "p.muted",
        {},
        `These are the top ${count(tools.length)} of ${count(toolCount)} tools. `,
        h("a", { href: withParams({ top: toolCount }) }, "Show all"),
      ),
    h("p.muted.method", {}, stats.method.statement),
  ]
}
