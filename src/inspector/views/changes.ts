// What changed between a task's last two recordings.
import type { Diff, Difference, StepDiff } from "../../inspect/index.ts"
import { get, ifFound, type Query } from "../api.ts"
import { type Child, h } from "../dom.ts"
import { argumentList, counted, inline, visible } from "../format.ts"
import { badge, empty } from "../parts.ts"
import { withParams } from "../place.ts"

/** The command has no such limits, and the page says so when it reaches one. */
const MAX_STEPS = 500
const MAX_DIFFERENCES = 2000

const side = (tag: string, sign: string, value: unknown) =>
  value !== undefined && h(tag, {}, `${sign} ${inline(value, Number.POSITIVE_INFINITY)}`)

export const difference = ({ path, before, after, note }: Difference) =>
  h(
    "div.difference",
    {},
    h("code", {}, visible(path), note && ` (${visible(note)})`),
    side("del", "−", before),
    side("ins", "+", after),
  )

const inFull = () => [h("code", {}, "reprise diff --full"), " lists them all."]

function change({ change, tool, before, after, differences, differenceCount, isNewVersion, reason }: StepDiff): Child {
  const step = after ?? before
  const left = differenceCount - differences.length
  const more = h("a", { href: withParams({ differences: MAX_DIFFERENCES }) }, "Show more")
  return h(
    "section.card.change",
    {},
    h(
      "header",
      {},
      badge(change),
      h("span.position", {}, step?.position),
      h("h2", {}, visible(tool)),
      h("span.muted", {}, argumentList(step?.args)),
      isNewVersion && badge("cache", "new version"),
    ),
    reason && h("p.muted", {}, `It ran because: ${visible(reason)}`),
    (before && after ? differences : [{ path: "result", before: before?.result, after: after?.result }]).map(
      difference,
    ),
    left > 0 &&
      h(
        "p.muted",
        {},
        `And ${counted(left, "more difference")}. `,
        differences.length < MAX_DIFFERENCES ? more : inFull(),
      ),
  )
}

export async function changes(task: Query, maxDifferences: string | undefined): Promise<Child> {
  const diff = await get<Diff>("trajectory/diff", { ...task, maxDifferences }).catch(ifFound)
  if (!diff?.hasPrevious) return empty("Nothing to compare with", "This task has not been recorded twice.")
  const changed = diff.steps.filter((step) => step.change !== "same")
  if (changed.length === 0) return empty("No step changed", "Each gave the same result as in the recording before.")
  const counts = Object.entries(diff.counts).flatMap(([name, n]) => (n > 0 ? [`${n} ${name}`] : []))
  return [
    h("p.muted", {}, `Against the recording before: ${counts.join(", ")}.`),
    changed.slice(0, MAX_STEPS).map(change),
    changed.length > MAX_STEPS &&
      h("p.muted", {}, `And ${counted(changed.length - MAX_STEPS, "more step")}. `, inFull()),
  ]
}
