// A recorded run's steps on one time axis, beside everything about the one that is picked.
import type { StepDetail, TrajectoryDetail } from "../../inspect/index.ts"
import { labelOf } from "../../values/labels.ts"
import { type Child, fill, h } from "../dom.ts"
import { argumentList, count, duration, visible } from "../format.ts"
import { badge, empty } from "../parts.ts"
import { type Place, remember } from "../place.ts"
import { searchBox } from "../tables.ts"
import { meanings, stepPanel } from "./step.ts"

/** A recording may hold 100,000 steps, so they are shown a page at a time. */
const PAGE = 500

function row(step: StepDetail, total: number): HTMLElement {
  const { position, depth, source, startMs, elapsedMs, status } = step
  const bar = h("span.bar", { "--from": startMs / total, "--length": elapsedMs / total })
  const share = Math.min(step.durationMs, total - startMs) / total
  const saved = source !== "live" && h("span.bar.saved", { "--from": startMs / total, "--length": share })
  return h(
    "div.step",
    {
      role: "option",
      id: `step-${position}`,
      "aria-selected": "false",
      "data-position": position,
      "data-tone": source,
    },
    h("span.position", {}, position),
    h(
      "span.call",
      { "--depth": Math.min(depth, 8) },
      h("strong", {}, visible(step.tool)),
      status !== "fresh" && status !== "live" && badge(status),
      step.next === "follow" && badge("follow", "may run"),
      h("span.muted", {}, step.task ? visible(labelOf(step.task)) : argumentList(step.args)),
    ),
    h("span.source", {}, source),
    h("span.track", {}, saved, bar),
    h("span.number.muted", {}, duration(elapsedMs)),
  )
}

/** Steps are stored in call order, in which parallel branches interleave. Here each stands under the one that called it. */
function inTreeOrder(steps: readonly StepDetail[]): StepDetail[] {
  const children = new Map<number | null, StepDetail[]>([[null, []]])
  for (const step of steps) {
    ;(children.get(step.parent) ?? children.get(null))?.push(step)
    children.set(step.position, [])
  }
  const under = (parent: number | null): StepDetail[] =>
    children.get(parent)?.flatMap((step) => [step, ...under(step.position)]) ?? []
  return under(null)
}

/** The steps that hold every word, in call order or with the slowest first. */
function chosen(steps: readonly StepDetail[], search: string, order: string): StepDetail[] {
  const words = search.toLowerCase().match(/\S+/g) ?? []
  const found = steps.filter(({ tool, args, source, status, reads, writes }) => {
    const text =
      words.length > 0 ? [tool, JSON.stringify(args), source, status, ...reads, ...writes].join(" ").toLowerCase() : ""
    return words.every((word) => text.includes(word))
  })
  return order === "time" ? found.sort((a, b) => b.elapsedMs - a.elapsedMs) : found
}

/** The list of steps, from which one is picked by a click or by the keyboard. */
function stepList(total: number, onPick: (step: StepDetail | undefined, isByUser: boolean) => void) {
  const list = h("div.steps", { role: "listbox", tabindex: 0, "aria-label": "Steps", onkeydown, onclick })
  const pager = h("div.pager")
  let steps: readonly StepDetail[] = []
  let index = 0
  /** Where the page that is shown begins. */
  let first = -1

  function showPage(start: number) {
    first = start
    const end = Math.min(start + PAGE, steps.length)
    fill(
      list,
      steps.slice(start, end).map((step) => row(step, total)),
    )
    const turn = (text: string, to: number) =>
      h("button", { disabled: to < 0 || to >= steps.length, onclick: () => pick(to, true) }, text)
    const place = h("span.muted", {}, `${count(start + 1)} to ${count(end)} of ${count(steps.length)}`)
    if (steps.length === 0) fill(pager, h("span.muted", {}, "No step matches."))
    else fill(pager, steps.length > PAGE && [turn("Earlier", start - PAGE), place, turn("Later", end)])
  }

  function pick(next: number, isByUser: boolean): Element | undefined {
    list.children[index - first]?.setAttribute("aria-selected", "false")
    index = Math.max(0, Math.min(steps.length - 1, next))
    if (index - (index % PAGE) !== first) showPage(index - (index % PAGE))
    const element = list.children[index - first]
    element?.setAttribute("aria-selected", "true")
    list.setAttribute("aria-activedescendant", element?.id ?? "")
    onPick(steps[index], isByUser)
    if (isByUser) element?.scrollIntoView({ block: "nearest" })
    return element
  }

  function onkeydown(event: KeyboardEvent) {
    const targets: Record<string, number> = {
      ArrowDown: index + 1,
      ArrowUp: index - 1,
      PageDown: index + 10,
      PageUp: index - 10,
      End: steps.length - 1,
      Home: 0,
    }
    const target = targets[event.key]
    if (target === undefined) return
    event.preventDefault()
    pick(target, true)
  }

  function onclick(event: MouseEvent) {
    const clicked = (event.target as Element).closest(".step")
    if (clicked) pick(first + [...list.children].indexOf(clicked), true)
  }

  /** Answers with the row that is picked. */
  function show(shown: readonly StepDetail[], picked: number) {
    ;[steps, first] = [shown, -1]
    return pick(picked, false)
  }
  return { elements: [list, pager], show }
}

export function waterfall(detail: TrajectoryDetail, params: Place["params"]): Child {
  const steps = inTreeOrder(detail.steps)
  if (steps.length === 0) return empty("No steps", "This task ended without calling a tool.")
  const total = steps.reduce((end, step) => Math.max(end, step.startMs + step.elapsedMs), 0) || detail.durationMs || 1
  const panel = h("aside.card.details", { "aria-label": "The picked step" })
  const list = stepList(total, (step, isByUser) => {
    panel.hidden = !step
    fill(panel, step && stepPanel(detail, step))
    if (step && isByUser) remember({ step: step.position, recording: detail.recording })
  })

  const redraw = () => list.show(chosen(steps, filter.value, order.value), 0)
  const filter = searchBox("Filter steps", redraw)
  const onchange = () => {
    remember({ order: order.value })
    redraw()
  }
  const order = h<HTMLSelectElement>(
    "select",
    { "aria-label": "Order of the steps", onchange },
    h("option", { value: "" }, "In call order"),
    h("option", { value: "time", selected: params.order === "time" }, "Slowest first"),
  )

  // In another recording, the same position may be another call.
  const isOutdated = params.recording !== undefined && params.recording !== String(detail.recording)
  const shown = chosen(steps, filter.value, order.value)
  const sought = isOutdated ? -1 : shown.findIndex((step) => String(step.position) === params.step)
  const firstLive = shown.slice(0, PAGE).findIndex((step) => step.source === "live")
  const picked = list.show(shown, sought < 0 ? firstLive : sought)
  if (sought >= 0) picked?.setAttribute("data-sought", "")

  const ticks = [0, 0.5, 1].map((share) => h("span", {}, share === 0 ? "0" : duration(total * share)))
  const axis = h(
    "div.step.axis",
    { "aria-hidden": "true" },
    h("span.position", {}, "#"),
    h("span", {}, "Step"),
    h("span", {}, "Source"),
    h("span.ticks", {}, ticks),
    h("span.number", {}, "Waited"),
  )
  const sources = [...new Set(steps.map(({ source }) => source))]
  const legend = h(
    "footer.legend",
    {},
    sources.map((source) => h("span", { "data-tone": source }, h("b", {}, source), meanings[source])),
    sources.some((source) => source !== "live") && h("span.saved", { "data-tone": "replay" }, "Time saved."),
  )
  const notice = `This address names step ${params.step} of an earlier recording. The task has been recorded again since.`
  return [
    isOutdated && h("p.notice", { role: "status", "data-tone": "stale" }, notice),
    h(
      "div.split",
      {},
      h("section.card", {}, h("div.actions.tools", {}, filter, order), axis, list.elements, legend),
      panel,
    ),
  ]
}
