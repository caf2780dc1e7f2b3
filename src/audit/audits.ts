// An engine's auditor. It chooses the calls whose stored result is compared with a live one: every hit in mode "audit",
// a share of the hits under the option `audit`, and every read of a refresh.
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import {
  type Answer,
  type Auditor,
  type Call,
  type Frame,
  isCacheable,
  isOutcome,
  judge,
  lookUp,
  mayReuse,
  mayShare,
  type Outcome,
  type Reason,
  type Recording,
  type Review,
  type Stages,
  type Step,
  stepsAround,
  type Task,
} from "../engine/index.ts"
import type { Op } from "../store/database.ts"
import type { Marks } from "../store/marks.ts"
import type { NewMismatch } from "../store/mismatches.ts"
import { SECOND } from "../values/limits.ts"
import { isComparable, isUntouched } from "./compare.ts"
import { Findings } from "./findings.ts"
import { pause } from "./pause.ts"
import { fromRecording, recordedIfRefused } from "./recorded.ts"
import { recheck } from "./signals.ts"

/** While this many checks run in the background, further hits go unchecked. */
const MOST_AT_ONCE = 32
const GIVE_UP_AFTER_MS = 60 * SECOND
/** How long a flush, and so the end of a process, waits for them. */
const FLUSH_WAIT_MS = 2 * SECOND

/** The stored result that answered a call, if it is meant to be that very call's current result. */
function hitOf(frame: Frame, step: Step, { ending: { source, outcome } }: Answer): Outcome | undefined {
  const isHit = source === "cache" || source === "dedup" || (source === "replay" && !frame.task?.match)
  return isHit && isComparable(frame, step, outcome, source === "cache") ? outcome : undefined
}

/** Undefined if there is nothing to compare: the tool failed, or the result is from before its task's own write. */
const liveResult = <R>(frame: Frame, hit: Outcome, rerun: () => Effect.Effect<Outcome, unknown, R>) =>
  Effect.flatMap(frame.task?.playback?.excused ? isUntouched(frame, hit) : Effect.succeed(true), (isCurrent) =>
    isCurrent ? Effect.map(Effect.option(rerun()), Option.getOrUndefined) : Effect.undefined,
  )

export class Audits implements Auditor<Frame, Task> {
  readonly #share: number
  readonly #findings = new Findings()
  readonly #background = new Set<Fiber.Fiber<unknown, unknown>>()
  /** The recordings that running refreshes will replace. */
  readonly #replaced = new Map<Task, { readonly recording: Recording; readonly marks: Marks }>()
  /** What running tasks have found. It is stored in one statement, after their commit. */
  readonly #found = new Map<Task, Array<Effect.Effect<NewMismatch[]>>>()

  constructor(share: number) {
    this.#share = share
  }

  review(frame: Frame, step: Step): Review | undefined {
    if (this.#findings.isRetryDue) this.#inBackground(Effect.runFork(this.#findings.retry))
    const { mode } = frame
    const { kind, audit = this.#share } = step.definition
    if (!isCacheable(kind)) return mode === "audit" ? fromRecording(frame, step) : undefined
    if (mode === "auto" && !(audit > 0 && Math.random() < audit)) return undefined
    const check = this.#checkOf(frame, step)
    return mode === "audit" ? recordedIfRefused(frame, step, check) : check
  }

  #checkOf(frame: Frame, step: Step): Review | undefined {
    const { mode } = frame
    const { mayStream, isRemote } = step.definition
    if (step.transaction || mayStream || !mayReuse(step.call)) return undefined
    if (mode === "refresh") return frame.isPoll ? undefined : this.#refreshing(frame, step)
    // A client runs its tools only when it is told that there is no hit.
    if (isRemote || mode === "offline") return undefined
    step.shownArgs()
    return mode === "audit" ? this.#auditing(frame, step) : this.#sampling(frame, step)
  }

  doubts(call: Call, remembered: Outcome): boolean {
    return this.#findings.doubts(call, remembered)
  }

  recheck(frame: Frame, call: Call, remembered: Outcome): Op<Reason | undefined> {
    return recheck(frame, call, remembered)
  }

  beforeRefresh(task: Task, recording: Recording | undefined, marks: Marks): void {
    if (recording) this.#replaced.set(task, { recording, marks })
  }

  afterTask(task: Task): Effect.Effect<void> {
    const found = this.#found.get(task)
    this.#found.delete(task)
    this.#replaced.delete(task)
    if (!found) return Effect.void
    return Effect.flatMap(Effect.all(found), (each) =>
      this.#findings.outdate(task.engine, task.run.namespace, each.flat()),
    )
  }

  /** Gives the checks in the background a moment to end, and drops the rest. */
  readonly flush: Effect.Effect<void> = Effect.suspend(() => {
    if (this.#findings.hasUnstored) this.#inBackground(Effect.runFork(this.#findings.retry))
    const checks = [...this.#background]
    if (checks.length === 0) return Effect.void
    const drop = Effect.sync(() => checks.forEach((check) => check.interruptUnsafe()))
    return Effect.andThen(Effect.race(Fiber.awaitAll(checks), pause(FLUSH_WAIT_MS)), drop)
  })

  #inBackground(fiber: Fiber.Fiber<unknown, unknown>): void {
    this.#background.add(fiber)
    fiber.addObserver(() => this.#background.delete(fiber))
  }

  /** False if there is no running task to leave it to. */
  #leaveToTask({ task }: Frame, found: Effect.Effect<NewMismatch[]>): boolean {
    if (!task || task.session.isClosed) return false
    if (!this.#found.has(task)) this.#found.set(task, [])
    this.#found.get(task)?.push(found)
    return true
  }

  /** A task goes on while a difference waits for a late invalidation. A call outside a task waits for the verdict. */
  #conclude(frame: Frame, weighing: Effect.Effect<NewMismatch[]>): Effect.Effect<void> {
    const found = Fiber.join(Effect.runFork(weighing))
    if (this.#leaveToTask(frame, found)) return Effect.void
    return Effect.flatMap(found, (mismatches) => this.#findings.outdate(frame.engine, frame.namespace, mismatches))
  }

  #auditing(frame: Frame, step: Step): Review {
    return ({ answering, rerun }) =>
      Effect.tap(answering, (answer) => {
        const hit = hitOf(frame, step, answer)
        if (!hit) return Effect.void
        return Effect.flatMap(liveResult(frame, hit, rerun), (live) =>
          live ? this.#conclude(frame, this.#findings.weigh(frame, step, hit, live, "audit")) : Effect.void,
        )
      })
  }

  /** The check starts in the caller's own async context and with its services, so the tool runs as that caller. */
  #sampling(frame: Frame, step: Step): Review {
    const check = <R>(hit: Outcome, rerun: () => Effect.Effect<Outcome, unknown, R>) =>
      Effect.gen({ self: this }, function* () {
        const tooLate = Effect.as(pause(GIVE_UP_AFTER_MS, false), undefined)
        const live = yield* Effect.race(liveResult(frame, hit, rerun), tooLate)
        const found = live ? yield* this.#findings.weigh(frame, step, hit, live, "sample") : []
        // A task that is still running may commit the wrong result again.
        if (found.length > 0) this.#leaveToTask(frame, Effect.succeed(found))
        yield* this.#findings.outdate(frame.engine, frame.namespace, found)
      })
    return <R>({ answering, rerun }: Stages<R>) =>
      Effect.tap(answering, (answer) =>
        Effect.contextWith((context: Context.Context<R>) => {
          const hit = hitOf(frame, step, answer)
          if (!hit || this.#background.size >= MOST_AT_ONCE) return Effect.void
          this.#inBackground(Effect.runForkWith(context)(check(hit, rerun)))
          return Effect.void
        }),
      )
  }

  /** What the call would have been answered with, had it not been a refresh. */
  #wouldReuse(frame: Frame, step: Step): Effect.Effect<Outcome | undefined> {
    const { engine, namespace, mode, task, session } = frame
    const { call } = step
    const { recording, marks } = (task && this.#replaced.get(task)) ?? {}
    const stored = recording?.bySlot.get(step.slot)
    const isValid =
      task &&
      recording &&
      stored &&
      !judge({ from: "recording", stored, recording }, task.asker(), call.definition, marks)
    if (isValid) return Effect.succeed(isComparable(frame, step, stored, false) ? stored : undefined)

    // A check has a session of its own, but the call that it checks may have had none.
    const isUnscoped = session?.isGuess === true && stepsAround(frame).at(-1)?.call.isInScope === false
    if (call.definition.kind !== "read" || !(isUnscoped || mayShare(call))) return Effect.undefined
    return Effect.match(lookUp(isUnscoped ? { engine, namespace, mode } : frame, call, call.key), {
      onSuccess: (entry) => (isOutcome(entry) && isComparable(frame, step, entry, true) ? entry : undefined),
      onFailure: () => undefined,
    })
  }

  /** The reads inside a checked one come this way too, so that a mismatch is traced to the one at fault. */
  #refreshing(frame: Frame, step: Step): Review {
    const ofCheck = frame.engine.root.mode === "audit" ? "audit" : "sample"
    const finder = frame.session?.isGuess ? ofCheck : "refresh"
    step.shownArgs()
    return ({ answering }) =>
      Effect.flatMap(this.#wouldReuse(frame, step), (stored) =>
        Effect.tap(answering, ({ ending: { source, outcome } }) =>
          stored && source === "live"
            ? this.#conclude(frame, this.#findings.weigh(frame, step, stored, outcome, finder))
            : Effect.void,
        ),
      )
  }
}
