// Reading ahead in one run: it follows the task's calls, starts what the plan expects next, and keeps the evidence.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import {
  callIdOf,
  type Definition,
  isReusable,
  mayGuess,
  mayUseLoader,
  type ReadAhead,
  type Recorded,
  reasonAgainst,
  resultOf,
  type Step,
  type Task,
  type TaskFrame,
} from "../engine/index.ts"
import { Foresight } from "../plans/foresight.ts"
import { bounds, History } from "../plans/history.ts"
import type { Partitions } from "../plans/kept.ts"
import { isTrusted, learnReads, type Read, type ReadPlan } from "../plans/reads.ts"
import { snapshot } from "../values/codec.ts"
import { MASK } from "../values/secrets.ts"
import { overlap } from "../values/spaces.ts"
import { Guesses, type Wanted } from "./guesses.ts"
import { JobRun } from "./job.ts"
import { Caller } from "./tools.ts"

/** Whether the task made this call, directly or inside a `task.step`. The calls that a tool makes are not planned. */
const isTasksOwn = ({ parent }: Step): boolean => !parent || (parent.definition.kind === "step" && isTasksOwn(parent))

const changes = (writes: readonly string[], { reads }: Pick<Recorded, "reads">) =>
  writes.some((written) => reads.some(([space]) => overlap(written, space)))

/** The reads of the recording that will have to run again, up to any write that would outdate them once more. */
function outdatedSteps({ engine, playback }: Task): Wanted[] {
  const writes = new Set<string>()
  return (playback?.recording.topLevel.slice(0, bounds.calls) ?? []).flatMap((row) => {
    for (const space of row.writes ?? []) writes.add(space)
    const isPlain = row.entry && !row.barred && row.args.length <= bounds.argumentLength && !row.args.includes(MASK)
    if (!playback || !isPlain || changes([...writes], row)) return []
    if (!reasonAgainst(engine, playback.recording, row, playback.marksOn(row))) return []
    const args = Option.getOrUndefined(resultOf({ ...row, text: row.args }, undefined))
    return Array.isArray(args) ? [{ tool: row.tool, args, callId: callIdOf(row) }] : []
  })
}

export class Reader implements ReadAhead {
  readonly #job: JobRun
  readonly #foresight: Foresight
  readonly #guesses: Guesses
  readonly #history: History
  readonly #reads: Read[] = []
  readonly #writes: Array<{ readonly at: number; readonly spaces: readonly string[] }> = []
  /** The steps that have yet to end, with their arguments as they were, and the place in the history at the time. */
  readonly #open = new Map<Step, { readonly args: () => unknown[]; readonly at: number }>()
  readonly #partitions = new Map<string, string>()

  constructor(frame: TaskFrame, { rules }: ReadPlan, starter: Caller, concurrency: number) {
    this.#job = JobRun.of(frame.task)
    this.#history = new History(this.#job.parameters)
    this.#foresight = new Foresight(rules, this.#job.parameters)
    this.#guesses = new Guesses(frame, this.#job.tools, starter, concurrency, ({ tool, args }, result) =>
      this.#guesses.add(this.#foresight.ended(tool, args, result)),
    )
  }

  begin(partitions: Partitions): void {
    for (const [tool, partition] of partitions) this.#partitions.set(tool, partition)
    this.#guesses.add([...this.#foresight.begin(partitions), ...outdatedSteps(this.#job.task)])
  }

  defined(definition: Definition): void {
    this.#job.tools.meet({ definition })
    // Not at once, since the tool may use something that is defined after it.
    queueMicrotask(() => this.#guesses.add([]))
  }

  asked(step: Step, instance?: unknown): void {
    const { definition, args, partition } = step.call
    this.#guesses.asked(step)
    if (!isTasksOwn(step) || this.#history.all.length > bounds.calls) return
    if (definition.kind !== "step") this.#job.tools.meet({ definition, instance })
    this.#open.set(step, { args: snapshot(args), at: this.#history.all.length })
    const isNewPartition = partition !== "" && this.#partitions.get(step.tool) !== partition
    if (isNewPartition) this.#partitions.set(step.tool, partition)
    this.#guesses.add([
      ...this.#foresight.asked(step.tool, args),
      ...(isNewPartition ? this.#foresight.begin(this.#partitions) : []),
    ])
  }

  ignore(step: Step): void {
    this.#open.delete(step)
  }

  ended(step: Step): void {
    const { tool, outcome, definition } = step
    const asked = this.#open.get(step)
    if (!this.#open.delete(step) || !asked || !outcome) return
    const args = asked.args()
    // What is kept out of the store is kept out of plans too.
    const isKnown = !outcome.isPrivate && (outcome.text?.length ?? 0) <= bounds.jsonLength
    const result = isKnown ? Option.getOrUndefined(resultOf(outcome, definition.output)) : undefined
    const { at } = this.#history.add(tool, args, result)
    if (outcome.writes || definition.kind === "write") this.#writes.push({ at, spaces: outcome.writes ?? [] })
    if (mayGuess(step.call) && isReusable(outcome) && !outcome.writes) {
      // A loader would keep what an outdated guess had read, and give that to the real call. So any write holds it back.
      const isHeldByAny = mayUseLoader(step) || this.#guesses.mayUseLoader(step)
      const write = this.#writes.findLast(
        ({ at, spaces }) => at < asked.at && (isHeldByAny || changes(spaces, outcome)),
      )
      const notBefore = write?.at ?? (this.#guesses.wasUseless(step) ? Number.POSITIVE_INFINITY : 0)
      this.#reads.push({ tool, args, shown: step.shownArgs(), at: asked.at, notBefore })
    }
    this.#guesses.add(this.#foresight.ended(tool, args, result))
  }

  take(step: Step) {
    return this.#guesses.take(step)
  }

  stop(): void {
    this.#guesses.stop()
  }

  get hasReads(): boolean {
    return this.#reads.length > 0 || this.#guesses.ran.length > 0
  }

  learn(plan: ReadPlan, partitions: Partitions): ReadPlan {
    const started = new Map<string, readonly [number, number]>()
    for (const { rule = "", isUsed } of this.#guesses.ran) {
      const [guessed, used] = started.get(rule) ?? [0, 0]
      started.set(rule, [guessed + 1, used + Number(isUsed)])
    }
    const reads = this.#reads.toSorted((a, b) => a.at - b.at)
    return learnReads(plan, { history: this.#history, reads, partitions, started })
  }
}

/** Loads the job's plan, and starts the reads that need nothing but the task's key. */
export const readAhead = Effect.fnUntraced(function* (frame: TaskFrame, concurrency: number) {
  const job = JobRun.of(frame.task)
  const plan = yield* job.plan
  if (!plan) return
  job.ahead = new Reader(frame, plan.reads, yield* Caller.current, concurrency)
  job.ahead.begin(yield* job.tools.partitionsFor(frame, plan.reads.rules.filter(isTrusted)))
})
