// `task.steps` for a client. Results are kept as text, so the program cannot edit them. They are decoded when they are read.
import type { Source, TraceStep } from "../engine/index.ts"
import { decode } from "../values/codec.ts"
import { DuplicateToolCall, TooManyRepeats } from "../values/errors.ts"
import { limits } from "../values/limits.ts"
import type { UnaskedReads } from "./unasked.ts"

/** What is known so far of how a call was answered. */
export interface Progress {
  source: Source
  reason?: string | undefined
  note?: string | undefined
  /** The encoded result. */
  text?: string | undefined
}

interface Traced extends Progress {
  readonly tool: string
  /** As JSON. */
  args: string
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
  /** By name, how many one-offs without inputs have been called. */
  readonly oneOffs = new Map<string, number>()
  /**
   * A digest of the results of inner tasks that `waitUntil` has kept open. A later one-off without inputs depends on them,
   * but the server gets them only when those tasks close. So the digest goes into such a one-off's default version.
   */
  unseenResults = ""
  readonly #steps: Traced[] = []
  #bytes = 0

  constructor(unasked: UnaskedReads | undefined) {
    this.unasked = unasked
  }

  /** Adds a step, and follows `run` to its end. Like a recording, the trace keeps nothing past the limits of a task. */
  async follow<A>(call: Pick<Traced, "tool" | "args" | "depth">, run: (progress: Progress) => Promise<A>): Promise<A> {
    const step: Traced = { tool: call.tool, args: call.args, depth: call.depth, source: "live", status: "unfinished" }
    if (this.#steps.length >= limits.steps) return run(step)
    this.#steps.push(step)
    try {
      const result = await run(step)
      step.status = "ok"
      if (step.text === undefined) step.unstored = result
      return result
    } catch (error) {
      step.status = "failed"
      // A step that ran may pass on such an error from a call inside it. A call that was refused has no reason to run.
      const isRefused =
        step.reason === undefined && (error instanceof DuplicateToolCall || error instanceof TooManyRepeats)
      if (isRefused) this.#steps.splice(this.#steps.lastIndexOf(step), 1)
      throw error
    } finally {
      this.#hold(step)
    }
  }

  #hold(step: Traced): void {
    const bytes = (step.text?.length ?? 0) + step.args.length
    if (this.#bytes + bytes <= limits.recordingBytes) this.#bytes += bytes
    else Object.assign(step, { text: undefined, args: "[]" })
  }

  steps(): TraceStep[] {
    return this.#steps.map(viewOf)
  }
}

function viewOf(step: Traced): TraceStep {
  if (step.view) return step.view
  const { tool, args, text, source, reason, note, status, depth } = step
  const view: TraceStep = {
    tool,
    args: JSON.parse(args) as unknown[],
    result: status === "ok" && text !== undefined ? decode(text) : step.unstored,
    source,
    ...(reason && { reason }),
    ...(note && { note }),
    ...(status !== "ok" && { status }),
    ...(depth > 0 && { depth }),
  }
  if (status !== "unfinished") step.view = view
  return view
}
