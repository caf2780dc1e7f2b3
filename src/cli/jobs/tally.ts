// What a job's engines have done and are doing, and the one line that sums it up.
import { performance } from "node:perf_hooks"
import { setTimeout as sleep } from "node:timers/promises"
import type { Engine, Observer, Step } from "../../engine/index.ts"

const POLL_MS = 20

export class Tally {
  readonly engines = new Set<Engine>()
  readonly counts = { tasks: { hit: 0, partial: 0, miss: 0, failed: 0 }, liveSteps: 0, reusedSteps: 0, savedMs: 0 }
  private readonly running = new Set<Step>()
  private lastStepAt = 0

  private readonly observer: Observer = {
    onLive: (step) => void this.running.add(step),
    onStep: (step) => {
      this.lastStepAt = performance.now()
      if (this.running.delete(step)) this.counts.liveSteps++
      else if (step.source !== "live") this.counts.reusedSteps++
    },
    onReplay: (_, steps) => void (this.counts.reusedSteps += steps.length),
    onRun: (task, { outcome, savedMs }) => {
      this.counts.tasks[outcome]++
      if (!task.parent) this.counts.savedMs += savedMs
    },
  }

  watch(engine: Engine): void {
    this.engines.add(engine)
    engine.observers.add(this.observer)
  }

  /** Cutting a write short would leave it in doubt. */
  async writesEnded(mostMs: number): Promise<void> {
    const isWriting = () => [...this.running].some((step) => step.definition.kind === "write")
    for (const end = performance.now() + mostMs; isWriting() && performance.now() < end; ) await sleep(POLL_MS)
  }

  /** Resolves once no step has run for `ms`. It does not keep the process alive. */
  async quiet(ms: number): Promise<void> {
    do await sleep(ms, undefined, { ref: false })
    while (this.running.size > 0 || performance.now() - this.lastStepAt < ms)
  }

  describe(): string {
    const { tasks, liveSteps, reusedSteps, savedMs } = this.counts
    const outcomes = Object.entries(tasks).filter(([, count]) => count > 0)
    const ofTasks = outcomes.map(([outcome, count]) => `${count} ${outcome}`).join(", ") || "none"
    return `tasks: ${ofTasks}; steps: ${liveSteps} live, ${reusedSteps} reused; saved ${Math.round(savedMs)} ms`
  }
}
