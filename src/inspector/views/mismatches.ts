// Lists the mismatches, which are the stored results that proved wrong.
import type { Mismatch } from "../../inspect/index.ts"
import { type Child, h } from "../dom.ts"
import { argumentList, visible } from "../format.ts"
import { empty, heading, spaces, time } from "../parts.ts"
import { type Context, href } from "../place.ts"
import { type Column, pagedTable, searchable } from "../tables.ts"
import { difference } from "./changes.ts"

const columns: Array<Column<Mismatch>> = [
  {
    title: "Call",
    style: "main",
    cell: ({ tool, args, key, namespace }) => [
      h("strong", {}, visible(tool)),
      " ",
      h("span.muted", {}, argumentList(args)),
      key !== null && h("div", {}, h("a", { href: href("trajectory", { key, of: namespace }) }, visible(key))),
    ],
  },
  {
    title: "Stored − and live +",
    style: "wraps",
    cell: ({ differences }) => h("div", {}, differences.map(difference)),
  },
  { title: "Reads", style: "wraps", cell: ({ reads }) => spaces(reads) },
  { title: "Found by", cell: ({ foundBy }) => foundBy },
  { title: "When", cell: ({ foundAt }) => time(foundAt) },
]

const tenant: Column<Mismatch> = { title: "Namespace", cell: ({ namespace }) => visible(namespace) }

export async function mismatches({ scope }: Context): Promise<Child> {
  const shown = scope.namespace === undefined ? [...columns, tenant] : columns
  const { input, results } = await searchable("Search mismatches", (search) =>
    pagedTable(
      "mismatches",
      { ...scope, search },
      shown,
      empty("No mismatch found", [
        h("code", {}, "reprise audit job.ts"),
        " compares a job's stored results with live ones.",
      ]),
    ),
  )
  return [
    heading("Mismatches", "Stored results that were wrong, though no known write had outdated them.", input),
    results,
  ]
}
