// A job's plan as one run sees it. The run loads the plan at its start, and adds what it has learned at its end.
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import type { Planning, Task } from "../engine/index.ts"
import type { Partitions } from "../plans/kept.ts"
import { linesOf, type Plan, parsePlan, planText } from "../plans/plan.ts"
import { type Answered, learnTurns } from "../plans/turns.ts"
import { type Job, loadPlan, savePlan } from "../store/plans.ts"
import { jobOf, partsOf } from "../values/keys.ts"
import { jsonbSafe } from "../values/text.ts"
import type { Reader } from "./reader.ts"
import { Tools } from "./tools.ts"

/** If another run saved the plan first, this run learns again from that plan. After this many tries it gives up. */
const TRIES = 3

interface Loaded {
  readonly revision: string
  readonly plan: Plan
}

export class JobRun implements Planning {
  readonly task: Task
  readonly parameters: readonly unknown[]
  readonly tools: Tools
  /** The turns that the model made, by the conversation that led to each. */
  readonly answered = new Map<string, () => Answered | undefined>()
  /** The turns whose next prompt has yet to come, with the number of steps that the task had made by then. */
  readonly asking = new Map<string, { readonly position: number }>()
  readonly planned: string[] = []
  ahead: Reader | undefined
  readonly #job: Job
  /** Undefined if the store did not answer. The run then goes on without a plan. */
  readonly #loaded: Effect.Effect<Loaded | undefined>

  private constructor(task: Task) {
    const { key, namespace } = task.run
    this.task = task
    this.parameters = partsOf(key).slice(1)
    this.tools = new Tools(task)
    this.#job = { namespace, job: jobOf(key) }
    this.#loaded = Effect.runSync(Effect.cached(Effect.orElseSucceed(this.#load(), () => undefined)))
  }

  static of(task: Task): JobRun {
    return (task.planning ??= new JobRun(task)) as JobRun
  }

  get plan(): Effect.Effect<Plan | undefined> {
    return Effect.map(this.#loaded, (loaded) => loaded?.plan)
  }

  #load() {
    const stored = loadPlan(this.task.engine.store.database, this.#job)
    return Effect.map(stored, ({ revision, text }): Loaded => ({ revision, plan: parsePlan(text) }))
  }

  #after({ reads, turns }: Plan, partitions: Partitions, answered: readonly Answered[], isCommitted: boolean): Plan {
    return {
      reads: (isCommitted && this.ahead?.learn(reads, partitions)) || reads,
      turns: learnTurns(turns, { answered, planned: this.planned, partitions, hasFailed: !isCommitted }),
    }
  }

  learn(isCommitted: boolean): Effect.Effect<void> {
    const { engine } = this.task
    const hasEvidence = this.planned.length > 0 || (isCommitted && (this.ahead?.hasReads || this.answered.size > 0))
    if (!hasEvidence) return Effect.void
    const learning = Effect.gen({ self: this }, function* () {
      const answered = [...this.answered.values()].flatMap((evidence) => evidence() ?? [])
      let from = yield* this.#loaded
      for (let tries = 1; from; tries++) {
        const plan = this.#after(from.plan, this.tools.partitions(), answered, isCommitted)
        const lines = jsonbSafe(JSON.stringify(linesOf(plan)))
        const next = { learnedFrom: from.revision, revision: randomUUID(), text: planText(plan), lines }
        const isSaved = yield* savePlan(engine.store.database, this.#job, next)
        from = isSaved || tries === TRIES ? undefined : yield* this.#load()
      }
    })
    // The task has its result already, and that must not depend on a plan.
    return Effect.ignoreCause(learning)
  }
}
