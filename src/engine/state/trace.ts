// The steps that a run has called so far.
import { limits } from "../../values/limits.ts"
import { type Call, hasNoInputs } from "../rules/identity.ts"
import { Level, type Run, Step } from "./step.ts"

export class Trace {
  readonly topLevel = new Level()
  readonly #run: Run
  readonly #steps: Step[] = []
  /** By name, the first one-off without inputs. */
  #oneOffs: Map<string, Step> | undefined
  readonly #failedTries: Step[] = []
  #liveSteps = 0
  #sqlWrites = 0
  #bytes = 0
  #isOverfull = false

  constructor(run: Run) {
    this.#run = run
  }

  /** In call order, nested ones included. */
  get steps(): readonly Step[] {
    return this.#steps
  }

  /** How many steps have run and finished. */
  get liveSteps(): number {
    return this.#liveSteps
  }

  /** Whether it has sent a query that may have changed data through a tracked client. */
  get hasWrittenSql(): boolean {
    return this.#sqlWrites > 0
  }

  /** Grows whenever the run has done something that may have changed data. A replay then looks at the marks again. */
  get activity(): number {
    return this.#liveSteps + this.#sqlWrites
  }

  /** The run made more calls than a recording holds. */
  get isOverfull(): boolean {
    return this.#isOverfull
  }

  /** A step past the limit has no slot, so it matches nothing and is not kept. */
  begin(call: Call, parent: Step | undefined): Step {
    this.#isOverfull ||= this.#steps.length >= limits.steps
    const step = new Step(call, parent, this.#run, this.topLevel, !this.#isOverfull, this.#takeFailedTry(call, parent))
    if (this.#isOverfull) return step
    this.#steps.push(step)
    if (!hasNoInputs(call)) return step
    if (this.oneOffNamed(step.tool)) step.markRepeated()
    else (this.#oneOffs ??= new Map()).set(step.tool, step)
    return step
  }

  /**
   * Frameworks call a model again after an error such as a rate limit. That try takes the failed one's place, so that the
   * next run is handed its answer at once. Otherwise the model would be asked anew, and would reword the writes that follow.
   */
  awaitsRetry(step: Step): boolean {
    const { definition, outcome, isSeen } = step
    const hasThrown = definition.model !== undefined && !isSeen && outcome?.status === "failed" && !outcome.text
    if (hasThrown) this.#failedTries.push(step)
    return hasThrown
  }

  #takeFailedTry({ id }: Call, parent: Step | undefined): Step | undefined {
    const index = this.#failedTries.findIndex((step) => step.call.id === id && step.parent === parent)
    return index < 0 ? undefined : this.#failedTries.splice(index, 1)[0]
  }

  /** The first one-off without inputs that had this name. */
  oneOffNamed(name: string): Step | undefined {
    return this.#oneOffs?.get(name)
  }

  /** Whether a one-off without inputs has given its caller a result. */
  get hasOneOffWithoutInputs(): boolean {
    return [...(this.#oneOffs?.values() ?? [])].some(({ isSeen }) => isSeen)
  }

  countLive(): void {
    this.#liveSteps++
  }

  countSqlWrite(): void {
    this.#sqlWrites++
  }

  /** Makes room for a finished step in the recording, and answers with its size there. */
  hold(step: Step): number {
    const bytes = (step.outcome?.text?.length ?? 0) + step.shownArgs().length
    if (this.#bytes + bytes > limits.recordingBytes) {
      step.shed(`the recording is larger than ${limits.recordingBytes} bytes`)
      return 0
    }
    this.#bytes += bytes
    return bytes
  }
}
