// What the run log keeps of a run that failed: its error, the step that threw it, and the steps before that one.
import * as Option from "effect/Option"
import { revive, type Step } from "../engine/index.ts"
import { holdsError } from "../values/error-texts.ts"
import { readableJson } from "../values/readable.ts"

/** How many of a run's last steps are kept, and how many of those with their results. */
const MAX_STEPS = 5000
const MAX_RESULTS = 100
const SHOWN_BYTES = 4096
/** A longer result is not even parsed, since the run's caller is waiting for its error. */
const PARSED_LENGTH = 1_000_000
const WHY_LENGTH = 300

const excerptOf = (text: string): string =>
  text.length > PARSED_LENGTH
    ? JSON.stringify(`[${text.length} characters]`)
    : readableJson(Option.getOrNull(revive(text, undefined, true)), { redact: [], maxBytes: SHOWN_BYTES })

function rowsOf(steps: readonly Step[]): object[] {
  const first = Math.max(0, steps.length - MAX_STEPS)
  const positions = new Map<Step | undefined, number>()
  return steps.slice(first).map((step, index) => {
    const { outcome, ending, parent, tool, source } = step
    const position = first + index
    const args = step.shownArgs()
    const result = position >= steps.length - MAX_RESULTS && !outcome?.isPrivate && outcome?.text
    positions.set(step, position)
    return {
      position,
      parent: positions.get(parent),
      tool,
      kind: step.definition.kind,
      args: args.length > SHOWN_BYTES ? readableJson(JSON.parse(args), { maxBytes: SHOWN_BYTES }) : args,
      result: result ? excerptOf(result) : undefined,
      status: outcome?.status ?? "unfinished",
      error: ending?.error,
      source,
      duration_ms: Math.round(step.elapsedMs * 1000) / 1000,
    }
  })
}

export interface Failure {
  readonly why: string
  readonly error: string
  readonly failed_step: string | undefined
  readonly failed_position: number | undefined
  readonly steps: object[]
}

export function failureOf(error: string, called: readonly Step[]): Failure {
  const steps = called.filter(({ isRefused }) => !isRefused)
  // A step is called after the steps around it, so the last one that threw this error is the innermost.
  const position = steps.findLastIndex(({ ending }) => ending?.error !== undefined && holdsError(error, ending.error))
  const tool = steps[position]?.tool
  const [line = ""] = error.split("\n", 1)
  const gist = line.length > WHY_LENGTH ? `${line.slice(0, WHY_LENGTH).replace(/\p{Cs}$/u, "")}…` : line
  return {
    why: `${tool === undefined ? "" : `${tool}: `}failed with ${gist}`,
    error,
    failed_step: tool,
    failed_position: tool === undefined ? undefined : position,
    steps: rowsOf(steps),
  }
}
