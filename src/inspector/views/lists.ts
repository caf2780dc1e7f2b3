// Trajectories, runs and invalidations.
import type { Invalidation, Run, TrajectorySummary } from "../../inspect/index.ts"
import { type Child, fill, h } from "../dom.ts"
import { count, duration, visible } from "../format.ts"
import { badge, type Column, choices, empty, failure, heading, pagedTable, spaces, taskLink, time } from "../parts.ts"
import { type Context, remember } from "../place.ts"

/** Only where rows of several namespaces are mixed. */
const namespaceColumn = ({ scope, access }: Context): Array<Column<{ namespace: string | null }>> =>
  scope.namespace === undefined && access.namespaces.length > 1
    ? [{ title: "Namespace", style: "minor", cell: ({ namespace }) => visible(namespace ?? "all") }]
    : []

const taskColumn: Column<{ key: string; namespace: string }> = {
  title: "Task",
  style: "main",
  cell: ({ key, namespace }) => taskLink(key, namespace),
}

export async function trajectories(context: Context): Promise<Child> {
  const { status = "", search = "" } = context.params
  const columns: Array<Column<TrajectorySummary>> = [
    taskColumn,
    ...namespaceColumn(context),
    { title: "Status", cell: (row) => badge(row.status) },
    { title: "Steps", style: "number.minor", cell: (row) => count(row.stepCount) },
    { title: "Hits", style: "number", cell: (row) => count(row.hits) },
    { title: "Took", style: "number.minor", cell: (row) => duration(row.durationMs) },
    { title: "Recorded", style: "number.minor", cell: (row) => time(row.recordedAt) },
  ]
  const find = (search: string) =>
    pagedTable(
      "trajectories",
      { ...context.scope, status, search },
      columns,
      search || status
        ? empty("No trajectory matches", "Try other words, another status or another namespace.")
        : empty("Nothing is recorded yet", [
            "A task shows here once ",
            h("code", {}, "withTask"),
            " has ended cleanly.",
          ]),
    )

  const results = h("div", {}, await find(search))
  let timer = 0
  const input = h<HTMLInputElement>("input", {
    type: "search",
    value: search,
    placeholder: "Search task keys",
    "aria-label": "Search task keys",
    "aria-keyshortcuts": "/",
    oninput: () => {
      const { value } = input
      remember({ search: value })
      clearTimeout(timer)
      timer = window.setTimeout(() => {
        void find(value.trim())
          .catch(failure)
          .then((found) => input.value === value && fill(results, found))
      }, 150)
    },
  })
  const filter = choices("Status", "status", status, { "": "All", fresh: "Fresh", stale: "Stale", expired: "Expired" })
  return [heading("Trajectories", "The latest recording of each task.", input, filter), results]
}

export const runColumns: Array<Column<Run>> = [
  { title: "Outcome", cell: (run) => badge(run.outcome) },
  {
    title: "Why it was no hit",
    style: "main",
    cell: (run) => h("span.muted", { title: run.why ?? "" }, visible(run.why ?? "")),
  },
  { title: "Live", style: "number.minor", cell: (run) => count(run.liveSteps) },
  { title: "Reused", style: "number.minor", cell: (run) => count(run.replayedSteps) },
  { title: "Took", style: "number.minor", cell: (run) => duration(run.durationMs) },
  { title: "Saved", style: "number.minor", cell: (run) => duration(run.savedMs) },
  { title: "Started", style: "number.minor", cell: (run) => time(run.startedAt) },
]

export async function runs(context: Context): Promise<Child> {
  const { outcome = "" } = context.params
  const options = { "": "All", hit: "Hit", partial: "Partial", miss: "Miss", failed: "Failed" }
  return [
    heading("Runs", "Every run of a task, and why it missed.", choices("Outcome", "outcome", outcome, options)),
    await pagedTable<Run>(
      "runs",
      { ...context.scope, outcome },
      [taskColumn, ...namespaceColumn(context), ...runColumns],
      empty("No runs", "A run shows here a few seconds after it ends."),
    ),
  ]
}

export async function invalidations(context: Context): Promise<Child> {
  return [
    heading("Invalidations", "What changed the data, and so outdated the results that read it."),
    await pagedTable<Invalidation>(
      "invalidations",
      context.scope,
      [
        { title: "Source", cell: (row) => h("strong", {}, visible(row.source)) },
        { title: "Key spaces", style: "main", cell: (row) => spaces(row.spaces) },
        ...namespaceColumn(context),
        { title: "When", style: "number", cell: (row) => time(row.at) },
      ],
      empty("No invalidations", "Writes, watched tables and invalidate() show here."),
    ),
  ]
}
