// One task: what its next run would do, its recording, what changed since the one before, and its runs.
import type { PendingStep, Run, TrajectoryDetail, Why } from "../../inspect/index.ts"
import { get, ifFound } from "../api.ts"
import { type Child, h } from "../dom.ts"
import { argumentList, counted, duration, visible } from "../format.ts"
import { badge, choices, empty, heading, runLink, taskName, time } from "../parts.ts"
import { type Context, href, withParams } from "../place.ts"
import { pagedTable, table } from "../tables.ts"
import { changes } from "./changes.ts"
import { runColumns } from "./lists.ts"
import { waterfall } from "./waterfall.ts"

const MAX_ROWS = 500

const andMore = (n: number) => n > MAX_ROWS && h("p.muted", {}, `And ${counted(n - MAX_ROWS, "more step")}.`)

function nextRun({ steps }: Why, recording: number | undefined): Child {
  if (steps.length === 0)
    return empty("No recorded step would run", "A step that is new, or has a new version, still would.")
  const stepLink = ({ position, tool, args }: PendingStep) => [
    h("span.position", {}, position),
    " ",
    h("a", { href: withParams({ tab: "", search: "", step: position, recording }) }, visible(tool)),
    h("span.muted", {}, ` ${argumentList(args)}`),
  ]
  return [
    table<PendingStep>(
      [
        { title: "Step", style: "main", cell: stepLink },
        { title: "Why it may not be replayed", style: "wraps", cell: ({ reason }) => visible(reason) },
        { title: "In the next run it", style: "wraps", cell: ({ outlook }) => visible(outlook) },
        { title: "Since", style: "number", cell: ({ cause }) => "at" in cause && cause.at && time(cause.at) },
      ],
      steps.slice(0, MAX_ROWS),
    ),
    andMore(steps.length),
  ]
}

export async function trajectory({ params, access }: Context): Promise<Child> {
  const { key = "", of: namespace, tab = "" } = params
  const task = { key, namespace }
  const maxBytes = tab ? 1 : undefined
  const [detail, why] = await Promise.all([
    get<TrajectoryDetail>("trajectory", { ...task, maxBytes }).catch(ifFound),
    get<Why>("trajectory/why", task),
  ])
  const runs = () => pagedTable<Run>("runs", task, runColumns, empty("No runs", "None is left in the run log."))
  const tabs: Record<string, () => Child | Promise<Child>> = {
    next: () => nextRun(why, detail?.recording),
    diff: () => changes(task, params.differences),
    runs,
  }
  const content = Object.hasOwn(tabs, tab) ? tabs[tab]?.() : detail ? waterfall(detail, params) : runs()

  const [last] = why.runs
  const about = detail && [
    [counted(detail.stepCount, "step"), ` in ${duration(detail.durationMs)}`],
    counted(detail.hits, "hit"),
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
      [taskName(why), badge(why.status)],
      [visible(why.namespace), about?.map((part) => [" · ", part])],
      choices("View", "tab", tab, labels),
    ),
    last?.outcome === "failed" &&
      h(
        "p.notice",
        { "data-tone": "failed" },
        "The last run failed: ",
        runLink(last, visible(last.error ?? last.why ?? "")),
      ),
    h(
      "p.notice",
      { "data-tone": tone },
      visible(why.summary),
      tone === "doubt" && [" ", h("a", { href: href("doubts") }, access.readOnly ? "See it" : "Resolve it")],
    ),
    await content,
    why.notes.map((note) => h("p.notice", { "data-tone": "note" }, visible(note))),
    h("p.muted.method", {}, "Task key: ", h("code", {}, visible(key))),
  ]
}
