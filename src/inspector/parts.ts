// The pieces that views share.
import type { Named, Run } from "../inspect/index.ts"
import { type KeyName, parametersOf } from "../values/labels.ts"
import { type Child, h } from "./dom.ts"
import { bytes, exactly, fromNow, visible } from "./format.ts"
import { href, withParams } from "./place.ts"

/** The word carries the meaning, and the colour only repeats it. */
export const badge = (tone: string, label: string = tone) => h("span.badge", { "data-tone": tone }, label)

export const time = (iso: string) =>
  h("time", { datetime: iso }, h("span", {}, exactly(iso)), " ", h("span.muted", {}, `(${fromNow(iso)})`))

export const spaces = (list: readonly string[]): Child =>
  list.length === 0
    ? h("span.muted", {}, "nothing")
    : h(
        "span.chips",
        {},
        list.map((space) => h("code", {}, space === "*" ? "* (everything)" : visible(space))),
      )

/** A task's job and parts. Where the parts are unknown, the key's digest has to tell two tasks apart. */
export const taskName = (name: KeyName): Child =>
  h(
    "span.key",
    {},
    visible(name.job),
    name.keyParts === null && h("span.digest", {}, name.key.slice(name.job.length)),
    parametersOf(name).map((part) => [" ", h("span.part", {}, visible(part))]),
  )

export const taskLink = (task: Named) =>
  h("a", { href: href("trajectory", { key: task.key, of: task.namespace }) }, taskName(task))

/** Only a run that failed has a page. */
export const runLink = (run: Run, text: Child = taskName(run)) =>
  h("a", { href: href("run", { id: run.id, of: run.namespace }) }, text)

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

/** A browser is slow to lay out more text than this at once. */
const PIECE = 100_000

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

/** A long value is shown a piece at a time, and without colours. */
export function json(value: unknown): Child {
  const text = visible(pretty(value, ""))
  const paint = (part: string, index: number) =>
    index % 2 === 0 ? part : h(part.endsWith(":") ? "span.name" : "span.string", {}, part)
  if (text.length <= PIECE) return h("pre.json", { tabindex: 0 }, text.split(/("[^"\\]*(?:\\.[^"\\]*)*":?)/).map(paint))

  const view = h("pre.json", { tabindex: 0 })
  const more = h("button.more", { onclick: showMore })
  let shown = 0
  function showMore() {
    view.append(text.slice(shown, (shown += PIECE)))
    more.hidden = shown >= text.length
    more.textContent = `Show more (${bytes(text.length - shown)} left)`
  }
  showMore()
  return [view, more]
}

export const facts = (...pairs: Array<readonly [string, Child] | false>) =>
  h(
    "dl.facts",
    {},
    pairs.map((pair) => pair && h("div", {}, h("dt", {}, pair[0]), h("dd", {}, pair[1]))),
  )
