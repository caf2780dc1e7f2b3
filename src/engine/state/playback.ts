// A recording while one run replays it: what the run knows of writes to its steps, and the order of its results.
import { performance } from "node:perf_hooks"
import { setImmediate } from "node:timers"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { Marks } from "../../store/marks.ts"
import { defaults } from "../../values/limits.ts"
import { probesFor } from "../../values/spaces.ts"
import { Agreement } from "../rules/agreement.ts"
import { outdated } from "../rules/judge.ts"
import type { Recorded } from "../rules/outcome.ts"
import { OUTAGE, type Reason } from "../rules/reason.ts"
import type { Recording } from "../rules/recording.ts"
import { actsOf } from "../rules/rows.ts"
import type { Engine } from "./engine.ts"
import { orElseInOutage } from "./outage.ts"

/** How many recorded steps one look covers. Checking all of them after every live step would take quadratic time. */
const WINDOW = 64

/** A *look* is one check of the store's marks. It is shared by the recorded steps that it covers. */
export interface Look {
  /** From before the look: the trace's `activity`, the write log's cursor, and this process's time. */
  readonly activity: number
  readonly cursor: number
  readonly at: number
  /** Null if the store did not answer. */
  marks: Marks | null
  pending?: Fiber.Fiber<void> | undefined
}

export const beginLook = ({ writeLog }: Engine, activity: number): Look => ({
  activity,
  cursor: writeLog.cursor,
  at: performance.now(),
  marks: undefined,
})

export class Playback {
  readonly recording: Recording
  /** Whether one of its own writes may have outdated it unrecognised. write/own-changes.ts asks the store, once. */
  mayHaveOutdatedItself: boolean | undefined
  readonly #engine: Engine
  readonly #namespace: string
  /** The playback around this one, if that holds this task as a step. */
  readonly #outer: Playback | undefined
  /** By position: the last look that covered each step. */
  readonly #looks: Array<Look | undefined> = []
  #agreement: Agreement | undefined
  #excused: string | undefined
  #writes: Map<string, Map<string, Recorded>> | undefined

  /** `opening` is the look that came with the recording. */
  constructor(engine: Engine, namespace: string, recording: Recording, opening: Look, outer: Playback | undefined) {
    this.recording = recording
    this.#engine = engine
    this.#namespace = namespace
    this.#outer = outer
    // The store looked at the top-level steps. Those have taken on the reads inside them, unless they are writes or barred.
    for (const step of recording.steps) {
      const around = step?.parent === undefined ? undefined : recording.steps[step.parent]
      const isTakenOn = around && this.#looks[around.position] && around.kind !== "write" && !around.barred
      this.#looks.push(step?.parent === undefined || isTakenOn ? opening : undefined)
    }
  }

  get agreement(): Agreement {
    return (this.#agreement ??= new Agreement(this.recording.topLevel))
  }

  /** The `once` writes that do not outdate it: its own, and those around it. Reading again could lead to a second write. */
  get excused(): string | undefined {
    return (this.#excused ??= actsOf(this.#ownAndOuterSteps()) ?? "") || undefined
  }

  /** By receipt, the steps of one tool's `once` writes. A step around one has its receipt too, but comes before it. */
  writesOf(tool: string): ReadonlyMap<string, Recorded> {
    const writes = (this.#writes ??= new Map())
    const { steps } = this.recording
    const held = (step: Recorded | undefined) =>
      step?.acts?.flatMap(([id, of]) => (of === tool ? [[id, step] as const] : []))
    if (!writes.has(tool)) writes.set(tool, new Map(steps.flatMap((step) => held(step) ?? [])))
    return writes.get(tool)
  }

  #ownAndOuterSteps(): Recording["steps"] {
    return this.#outer ? [...this.recording.steps, ...this.#outer.#ownAndOuterSteps()] : this.recording.steps
  }

  /** The writes that are known to have reached a step. What was outdated stays so. */
  marksOn({ position }: Recorded): Marks {
    return this.#looks[position]?.marks ?? undefined
  }

  /** The last look at a step, unless it is old or a write may have come after it. */
  #currentLook({ position, reads }: Recorded, activity: number): Look | undefined {
    const last = this.#looks[position]
    const stands =
      last?.activity === activity &&
      performance.now() - last.at < defaults.recheck &&
      !this.#engine.writeLog.touched(last.cursor, this.#namespace, reads)
    return stands ? last : undefined
  }

  /** Asks whether a write has reached a step since. It is undefined if the current look has found no write at all. */
  recheck(row: Recorded, activity: number): Effect.Effect<Reason | undefined> | undefined {
    if (row.reads.length === 0) return undefined
    const look = this.#currentLook(row, activity) ?? this.#lookFrom(row.position, activity)
    if (!look.pending && look.marks === undefined) return undefined
    const verdict = () => (look.marks === null ? OUTAGE : outdated(row.reads, look.marks))
    return look.pending ? Effect.map(Fiber.join(look.pending), verdict) : Effect.succeed(verdict())
  }

  #lookFrom(position: number, activity: number): Look {
    const look = beginLook(this.#engine, activity)
    const window = this.recording.steps.slice(position, position + WINDOW).filter((step) => step !== undefined)
    for (const step of window) this.#looks[step.position] = look
    const check = this.#engine.store.check(
      this.#namespace,
      probesFor(window.flatMap(({ reads }) => reads)),
      this.excused,
    )
    look.pending = orElseInOutage(this.#engine, check, null).pipe(
      Effect.orElseSucceed(() => null),
      Effect.map((marks) => {
        look.marks = marks
        look.pending = undefined
      }),
      Effect.runFork,
    )
    return look
  }
}

/** Hands out results in the order in which they were recorded, so that a `Promise.race` has the same winner. */
export class Turns {
  /** Latest rank first. */
  readonly #waiting: Array<{ readonly rank: number; readonly resume: () => void }> = []

  /**
   * Waits until the program has nothing left to do but wait for steps of this rank and later. One waiter goes on in each
   * turn of the event loop, so a step that is never called again holds nobody up.
   */
  await(rank: number): Effect.Effect<void> {
    const waiting = this.#waiting
    return Effect.callback((resume) => {
      let low = 0
      for (let high = waiting.length; low < high; ) {
        const middle = (low + high) >>> 1
        if ((waiting[middle]?.rank ?? 0) > rank) low = middle + 1
        else high = middle
      }
      waiting.splice(low, 0, { rank, resume: () => resume(Effect.void) })
      setImmediate(() => waiting.pop()?.resume())
    })
  }
}
