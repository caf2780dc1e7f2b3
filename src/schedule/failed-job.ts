// Logs a job that fails outside any task. No run would record that failure, so it enters the run log under the job's name.
import { randomUUID } from "node:crypto"
import { performance } from "node:perf_hooks"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Engine, Observer } from "../engine/index.ts"
import { failureOf } from "../observe/failure.ts"
import { unfold } from "../values/error-texts.ts"
import { shownPartsOf, taskIdFor, taskKeyFor } from "../values/keys.ts"
import type { Slot } from "./slot.ts"

/** A failure that the job's own process has reported. That process has already logged it. */
export class ReportedFailure extends Error {}

/** Observes the engines that a job uses, to learn which errors their runs have logged. */
export class JobLog implements Observer {
  readonly #slot: Slot
  readonly #startedAt = performance.now()
  readonly #logged = new WeakSet<object>()
  /** The latest error is kept apart, because a thrown string cannot go into a WeakSet. */
  #last: { readonly error: unknown } | undefined

  constructor(slot: Slot) {
    this.#slot = slot
  }

  readonly onRun: NonNullable<Observer["onRun"]> = (_run, _summary, _steps, exit) => {
    if (Exit.isSuccess(exit)) return
    const error = Cause.squash(exit.cause)
    this.#last = { error }
    if (error instanceof Object) this.#logged.add(error)
  }

  /** It never rejects, because the job's own error matters more. */
  async failed({ root, store, errorTexts }: Engine, error: unknown): Promise<void> {
    const isLogged = (each: unknown) => this.#logged.has(each as object) || (this.#last && this.#last.error === each)
    if (root.mode === "offline" || error instanceof ReportedFailure || unfold(error).some(isLogged)) return
    const key = taskKeyFor(this.#slot.schedule, this.#slot.date)
    const durationMs = Math.round(performance.now() - this.#startedAt)
    const failure = failureOf(errorTexts.of(error), [])
    const run = {
      ...failure,
      why: `outside any task, the job ${failure.why}`,
      id: randomUUID(),
      task: taskIdFor(root.namespace, key),
      namespace: root.namespace,
      task_key: key,
      key_parts: shownPartsOf(key),
      outcome: "failed",
      live_steps: 0,
      replayed_steps: 0,
      duration_ms: durationMs,
      saved_ms: 0,
      started_at: Math.round(store.now() - durationMs),
    }
    await Effect.runPromiseExit(store.logRuns([run]))
  }
}
