// What an inspection found, for people.
import type * as inspect from "../inspect/index.ts"
import { labelOf, parametersOf } from "../values/labels.ts"
import { brief, call, count, counted, duration, exact, relative } from "./format.ts"
import { lines, paragraphs } from "./output.ts"
import { doubtText, runTable } from "./run-views.ts"
import { type Cell, table } from "./table.ts"

export function listText(items: readonly inspect.TrajectorySummary[], hasNamespace: boolean): string {
  type Item = inspect.TrajectorySummary
  const hasParts = items.some((item) => parametersOf(item).length > 0)
  const columns: Record<string, (item: Item) => Cell> = {
    ...(hasNamespace && { NAMESPACE: (item: Item) => item.namespace }),
    ...(hasParts ? { TASK: labelOf } : { KEY: (item: Item) => item.key }),
    STATUS: (item) => item.status,
    STEPS: (item) => count(item.stepCount),
    HITS: (item) => count(item.hits),
    TOOK: (item) => duration(item.durationMs),
    RECORDED: (item) => relative(item.recordedAt),
    EXPIRES: (item) => relative(item.expiresAt),
    ...(hasParts && { KEY: (item: Item) => item.key }),
  }
  return table(
    Object.keys(columns),
    items.map((item) => Object.values(columns).map((cell) => cell(item))),
  )
}

const BAR = 20

/** Where a step lies between the first one's start and the last one's end. */
function bar({ startMs, elapsedMs }: inspect.StepDetail, firstMs: number, lastMs: number): string {
  const totalMs = lastMs - firstMs || 1
  const start = Math.min(BAR - 1, Math.floor(((startMs - firstMs) / totalMs) * BAR))
  const length = Math.max(1, Math.min(BAR - start, Math.round((elapsedMs / totalMs) * BAR)))
  return ("·".repeat(start) + "█".repeat(length)).padEnd(BAR, "·")
}

const stepInFull = (step: inspect.StepDetail): string =>
  [
    lines(
      `${step.position}. ${call(step.tool, step.args, Number.POSITIVE_INFINITY)}`,
      ...(["reads", "writes"] as const).flatMap((way) =>
        step[way].length > 0 ? `${way} ${step[way].join(", ")}` : [],
      ),
      ...(step.outlook ? [`in the next run it ${step.outlook}`] : []),
      ...(step.reason ? [`ran because: ${step.reason}`] : []),
    ),
    JSON.stringify(step.result, null, 2),
  ].join("\n")

export function showText(recording: inspect.TrajectoryDetail, isFull: boolean): string {
  const { status, steps, hits, durationMs, recordedAt, expiresAt, damaged } = recording
  const firstMs = steps.reduce((least, step) => Math.min(least, step.startMs), Number.POSITIVE_INFINITY)
  const lastMs = steps.reduce((most, step) => Math.max(most, step.startMs + step.elapsedMs), 0)
  const rows = steps.map((step) => [
    step.position,
    `${step.depth > 0 ? `${"  ".repeat(step.depth - 1)}└ ` : ""}${step.task ? `task(${labelOf(step.task)})` : call(step.tool, step.args, 32)}`,
    step.source,
    bar(step, firstMs, lastMs),
    duration(step.elapsedMs),
    step.next === "follow" ? "may run" : step.status,
    step.error ?? brief(step.result, 40),
  ])
  return paragraphs(
    lines(
      `${labelOf(recording)} is ${status}: ${counted(steps.length, "step")} in ${duration(durationMs)}, ${counted(hits, "hit")}.`,
      `Recorded ${relative(recordedAt)} (${recordedAt}), ${status === "expired" ? "expired" : "expires"} ${relative(expiresAt)}.`,
    ),
    steps.length > 0 && table(["#", "STEP", "SOURCE", "WHEN", "TOOK", "STATUS", "RESULT"], rows),
    damaged.length > 0 && `Damaged, and so run again: ${damaged.map((position) => `#${position}`).join(", ")}.`,
    isFull && steps.map(stepInFull).join("\n\n"),
  )
}

export function whyText(why: inspect.Why): string {
  const { status, summary, steps, notes, inDoubt, runs } = why
  const pending = steps.map(({ position, tool, args, reason, cause, outlook }) => [
    position,
    call(tool, args),
    "at" in cause && cause.at ? `${reason}, ${relative(cause.at)} (${exact(cause.at)})` : reason,
    outlook,
  ])
  return paragraphs(
    lines(`${labelOf(why)} is ${status}.`, summary),
    steps.length > 0 && table(["#", "MAY NOT BE REPLAYED", "BECAUSE", "IN THE NEXT RUN IT"], pending),
    notes.length > 0 && lines(...notes),
    inDoubt.length > 0 && doubtText(inDoubt),
    runs.length > 0 && `The last runs:\n${runTable(runs)}`,
  )
}

const signs = { same: " ", changed: "~", added: "+", removed: "-" }

export function diffText(diff: inspect.Diff, isFull: boolean): string {
  const { hasPrevious, counts, steps } = diff
  if (!hasPrevious) return lines(`${labelOf(diff)} has been recorded only once, so there is nothing to compare.`)
  const width = isFull ? Number.POSITIVE_INFINITY : 80
  const differenceText = ({ path, before, after, note }: inspect.Difference) =>
    before === undefined && after === undefined
      ? `    ${path}: ${note}`
      : `    ${path}: ${brief(before, width)} → ${brief(after, width)}${note ? ` (${note})` : ""}`
  const changes = steps.flatMap(({ change, tool, before, after, differences, differenceCount, isNewVersion }) => {
    const side = after ?? before
    if (!side || (change === "same" && !isNewVersion)) return []
    const left = differenceCount - differences.length
    return [
      `${signs[change]} ${side.position}. ${call(tool, side.args, width)}${isNewVersion ? ", in a new version" : ""}`,
      ...differences.map(differenceText),
      ...(left > 0 ? [`    And ${counted(left, "more difference")}: add --full.`] : []),
      ...(before && after ? [] : [`    result: ${brief(side.result, width)}`]),
    ].map((line) => lines(line))
  })
  const tally = Object.entries(counts).map(([change, n]) => `${count(n)} ${change}`)
  return paragraphs(lines(`${labelOf(diff)} against the recording before: ${tally.join(", ")}.`), changes.join("\n"))
}
