// Tables, their pages, and the search box above them.
import type { Page } from "../inspect/index.ts"
import { get, type Query } from "./api.ts"
import { type Child, fill, h } from "./dom.ts"
import { failure } from "./parts.ts"
import { here, keepPlace, placeKept, remember } from "./place.ts"

export interface Column<Row> {
  readonly title: string
  readonly cell: (row: Row) => Child
  /** `number` aligns right, `main` names the row, and `wraps` holds a sentence. */
  readonly style?: "number" | "main" | "wraps"
}

const classOf = ({ style }: { style?: string }) => (style ? `.${style}` : "")

/** A narrow window shows each row as a card, in which a cell carries its column's title. */
const rowsOf = <Row>(columns: ReadonlyArray<Column<Row>>, rows: readonly Row[]) =>
  rows.map((row) =>
    h(
      "tr",
      {},
      columns.map((column) => h(`td${classOf(column)}`, { "data-title": column.title }, column.cell(row))),
    ),
  )

export function table<Row>(columns: ReadonlyArray<Column<Row>>, rows: readonly Row[]): HTMLElement {
  const titles = columns.map((column) => h(`th${classOf(column)}`, { scope: "col" }, column.title))
  const head = h("thead", {}, h("tr", {}, titles))
  return h("div.card.scrolls", {}, h("table", {}, head, h("tbody", {}, rowsOf(columns, rows))))
}

/** The most that the server gives in one page. */
const MAX_LIMIT = 10_000

/** A table of the first page, and a button for each next one. Coming back to it shows as many rows as before. */
export async function pagedTable<Row>(path: string, query: Query, columns: ReadonlyArray<Column<Row>>, none: Child) {
  let page = await get<Page<Row>>(path, { ...query, limit: placeKept().rows })
  if (page.items.length === 0) return none
  let rows = page.items.length
  const view = table(columns, page.items)
  const problem = h("div")
  const more = h<HTMLButtonElement>(
    "button.more",
    { hidden: page.next === null, onclick: () => void next() },
    "Show more",
  )
  async function next() {
    more.disabled = true
    try {
      page = await get<Page<Row>>(path, { ...query, cursor: page.next ?? undefined })
      view.querySelector("tbody")?.append(...rowsOf(columns, page.items))
      rows += page.items.length
      if (view.isConnected) keepPlace({ rows: Math.min(rows, MAX_LIMIT) })
      fill(problem)
    } catch (error) {
      fill(problem, failure(error))
    }
    more.disabled = false
    more.hidden = page.next === null
    more.focus({ preventScroll: true })
  }
  return [view, problem, more]
}

/** A box whose text is the address's `search`. */
export function searchBox(label: string, onSearch: (text: string) => void): HTMLInputElement {
  let timer = 0
  const input = h<HTMLInputElement>("input", {
    id: "search",
    type: "search",
    value: here().params.search ?? "",
    placeholder: label,
    "aria-label": label,
    "aria-keyshortcuts": "/",
    oninput: () => {
      remember({ search: input.value })
      keepPlace({ rows: undefined })
      clearTimeout(timer)
      timer = window.setTimeout(() => input.isConnected && onSearch(input.value), 150)
    },
  })
  return input
}

/** A search box, and the results that follow it. */
export async function searchable(label: string, find: (search: string) => Promise<Child>) {
  const results = h("div.results", {}, await find(here().params.search ?? ""))
  const input: HTMLInputElement = searchBox(label, (text) => {
    void find(text)
      .catch(failure)
      .then((found) => input.value === text && fill(results, found))
  })
  return { input, results }
}
