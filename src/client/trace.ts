// `task.steps` for a client. Results are kept as text, so the program cannot edit them. They are decoded when they are read.
import type { Source, TraceStep } from "../engine/index.ts"
import { decode } from "../values/codec.ts"
import type { UnaskedReads } from "./unasked.ts"

/** What is known so far of how a call was answered. */
export interface Progress {
  source: Source
  reason?: string | undefined
  /** The encoded result. */
  text?: string | undefined
}

export interface Traced extends Progress {
  readonly tool: string
  /** As JSON. */
  readonly args: string
  readonly depth: number
  status: "ok" | "failed" | "unfinished"
  /** The result itself, if it has no `text`. */
  unstored?: unknown
  /** Kept once the step has ended, so that reading the trace after every step decodes each result once. */
  view?: TraceStep
}

export class Trace {
  /** Set if the server lets this task run reads without asking. */
  readonly unasked: UnaskedReads | undefined
  readonly steps: Traced[] = []
  /** By name, how many one-offs without inputs have been called. */
  readonly oneOffs = new Map<string, number>()
  /**
   * A digest of the results of inner tasks that `waitUntil` has kept open. A later one-off without inputs depends on them,
   * but the server gets them only when those tasks close. So the digest goes into such a one-off's default version.
   */
  unseenResults = ""

  constructor(unasked: UnaskedReads | undefined) {
    this.unasked = unasked
  }
}

export function viewOf(step: Traced): TraceStep {
  if (step.view) return step.view
  const { tool, args, text, source, reason, status, depth } = step
  const view: TraceStep = {
    tool,
    args: JSON.parse(args) as unknown[],
    result: status === "ok" && text !== undefined ? decode(text) : step.unstored,
    source,
    ...(reason && { reason }),
    ...(status !== "ok" && { status }),
    ...(depth > 0 && { depth }),
  }
  if (status !== "unfinished") step.view = view
  return view
}
