// What an inspection found, for people.
import type * as inspect from "../inspect/index.ts"
import { brief, call, count, counted, cut, duration, relative } from "./format.ts"
import { oneLine } from "./output.ts"
import { table } from "./table.ts"

const lines = (...texts: string[]) => texts.map(oneLine).join("\n")
export const paragraphs = (...texts: Array<string | false>): string => texts.filter(Boolean).join("\n\n")

export function listText(items: readonly inspect.TrajectorySummary[], hasNamespace: boolean): string {
  const first = hasNamespace ? 0 : 1
  const rows = items.map((item) => [
    item.namespace,
    item.key,
    item.status,
    count(item.stepCount),
    count(item.hits),
    duration(item.durationMs),
    relative(item.recordedAt),
    relative(item.expiresAt),
  ])
  return table(
    ["NAMESPACE", "KEY", "STATUS", "STEPS", "HITS", "TOOK", "RECORDED", "EXPIRES"].slice(first),
    rows.map((row) => row.slice(first)),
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
      ...(step.reason ? [`ran because: ${step.reason}`] : []),
    ),
    JSON.stringify(step.result, null, 2),
  ].join("\n")

export function showText(recording: inspect.TrajectoryDetail, isFull: boolean): string {
  const { key, status, steps, hits, durationMs, recordedAt, expiresAt, damaged } = recording
  const firstMs = steps.reduce((least, step) => Math.min(least, step.startMs), Number.POSITIVE_INFINITY)
  const lastMs = steps.reduce((most, step) => Math.max(most, step.startMs + step.elapsedMs), 0)
  const rows = steps.map((step) => [
    step.position,
    `${step.depth > 0 ? `${"  ".repeat(step.depth - 1)}└ ` : ""}${call(step.tool, step.args, 32)}`,
    step.source,
    bar(step, firstMs, lastMs),
    duration(step.elapsedMs),
    step.status,
    brief(step.result, 40),
  ])
  return paragraphs(
    lines(
      `${key} is ${status}: ${counted(steps.length, "step")} in ${duration(durationMs)}, ${counted(hits, "hit")}.`,
      `Recorded ${relative(recordedAt)} (${recordedAt}), ${status === "expired" ? "expired" : "expires"} ${relative(expiresAt)}.`,
    ),
    steps.length > 0 && table(["#", "STEP", "SOURCE", "WHEN", "TOOK", "STATUS", "RESULT"], rows),
    damaged.length > 0 && `Damaged, and so run again: ${damaged.map((position) => `#${position}`).join(", ")}.`,
    isFull && steps.map(stepInFull).join("\n\n"),
  )
}

export const doubtText = (receipts: readonly inspect.Receipt[]): string =>
  table(
    ["RECEIPT", "NAMESPACE", "WRITE", "TRIED", "IDEMPOTENCY KEY", "TASK"],
    receipts.map((r) => [r.id, r.namespace, call(r.tool, r.args), relative(r.claimedAt), r.idempotencyKey, r.key]),
  )

export function whyText({ key, status, summary, steps, inDoubt, runs }: inspect.Why): string {
  const pending = steps.map(({ position, tool, args, reason, cause, outlook }) => [
    position,
    call(tool, args),
    "at" in cause && cause.at ? `${reason}, ${relative(cause.at)} (${cause.at})` : reason,
    outlook,
  ])
  const past = runs.map((run) => [
    relative(run.startedAt),
    run.outcome,
    run.liveSteps,
    run.replayedSteps,
    duration(run.durationMs),
    cut(run.why ?? "", 200),
  ])
  return paragraphs(
    lines(`${key} is ${status}.`, summary),
    steps.length > 0 && table(["#", "NOT REPLAYED", "BECAUSE", "IN THE NEXT RUN IT"], pending),
    inDoubt.length > 0 && doubtText(inDoubt),
    runs.length > 0 && table(["LAST RUNS", "OUTCOME", "LIVE", "REPLAYED", "TOOK", "WHY"], past),
  )
}

const signs = { same: " ", changed: "~", added: "+", removed: "-" }

export function diffText({ key, hasPrevious, counts, steps }: inspect.Diff, isFull: boolean): string {
  if (!hasPrevious) return lines(`${key} has been recorded only once, so there is nothing to compare.`)
  const width = isFull ? Number.POSITIVE_INFINITY : 60
  const changes = steps.flatMap(({ change, tool, before, after, differences, isNewVersion }) => {
    const side = after ?? before
    if (!side || (change === "same" && !isNewVersion)) return []
    return lines(
      `${signs[change]} ${side.position}. ${call(tool, side.args, width)}${isNewVersion ? ", in a new version" : ""}`,
      ...differences.map((place) => `    ${place.path}: ${brief(place.before, width)} → ${brief(place.after, width)}`),
      ...(before && after ? [] : [`    result: ${brief(side.result, width)}`]),
    )
  })
  const tally = Object.entries(counts).map(([change, n]) => `${count(n)} ${change}`)
  return paragraphs(lines(`${key} against the recording before: ${tally.join(", ")}.`), changes.join("\n"))
}
