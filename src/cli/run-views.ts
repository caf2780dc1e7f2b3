// Runs and writes in doubt, for people.
import type * as inspect from "../inspect/index.ts"
import { labelOf } from "../values/labels.ts"
import { brief, call, cut, duration, exact } from "./format.ts"
import { lines, paragraphs } from "./output.ts"
import { type Cell, table } from "./table.ts"

const taskOf = ({ key, job, keyParts }: inspect.Receipt) => key && labelOf({ key, job: job ?? key, keyParts })

/** One block for each, since a person needs the arguments whole to look the write up in its service. */
export const doubtText = (receipts: readonly inspect.Receipt[]): string =>
  receipts
    .map((receipt) => {
      const facts = {
        namespace: receipt.namespace,
        task: taskOf(receipt),
        "business key": receipt.businessKey !== null && JSON.stringify(receipt.businessKey),
        "idempotency key": receipt.idempotencyKey,
        tried: exact(receipt.claimedAt),
        error: receipt.error,
      }
      return lines(
        `${receipt.id} --try ${receipt.try} ${call(receipt.tool, receipt.args, 2000)}`,
        ...Object.entries(facts).flatMap(([name, fact]) => (fact ? `  ${name}: ${fact}` : [])),
      )
    })
    .join("\n\n")

/** `first` gives the columns that tell the tasks apart, where there are several. */
export function runTable(runs: readonly inspect.Run[], first: Record<string, (run: inspect.Run) => Cell> = {}): string {
  const rows = runs.map((run) => [
    ...Object.values(first).map((cell) => cell(run)),
    exact(run.startedAt),
    run.outcome,
    run.liveSteps,
    run.replayedSteps,
    duration(run.durationMs),
    cut(run.why ?? "", 300),
  ])
  return table([...Object.keys(first), "STARTED", "OUTCOME", "LIVE", "REPLAYED", "TOOK", "WHY"], rows)
}

export function failureText(run: inspect.FailedRun, isFull = false): string {
  const { steps, failedStep, failedPosition, inDoubt, markedDone } = run
  const width = isFull ? Number.POSITIVE_INFINITY : 48
  const rows = steps.map((step) => [
    step.position,
    `${step.parent === null ? "" : "└ "}${call(step.tool, step.args, width)}`,
    step.source,
    duration(step.durationMs),
    step.status,
    step.error ?? brief(step.result, width),
  ])
  const where = failedStep === null ? "" : ` in step ${failedPosition} (${failedStep})`
  return paragraphs(
    lines(`${labelOf(run)} failed${where}. The run began at ${exact(run.startedAt)}.`, run.error ?? run.why ?? ""),
    steps.length > 0 && table(["#", "STEP", "SOURCE", "TOOK", "STATUS", "RESULT OR ERROR"], rows),
    inDoubt.length > 0 && `In doubt, until \`reprise resolve\` settles them:\n${doubtText(inDoubt)}`,
    ...markedDone.map(({ id, tool, result, try: n }) =>
      lines(
        `${tool} was marked as done, with ${result === null ? "no result" : `the result ${brief(result, width)}`}.`,
        `To change that: reprise resolve ${id} --try ${n} --correct --done --result JSON`,
      ),
    ),
  )
}
