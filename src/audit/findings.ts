// What becomes of comparisons: they are counted, and a wrong result is listed, warned of and outdated.
import { channel } from "node:diagnostics_channel"
import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import type { Call, Engine, Frame, Outcome, Step } from "../engine/index.ts"
import { type Finder, type NewMismatch, storeMismatches } from "../store/mismatches.ts"
import { BoundedMap } from "../values/bounded.ts"
import { SECOND } from "../values/limits.ts"
import { compare, innerToolsOf } from "./compare.ts"

/** `reprise audit` listens here. */
const announcements = channel("reprise:mismatch")

const MOST_UNSTORED = 1000
const RETRY_AFTER_MS = SECOND

const nameIn = ({ namespace }: Call, tool: string) => `${namespace}\n${tool}`

export class Findings {
  /** For each tool that has been wrong, the time up to which sessions must not trust what they remember of it. */
  readonly #doubtedUntil = new BoundedMap<string, number>(10_000)
  #hasAny = false
  readonly #unstored: Array<() => Effect.Effect<void>> = []
  #failedAt = 0

  doubts(call: Call, remembered: Outcome): boolean {
    if (!this.#hasAny) return false
    const tools = [call.definition.name, ...innerToolsOf(remembered)]
    return tools.some((tool) => remembered.at <= (this.#doubtedUntil.get(nameIn(call, tool)) ?? 0))
  }

  /** Answers with the mismatch, if it is one. That has yet to be stored. */
  weigh(frame: Frame, step: Step, stored: Outcome, live: Outcome, finder: Finder): Effect.Effect<NewMismatch[]> {
    const { engine } = frame
    return Effect.gen({ self: this }, function* () {
      const verdict = yield* compare(frame, stored, live)
      if (verdict === "unknown") return []
      for (const observer of engine.observers) observer.onCheck?.(step.call, verdict === "wrong")
      if (verdict === "right") return []

      this.#hasAny = true
      for (const tool of [step.tool, ...innerToolsOf(stored)])
        this.#doubtedUntil.set(nameIn(step.call, tool), Math.max(stored.at, live.at - 1))
      const { mismatchOf, warningOf } = yield* Effect.promise(() => import("./mismatch.ts"))
      const mismatch = mismatchOf(frame, step, stored, live, finder)
      engine.warn(`mismatch ${step.tool}`, warningOf(mismatch))
      announcements.publish(mismatch)
      return [mismatch]
    })
  }

  /** If the store does not take them, they are kept for `retry`. */
  outdate(engine: Engine, namespace: string, found: readonly NewMismatch[]): Effect.Effect<void> {
    if (found.length === 0) return Effect.void
    return Effect.match(storeMismatches(engine.store.database, namespace, found), {
      onSuccess: () => {},
      onFailure: ({ message }) => {
        const tool = found[0]?.tool
        engine.warn(
          `unstored mismatch ${tool}`,
          `A wrong result of "${tool}" is not outdated in the store yet: ${message}`,
        )
        this.#failedAt = performance.now()
        if (this.#unstored.length < MOST_UNSTORED) this.#unstored.push(() => this.outdate(engine, namespace, found))
      },
    })
  }

  get hasUnstored(): boolean {
    return this.#unstored.length > 0
  }

  get isRetryDue(): boolean {
    return this.hasUnstored && performance.now() - this.#failedAt > RETRY_AFTER_MS
  }

  readonly retry: Effect.Effect<void> = Effect.suspend(() =>
    Effect.forEach(this.#unstored.splice(0), (outdate) => outdate(), { discard: true }),
  )
}
