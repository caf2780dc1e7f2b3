// `task.steps` for a client. A step is kept as text, which the program cannot edit, and is decoded only if it is read.
import type { Source, TraceStep } from "../engine/index.ts"
import { decode } from "../values/codec.ts"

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
  readonly steps: Traced[] = []
  /** By name, how many one-offs without inputs have been called. */
  readonly oneOffs = new Map<string, number>()
  /**
   * A digest of what inner tasks have returned while `waitUntil` kept them open. The server learns of that too late for
   * the one-offs that follow, so it is part of their default version.
   */
  unseenResults = ""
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
