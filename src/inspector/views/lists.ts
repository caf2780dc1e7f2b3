// Trajectories, runs and invalidations.
import type { Invalidation, Page, Run, TrajectorySummary } from "../../inspect/index.ts"
import { get } from "../api.ts"
import { type Child, h } from "../dom.ts"
import { count, duration, visible } from "../format.ts"
import { badge, choices, empty, heading, runLink, spaces, taskLink, taskName, time } from "../parts.ts"
import { type Context, href } from "../place.ts"
import { type Column, pagedTable, searchable } from "../tables.ts"

const SEARCH_TASKS = "Search jobs and their parts"

/** Only where rows of several namespaces may be mixed. */
const namespaceColumn = ({ scope }: Context): Array<Column<{ namespace: string | null }>> =>
  scope.namespace === undefined ? [{ title: "Namespace", cell: ({ namespace }) => visible(namespace ?? "all") }] : []

export async function trajectories(context: Context): Promise<Child> {
  const { scope } = context
  const { status = "" } = context.params
  const columns: Array<Column<TrajectorySummary>> = [
    { title: "Task", style: "main", cell: taskLink },
    ...namespaceColumn(context),
    { title: "Status", cell: (row) => badge(row.status) },
    { title: "Steps", style: "number", cell: (row) => count(row.stepCount) },
    { title: "Hits", style: "number", cell: (row) => count(row.hits) },
    { title: "Took", style: "number", cell: (row) => duration(row.durationMs) },
    { title: "Recorded", style: "number", cell: (row) => time(row.recordedAt) },
  ]

  /** A task that has only ever failed has no recording, and is often the one that is sought. */
  async function failures(search: string): Promise<Child> {
    const query = { search, outcome: "failed" }
    const [run] = search.trim() ? (await get<Page<Run>>("runs", { ...scope, ...query, limit: 1 })).items : []
    const all = h("a", { href: href("runs", query) }, "See the failed runs that match")
    return run && h("p.notice", { "data-tone": "failed" }, "A run of ", runLink(run), " failed. ", all)
  }
  const none = (search: string) =>
    search.trim() || status
      ? empty("No trajectory matches", "Try other words, another status or another namespace.")
      : empty("Nothing is recorded yet", ["A task shows here once ", h("code", {}, "withTask"), " has ended cleanly."])
  const { input, results } = await searchable(SEARCH_TASKS, (search) =>
    Promise.all([failures(search), pagedTable("trajectories", { ...scope, status, search }, columns, none(search))]),
  )
  const filter = choices("Status", "status", status, { "": "All", fresh: "Fresh", stale: "Stale", expired: "Expired" })
  return [heading("Trajectories", "The latest recording of each task.", input, filter), results]
}

export const runColumns: Array<Column<Run>> = [
  { title: "Outcome", cell: (run) => badge(run.outcome) },
  {
    title: "Why it was no hit",
    style: "wraps",
    cell: (run) =>
      run.why !== null &&
      (run.outcome === "failed" ? runLink(run, visible(run.why)) : h("span.muted", {}, visible(run.why))),
  },
  { title: "Live", style: "number", cell: (run) => count(run.liveSteps) },
  { title: "Reused", style: "number", cell: (run) => count(run.replayedSteps) },
  { title: "Took", style: "number", cell: (run) => duration(run.durationMs) },
  { title: "Saved", style: "number", cell: (run) => duration(run.savedMs) },
  { title: "Started", style: "number", cell: (run) => time(run.startedAt) },
]

export async function runs(context: Context): Promise<Child> {
  const { outcome = "" } = context.params
  const columns: Array<Column<Run>> = [
    {
      title: "Task",
      style: "main",
      cell: (run) => (run.outcome === "failed" ? runLink(run, taskName(run)) : taskLink(run)),
    },
    ...namespaceColumn(context),
    ...runColumns,
  ]
  const none = empty("No run matches", "A run shows here a few seconds after it ends.")
  const { input, results } = await searchable(SEARCH_TASKS, (search) =>
    pagedTable("runs", { ...context.scope, outcome, search }, columns, none),
  )
  const options = { "": "All", hit: "Hit", partial: "Partial", miss: "Miss", failed: "Failed" }
  const filter = choices("Outcome", "outcome", outcome, options)
  return [heading("Runs", "Every run of a task, and why it was no hit.", input, filter), results]
}

export async function invalidations(context: Context): Promise<Child> {
  const columns: Array<Column<Invalidation>> = [
    { title: "Source", style: "main", cell: (row) => h("strong", {}, visible(row.source)) },
    {
      title: "Key spaces",
      style: "wraps",
      cell: (row) =>
        row.spaces.length > 0 ? spaces(row.spaces) : h("span.muted", {}, "Shown only under all namespaces"),
    },
    ...namespaceColumn(context),
    { title: "When", style: "number", cell: (row) => time(row.at) },
  ]
  const none = empty("No invalidation matches", "Writes, watched tables and invalidate() show here.")
  const { input, results } = await searchable("Search sources and key spaces", (search) =>
    pagedTable("invalidations", { ...context.scope, search }, columns, none),
  )
  return [heading("Invalidations", "What changed the data, and so outdated the results that read it.", input), results]
}
