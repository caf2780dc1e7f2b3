// What has been learned of each job.
import type { Page, PlanLine, PlanSummary } from "../../inspect/index.ts"
import { get } from "../api.ts"
import { type Child, h } from "../dom.ts"
import { count, visible } from "../format.ts"
import { badge, empty, heading, time } from "../parts.ts"
import type { Context } from "../place.ts"
import { type Column, searchable, table } from "../tables.ts"

const tones = { active: "fresh", learning: "partial", dropped: "stale" }

/** A rule has its names between backticks. */
const inWords = (rule: string): Child =>
  rule.split("`").map((part, index) => (index % 2 === 1 ? h("code", {}, visible(part)) : visible(part)))

const columns: Array<Column<PlanLine>> = [
  { title: "Tool", style: "main", cell: ({ tool }) => h("strong", {}, visible(tool)) },
  { title: "Arguments", style: "wraps", cell: ({ rule }) => h("span", {}, inWords(rule)) },
  { title: "As", cell: ({ turn }) => (turn === null ? "read ahead" : `turn ${turn}`) },
  { title: "Status", cell: ({ status }) => badge(tones[status], status) },
  { title: "Runs", style: "number", cell: ({ runs }) => count(runs) },
  { title: "Guessed", style: "number", cell: ({ guessed }) => count(guessed) },
  { title: "Used", style: "number", cell: ({ used }) => count(used) },
]

export async function plans({ scope }: Context): Promise<Child> {
  const section = ({ namespace, job, updatedAt, lines }: PlanSummary) =>
    h(
      "section",
      {},
      h("h2", {}, visible(job)),
      h(
        "p.muted",
        {},
        scope.namespace === undefined && `In ${visible(namespace)}. `,
        "Last added to ",
        time(updatedAt),
        ".",
      ),
      lines.length > 0
        ? table(columns, lines)
        : h("p", {}, "Nothing is planned yet. Three runs have to agree on a call."),
    )
  const { input, results } = await searchable("Search jobs", async (search) => {
    const { items, next } = await get<Page<PlanSummary>>("plans", { ...scope, search })
    if (items.length === 0)
      return empty("No plan matches", ["A job shows here once it has run with ", h("code", {}, "plan: true"), "."])
    return [items.map(section), next !== null && h("p.muted", {}, "There are more. Search for a job by its name.")]
  })
  return [
    heading("Plans", "The reads that each job is expected to make, and how often a guess was used.", input),
    results,
  ]
}
