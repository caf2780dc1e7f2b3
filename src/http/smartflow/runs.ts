// The runs that Smartflow's clients have started and not yet ended. Their requests name a task key and no run, so the
// steps of two runs of one key cannot be told apart. While two are open, neither is recorded.
import { HOUR } from "../../values/limits.ts"
import { httpLimits } from "../limits.ts"
import { Refusal } from "../problem.ts"

/** The SDK sends no heartbeat. A run that has been open for this long is taken for one whose client has died. */
const LONGEST_RUN_MS = HOUR

export interface Draft<Start, Step> {
  readonly start: Start
  readonly steps: Step[]
}

interface Open<Start, Step> {
  /** A timer for each open run of the key, oldest first. */
  readonly deadlines: Set<NodeJS.Timeout>
  /** The steps so far. Undefined once it is known that the run cannot be recorded. */
  draft: Draft<Start, Step> | undefined
  bytes: number
}

export class OpenRuns<Start, Step> {
  private readonly byKey = new Map<string, Open<Start, Step>>()
  private count = 0
  private bytes = 0

  /** Without a `start`, the run is only counted. Returns whether it is being recorded. */
  begin(key: string, start: Start | undefined): boolean {
    const earlier = this.byKey.get(key)
    if (earlier) this.dropDraft(earlier)
    if (this.count >= httpLimits.open)
      throw new Refusal("Overloaded", "The server holds as many open trajectories as it can. Try again shortly.")
    const draft = start === undefined ? undefined : { start, steps: [] }
    const open = earlier ?? { deadlines: new Set(), draft, bytes: 0 }
    const deadline = setTimeout(() => this.close(key, open, deadline), LONGEST_RUN_MS).unref()
    open.deadlines.add(deadline)
    this.byKey.set(key, open)
    this.count++
    return open.draft !== undefined
  }

  /** Returns whether the step was kept. Its tool has run, so a lack of room costs the recording and not the run. */
  add(key: string, step: Step, bytes: number): boolean {
    const open = this.byKey.get(key)
    // Its run began before this server did. It is counted, so that its later steps cannot join another run.
    if (!open) return this.begin(key, undefined)
    if (this.bytes + bytes > httpLimits.heldBytes) this.dropDraft(open)
    if (!open.draft) return false
    open.draft.steps.push(step)
    open.bytes += bytes
    this.bytes += bytes
    return true
  }

  /** Ends the newest run of the key, since a run whose client has died is the oldest. */
  end(key: string): Draft<Start, Step> | undefined {
    const open = this.byKey.get(key)
    const draft = open?.draft
    if (open) this.close(key, open, [...open.deadlines].at(-1) as NodeJS.Timeout)
    return draft
  }

  private close(key: string, open: Open<Start, Step>, deadline: NodeJS.Timeout): void {
    clearTimeout(deadline)
    open.deadlines.delete(deadline)
    this.count--
    this.dropDraft(open)
    if (open.deadlines.size === 0) this.byKey.delete(key)
  }

  private dropDraft(open: Open<Start, Step>): void {
    this.bytes -= open.bytes
    open.bytes = 0
    open.draft = undefined
  }
}
