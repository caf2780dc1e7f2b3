// What plans add to a tool's counts. A read that was ahead is still a miss, since its tool ran, but it saved the wait.
import type { Outcome, Step } from "../engine/index.ts"
import { type Counts, noPlanCounts } from "../store/savings.ts"

export function countPlanned(counts: Counts, step: Step, { ms, spend = [0, 0, 0] }: Outcome): void {
  if (step.source !== "plan" && !step.ending?.isAhead) return
  const plans = (counts.plans ??= noPlanCounts())
  if (step.source === "plan") {
    // It is counted as a hit too, which adds these to the tool's own sums.
    plans.plannedTurns++
    plans.savedMs += ms
    plans.savedCost += spend[0]
    plans.savedInputTokens += spend[1]
    plans.savedOutputTokens += spend[2]
    return
  }
  const spared = Math.max(0, ms - step.elapsedMs)
  plans.readAhead++
  plans.savedMs += spared
  counts.saved_ms += spared
}

export function countWasted(counts: Counts, { outcome, definition, elapsedMs }: Step): void {
  const plans = (counts.plans ??= noPlanCounts())
  const [cost = definition.cost ?? 0, inputTokens = 0, outputTokens = 0] = outcome?.spend ?? []
  plans.wasted++
  plans.wastedMs += outcome?.ms ?? elapsedMs
  plans.wastedCost += cost
  plans.wastedInputTokens += inputTokens
  plans.wastedOutputTokens += outputTokens
}
