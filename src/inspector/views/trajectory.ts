// One task: what its next run would do, its recording, what changed since the one before, and its runs.
import type { Diff, PendingStep, Run, StepDiff, TrajectoryDetail, Why } from "../../inspect/index.ts"
import { get, Problem, type Query } from "../api.ts"
import { type Child, h } from "../dom.ts"
import { argumentList, duration, inline, plural, visible } from "../format.ts"
import { badge, choices, empty, heading, keyText, pagedTable, table, time } from "../parts.ts"
import { type Context, href, withParams } from "../place.ts"
import { runColumns } from "./lists.ts"
import { LARGER_BYTES, waterfall } from "./waterfall.ts"

const MAX_ROWS = 500

function ifRecorded(error: unknown): undefined {
  if (error instanceof Problem && error.status === 404) return undefined
  throw error
}

const andMore = (n: number) => n > MAX_ROWS && h("p.muted", {}, `And ${plural(n - MAX_ROWS, "more step")}.`)

function nextRun({ steps }: Why): Child {
  if (steps.length === 0)
    return empty("No recorded step would run", "A step that is new, or has a new version, still would.")
  const stepLink = ({ position, tool, args }: PendingStep) => [
    h("a", { href: withParams({ tab: "", step: position }) }, visible(tool)),
    h("span.muted", {}, ` ${argumentList(args)}`),
  ]
  return [
    table<PendingStep>(
      [
        { title: "Step", style: "main", cell: stepLink },
        { title: "Why it is not replayed", style: "wraps", cell: ({ reason }) => visible(reason) },
        { title: "In the next run it", style: "wraps", cell: ({ outlook }) => outlook },
        { title: "Since", style: "number.minor", cell: ({ cause }) => "at" in cause && cause.at && time(cause.at) },
      ],
      steps.slice(0, MAX_ROWS),
    ),
    andMore(steps.length),
  ]
}

function change({ change, tool, before, after, differences, isNewVersion, reason }: StepDiff): Child {
  const side = (tag: string, sign: string, value: unknown) =>
    value !== undefined && h(tag, {}, `${sign} ${inline(value, 2000)}`)
  const lines =
    differences.length > 0 ? differences : [{ path: "result", before: before?.result, after: after?.result }]
  return h(
    "section.card.change",
    {},
    h(
      "header",
      {},
      badge(change),
      h("h2", {}, visible(tool)),
      h("span.muted", {}, argumentList((after ?? before)?.args)),
      isNewVersion && badge("cache", "new version"),
    ),
    reason && h("p.muted", {}, `It ran because: ${visible(reason)}`),
    lines.map((line) =>
      h(
        "div.difference",
        {},
        h("code", {}, visible(line.path)),
        side("del", "−", line.before),
        side("ins", "+", line.after),
      ),
    ),
  )
}

async function changes(task: Query): Promise<Child> {
  const diff = await get<Diff>("trajectory/diff", task).catch(ifRecorded)
  if (!diff?.hasPrevious) return empty("Nothing to compare with", "This task has not been recorded twice.")
  const changed = diff.steps.filter((step) => step.change !== "same")
  if (changed.length === 0) return empty("No step changed", "Each gave the same result as in the recording before.")
  const counts = Object.entries(diff.counts).flatMap(([name, n]) => (n > 0 ? [`${n} ${name}`] : []))
  return [
    h("p.muted", {}, `Against the recording before: ${counts.join(", ")}.`),
    changed.slice(0, MAX_ROWS).map(change),
    andMore(changed.length),
  ]
}

export async function trajectory({ params }: Context): Promise<Child> {
  const { key = "", of: namespace, tab = "", step, larger } = params
  const task = { key, namespace }
  const maxBytes = tab ? 1 : larger ? LARGER_BYTES : undefined
  const [detail, why] = await Promise.all([
    get<TrajectoryDetail>("trajectory", { ...task, maxBytes }).catch(ifRecorded),
    get<Why>("trajectory/why", task),
  ])
  const runs = () => pagedTable<Run>("runs", task, runColumns, empty("No runs", "None is left in the run log."))
  const tabs: Record<string, () => Child | Promise<Child>> = {
    next: () => nextRun(why),
    diff: () => changes(task),
    runs,
  }
  const content = Object.hasOwn(tabs, tab)
    ? tabs[tab]?.()
    : detail
      ? waterfall(detail, step, larger !== undefined)
      : runs()

  const about = detail && [
    [plural(detail.stepCount, "step"), ` in ${duration(detail.durationMs)}`],
    plural(detail.hits, "hit"),
    ["recorded ", time(detail.recordedAt)],
    [detail.status === "expired" ? "expired " : "expires ", time(detail.expiresAt)],
  ]
  const tone = why.inDoubt.length > 0 ? "doubt" : why.wouldReplay ? "fresh" : "stale"
  const labels = {
    "": "Steps",
    next: `Next run${why.steps.length > 0 ? ` (${why.steps.length})` : ""}`,
    diff: "Diff",
    runs: "Runs",
  }
  return [
    heading(
      [h("span.key", {}, keyText(key)), badge(why.status)],
      [visible(why.namespace), about?.map((part) => [" · ", part])],
      choices("View", "tab", tab, labels),
    ),
    h(
      "p.notice",
      { "data-tone": tone },
      visible(why.summary),
      tone === "doubt" && [" ", h("a", { href: href("doubts") }, "Resolve it")],
    ),
    await content,
  ]
}
