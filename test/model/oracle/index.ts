// The rules, kept in memory and knowing nothing of stamps, marks or SQL. The oracle is told each thing that a program did
// or saw, and notes what the rules forbid. A call's `runs` are the task runs around it, outermost first.
import { Results } from "./results.ts"
import { Runs } from "./runs.ts"
import { Writes } from "./writes.ts"

export class Oracle {
  /** Puts events in order. */
  tick = 0
  /** How far the clock has been moved, in milliseconds. */
  time = 0
  violations = []
  results = new Results(this)
  writes = new Writes(this)
  runs = new Runs(this)

  require(condition, rule, call) {
    if (!condition) this.violations.push(`${rule}: ${call.label}`)
  }
}
