// Everything about one recorded step, and its result of any size.
import type { StepDetail, TrajectoryDetail } from "../../inspect/index.ts"
import { get } from "../api.ts"
import { type Child, fill, h } from "../dom.ts"
import { bytes, duration, visible } from "../format.ts"
import { badge, facts, failure, json, spaces, taskLink } from "../parts.ts"

export const meanings: Record<string, string> = {
  live: "The tool ran.",
  replay: "Replayed from the task's earlier recording.",
  cache: "Answered by the per-call cache.",
  dedup: "A repeat of an earlier call in the same run.",
  receipt: "The write had run before, so it got its receipt.",
  resumed: "Handed over from an attempt that failed after a write.",
  semantic: "Answered by a reworded request's result.",
  plan: "The job's plan made these calls in the model's place.",
}

function save(name: string, value: unknown): void {
  const address = URL.createObjectURL(new Blob([JSON.stringify(value, null, 2)], { type: "application/json" }))
  h("a", { href: address, download: name }).click()
  setTimeout(() => URL.revokeObjectURL(address), 60_000)
}

function resultOf({ key, namespace, recording, job }: TrajectoryDetail, step: StepDetail): Child {
  const { position } = step
  const shown = h("div", {}, json(step.result))
  const problem = h("div")
  const withWhole = (use: (result: unknown) => void) => () =>
    void get<{ result: unknown }>("trajectory/result", { key, namespace, recording, position }).then(
      ({ result }) => use(result),
      (error) => fill(problem, failure(error)),
    )
  const showAll = withWhole((result) => {
    fill(shown, json(result))
    beginning.remove()
  })
  const beginning = h(
    "span.actions",
    {},
    h("button", { onclick: showAll }, "Show all"),
    h("span.muted", {}, "This is its beginning."),
  )
  const download = withWhole((result) => save(`${job}-step-${position}.json`, result))
  return [shown, h("div.actions", {}, h("button", { onclick: download }, "Download"), step.isCut && beginning), problem]
}

export function stepPanel(detail: TrajectoryDetail, step: StepDetail): Child {
  const { tool, kind, source, reason, stale, outlook, error, task, position } = step
  const hasResult = step.resultBytes > 0
  return [
    h("header", {}, h("h2", {}, visible(tool)), h("span.muted", {}, `${kind} · step ${position}`), badge(source)),
    facts(
      reason ? ["Why it ran", visible(reason)] : ["Answer", meanings[source]],
      error !== null && ["Error", visible(error)],
      task !== null && ["Recording", taskLink({ ...task, namespace: detail.namespace })],
      stale !== null && ["Now", [badge(step.status), " ", visible(stale)]],
      ["Next run", `It ${visible(outlook ?? "is replayed")}.`],
      [source === "live" ? "Took" : "Saved", duration(step.durationMs)],
      kind !== "write" && ["Reads", spaces(step.reads)],
      step.writes.length > 0 && ["Writes", spaces(step.writes)],
    ),
    h("h3", {}, "Arguments"),
    json(step.args),
    h("h3", {}, "Result", hasResult && h("span.muted", {}, bytes(step.resultBytes))),
    hasResult ? resultOf(detail, step) : h("p.muted", {}, "None is stored."),
  ]
}
