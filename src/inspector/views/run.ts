// A run that failed: its error, the step that threw it, and the steps before that one.
import type { FailedRun, RunStep } from "../../inspect/index.ts"
import { get } from "../api.ts"
import { type Child, h } from "../dom.ts"
import { argumentList, counted, duration, visible } from "../format.ts"
import { badge, empty, facts, heading, json, taskName, time } from "../parts.ts"
import { type Context, href } from "../place.ts"
import { receiptCard } from "./doubts.ts"

/** Its contents are made when it is first opened, since a run may have thousands of steps. */
function stepRow(step: RunStep, isFailing: boolean): HTMLElement {
  const contents = () => [
    facts(["Answered by", step.source], step.error !== null && ["Error", visible(step.error)]),
    h("h3", {}, "Arguments"),
    json(step.args),
    step.result !== null && [h("h3", {}, "Result"), json(step.result)],
  ]
  const summary = h(
    "summary",
    {},
    h("span.position", {}, step.position),
    h(
      "span.call",
      { "--depth": step.parent === null ? 0 : 1 },
      h("strong", {}, visible(step.tool)),
      h("span.muted", {}, argumentList(step.args)),
    ),
    badge(step.status === "ok" ? step.source : step.status),
    h("span.number.muted", {}, duration(step.durationMs)),
  )
  const ontoggle = () => row.children.length === 1 && row.append(h("div.details", {}, contents()))
  const row: HTMLElement = h("details.run-step", { open: isFailing, ontoggle }, summary)
  return row
}

export async function run(context: Context): Promise<Child> {
  const failed = await get<FailedRun>("run", { id: context.params.id, namespace: context.params.of })
  const { key, namespace, steps, failedStep, failedPosition, inDoubt, markedDone } = failed
  const receipts = [...inDoubt, ...markedDone]
  const omitted = steps[0]?.position ?? 0
  return [
    heading(
      [taskName(failed), badge("failed")],
      [
        visible(namespace),
        " · began ",
        time(failed.startedAt),
        failed.durationMs > 0 && ` · took ${duration(failed.durationMs)}`,
      ],
      h("a", { href: href("trajectory", { key, of: namespace, tab: "runs" }) }, "All runs of this task"),
    ),
    h(
      "div.notice.error",
      { "data-tone": "failed" },
      failedStep !== null && h("strong", {}, `Step ${failedPosition} (${visible(failedStep)}) failed.`),
      h("pre", {}, visible(failed.error ?? failed.why ?? "")),
    ),
    omitted > 0 && h("p.muted", {}, `The first ${counted(omitted, "step")} of this run were not kept.`),
    steps.length === 0
      ? empty("No steps", "The run called no tool, its process was killed, or it is more than 7 days old.")
      : h(
          "section.card",
          { "aria-label": "Steps" },
          steps.map((step) => stepRow(step, step.position === failedPosition)),
        ),
    receipts.length > 0 &&
      h(
        "div.cards",
        {},
        receipts.map((receipt) => receiptCard(context, receipt)),
      ),
  ]
}
