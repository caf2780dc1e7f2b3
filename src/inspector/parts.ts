// The pieces that views share.
import type { Page } from "../inspect/index.ts"
import { get, type Query } from "./api.ts"
import { type Child, fill, h } from "./dom.ts"
import { fromNow, visible } from "./format.ts"
import { href, withParams } from "./place.ts"

/** The word carries the meaning, and the colour only repeats it. */
export const badge = (tone: string, label: string = tone) => h("span.badge", { "data-tone": tone }, label)

export const time = (iso: string) => h("time", { datetime: iso, title: new Date(iso).toLocaleString() }, fromNow(iso))

export const spaces = (list: readonly string[]): Child =>
  list.length === 0
    ? h("span.muted", {}, "nothing")
    : h(
        "span.chips",
        {},
        list.map((space) => h("code", {}, space === "*" ? "* (everything)" : visible(space))),
      )

/** The digest that `taskKeyFor` appends is set back, since people know a task by its name. */
export function keyText(key: string): Child {
  const [, name = key, digest] = /^(.+)(:[0-9a-f]{32})$/s.exec(key) ?? []
  return [visible(name), digest && h("span.digest", {}, digest)]
}

export const taskLink = (key: string, namespace: string) =>
  h("a.key", { href: href("trajectory", { key, of: namespace }), title: key }, keyText(key))

export const heading = (title: Child, subtitle: Child, ...actions: Child[]) =>
  h("div.heading", {}, h("div", {}, h("h1", {}, title), h("p.muted", {}, subtitle)), h("div.actions", {}, actions))

export const empty = (title: string, hint: Child) => h("div.empty", {}, h("strong", {}, title), h("p", {}, hint))

export const failure = (error: unknown) =>
  h("p.notice", { role: "alert", "data-tone": "failed" }, error instanceof Error ? error.message : String(error))

/** Links that set one parameter of the view. */
export const choices = (label: string, name: string, current: string, options: Record<string, string>) =>
  h(
    "nav.choices",
    { "aria-label": label },
    Object.entries(options).map(([value, text]) =>
      h(
        "a",
        {
          id: `${name}-${value}`,
          href: withParams({ [name]: value }),
          "aria-current": value === current && "true",
          // The address may have changed since, as while a search is typed.
          onclick: (event: MouseEvent) =>
            (event.currentTarget as Element).setAttribute("href", withParams({ [name]: value })),
        },
        text,
      ),
    ),
  )

export interface Column<Row> {
  readonly title: string
  readonly cell: (row: Row) => Child
  /** `number` aligns right, `minor` is left out of a narrow window, and `main` takes the spare width. */
  readonly style?: string
}

const classOf = ({ style }: { style?: string }) => (style ? `.${style}` : "")

const rowsOf = <Row>(columns: ReadonlyArray<Column<Row>>, rows: readonly Row[]) =>
  rows.map((row) =>
    h(
      "tr",
      {},
      columns.map((column) => h(`td${classOf(column)}`, {}, column.cell(row))),
    ),
  )

export const table = <Row>(columns: ReadonlyArray<Column<Row>>, rows: readonly Row[]) =>
  h(
    "div.card.scrolls",
    {},
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          columns.map((column) => h(`th${classOf(column)}`, { scope: "col" }, column.title)),
        ),
      ),
      h("tbody", {}, rowsOf(columns, rows)),
    ),
  )

/** A table of the first page, and a button for each next one. */
export async function pagedTable<Row>(path: string, query: Query, columns: ReadonlyArray<Column<Row>>, none: Child) {
  let page = await get<Page<Row>>(path, query)
  if (page.items.length === 0) return none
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

const MAX_COLOURED = 100_000

/** Indented, but with whatever is short enough on one line. */
function pretty(value: unknown, indent: string): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "undefined"
  const isList = Array.isArray(value)
  const items = Object.entries(value).map(
    ([name, item]) => (isList ? "" : `${JSON.stringify(name)}: `) + pretty(item, `${indent}  `),
  )
  const [open, close] = isList ? "[]" : "{}"
  const isShort = items.length < 20 && items.reduce((length, item) => length + item.length + 2, indent.length) < 46
  return isShort
    ? `${open}${items.join(", ")}${close}`
    : `${open}\n${indent}  ${items.join(`,\n${indent}  `)}\n${indent}${close}`
}

export function json(value: unknown): HTMLElement {
  const text = visible(pretty(value, ""))
  const parts = text.length > MAX_COLOURED ? [text] : text.split(/("[^"\\]*(?:\\.[^"\\]*)*":?)/)
  const paint = (part: string, index: number) =>
    index % 2 === 0 ? part : h(part.endsWith(":") ? "span.name" : "span.string", {}, part)
  return h("pre.json", { tabindex: 0 }, parts.map(paint))
}

export const facts = (...pairs: Array<readonly [string, Child] | false>) =>
  h(
    "dl.facts",
    {},
    pairs.map((pair) => pair && h("div", {}, h("dt", {}, pair[0]), h("dd", {}, pair[1]))),
  )
