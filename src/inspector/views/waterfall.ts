// A recorded run's steps on one time axis, beside everything about the one that is picked.
import type { StepDetail, TrajectoryDetail } from "../../inspect/index.ts"
import { type Child, fill, h } from "../dom.ts"
import { argumentList, bytes, duration, plural, visible } from "../format.ts"
import { badge, empty, facts, json, spaces } from "../parts.ts"
import { remember, withParams } from "../place.ts"

/** A recording may hold 100,000 steps, so rows are added as they are asked for. */
const BATCH = 500
export const LARGER_BYTES = 1_000_000

const meanings: Record<string, string> = {
  live: "The tool ran.",
  replay: "Replayed from the task's earlier recording.",
  cache: "Answered by the per-call cache.",
  dedup: "A repeat of an earlier call in the same run.",
  receipt: "The write had run before, so it got its receipt.",
  resumed: "Handed over from an attempt that failed after a write.",
  semantic: "Answered by a reworded request's result.",
}

function details(step: StepDetail, isLarger: boolean): Child {
  const { tool, kind, source, reason, stale, position } = step
  const hasResult = step.resultBytes > 0
  const larger = h("a", { href: withParams({ step: position, larger: 1 }) }, "Show more of it")
  return [
    h("header", {}, h("h2", {}, visible(tool)), h("span.muted", {}, `${kind} · step ${position}`), badge(source)),
    facts(
      reason ? ["Why it ran", visible(reason)] : ["Answer", meanings[source]],
      ["Next run", stale ? [badge(step.status), " ", visible(stale)] : [badge("fresh"), " replays it"]],
      [source === "live" ? "Took" : "Saved", duration(step.durationMs)],
      kind !== "write" && ["Reads", spaces(step.reads)],
      step.writes.length > 0 && ["Writes", spaces(step.writes)],
    ),
    h("h3", {}, "Arguments"),
    json(step.args),
    h("h3", {}, "Result", hasResult && h("span.muted", {}, bytes(step.resultBytes))),
    hasResult ? json(step.result) : h("p.muted", {}, "None is stored."),
    step.isCut &&
      h("p.muted", {}, "This is its beginning. ", isLarger ? "The view reprise.steps has all of it." : larger),
  ]
}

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
    h(
      "span.call",
      { "--depth": Math.min(depth, 8) },
      h("strong", {}, visible(step.tool)),
      status !== "fresh" && status !== "live" && badge(status),
      h("span.muted", {}, argumentList(step.args)),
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

export function waterfall(detail: TrajectoryDetail, picked: string | undefined, isLarger: boolean): Child {
  const steps = inTreeOrder(detail.steps)
  if (steps.length === 0) return empty("No steps", "This task ended without calling a tool.")
  const total = steps.reduce((end, step) => Math.max(end, step.startMs + step.elapsedMs), 0) || detail.durationMs || 1
  const panel = h("aside.card.details", { "aria-label": "The picked step" })
  const list = h("div.steps", { role: "listbox", tabindex: 0, "aria-label": "Steps", onkeydown, onclick })
  const more = h("button.more", { onclick: () => showUpTo(list.children.length) })
  let index = 0

  function showUpTo(last: number) {
    const end = (Math.floor(last / BATCH) + 1) * BATCH
    for (const step of steps.slice(list.children.length, end)) list.append(row(step, total))
    more.hidden = list.children.length === steps.length
    fill(more, `Show more (${plural(steps.length - list.children.length, "step")} left)`)
  }

  function pick(next: number, isByUser: boolean) {
    list.children[index]?.setAttribute("aria-selected", "false")
    index = Math.max(0, Math.min(steps.length - 1, next))
    showUpTo(index)
    const step = steps[index] as StepDetail
    const element = list.children[index] as Element
    element.setAttribute("aria-selected", "true")
    list.setAttribute("aria-activedescendant", element.id)
    fill(panel, details(step, isLarger))
    if (!isByUser) return
    element.scrollIntoView({ block: "nearest" })
    remember({ step: step.position })
  }

  function onkeydown(event: KeyboardEvent) {
    const targets: Record<string, number> = {
      ArrowDown: index + 1,
      ArrowUp: index - 1,
      PageDown: index + 10,
      PageUp: index - 10,
      End: list.children.length - 1,
      Home: 0,
    }
    const target = targets[event.key]
    if (target === undefined) return
    event.preventDefault()
    pick(target, true)
  }

  function onclick(event: MouseEvent) {
    const clicked = (event.target as Element).closest(".step")
    if (clicked) pick([...list.children].indexOf(clicked), true)
  }

  const wanted = steps.findIndex((step) => (picked ? String(step.position) === picked : step.source === "live"))
  pick(picked || wanted < BATCH ? wanted : 0, false)
  const ticks = [0, 0.5, 1].map((share) => h("span", {}, share === 0 ? "0" : duration(total * share)))
  const axis = h(
    "div.step.axis",
    { "aria-hidden": "true" },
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
  return h("div.split", {}, h("section.card", {}, axis, list, more, legend), panel)
}
