// Running a step's tool. The step is stamped before the tool starts, and a write is concluded however the tool ends.

import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { StoreError } from "../../store/database.ts"
import { isStream } from "../../values/stream.ts"
import { Basis, personalReason } from "../rules/basis.ts"
import type { Outcome } from "../rules/outcome.ts"
import type { Reason } from "../rules/reason.ts"
import { type Receipt, receiptOutcome } from "../rules/receipts.ts"
import { errorTypeOf, Streamed, verdictOn } from "../rules/results.ts"
import { Announcement } from "../state/announcement.ts"
import type { Body, Frame } from "../state/frame.ts"
import type { Ending, Step } from "../state/step.ts"
import { concludeWrite } from "../write/conclude.ts"
import { enlist, heldOutcome } from "../write/transactions.ts"
import { noteEnd, noteStart } from "./second-hand.ts"
import type { Answer } from "./step.ts"
import { readInTransaction } from "./tracked.ts"

/** What it takes to run a call's tool. */
export interface Work<E, R> {
  readonly body: Body<unknown, E, R>
  /** Its declared key spaces. */
  readonly reads: readonly string[]
  readonly writes: readonly string[]
}

/** A write that has been announced or claimed. */
interface Admitted {
  readonly announcement: Announcement
  readonly receipt: Receipt | undefined
}

/**
 * A step's announcement, which is made when it is first needed. The step keeps `get` until its task ends. A closure
 * inside `runLive` would keep the tool's result alive for as long, past every limit on a recording.
 */
function lazyAnnouncement(made: Announcement | undefined, ...parts: ConstructorParameters<typeof Announcement>) {
  const lazy = { made, get: (): Announcement => (lazy.made ??= new Announcement(...parts)) }
  return lazy
}

/** Tells the author why a result that was meant to be reused will not be. `problem` is why it cannot be stored. */
function warnAbout({ engine }: Frame, { definition }: Step, basis: Basis, problem: string | undefined): void {
  const { name, kind, once, ttl, output, whyProcessOnly } = definition
  if (kind === "write" ? once === false : ttl === 0) return
  if (whyProcessOnly)
    engine.warn(
      "source",
      `"${name}" is reused in this process alone, because ${whyProcessOnly}. Give it a \`version\`.`,
    )
  if (basis.personalTool)
    engine.warn(`personal ${name}`, `"${name}" is not reused: ${personalReason(basis.personalTool)}.`)
  if (!problem) return
  const advice = output
    ? "Its `output` schema must encode the whole result as plain data, which `Schema.toCodecJson(schema)` does."
    : "Return plain data, or give it an `output` schema."
  engine.warn(`unstored ${name}`, `"${name}" cannot be replayed: ${problem}. ${advice}`)
}

/** The tool's own failure is part of the answer. The effect fails only if the store cannot be told of a write. */
export const runLive = <E, R>(
  frame: Frame,
  step: Step,
  reason: Reason,
  work: Work<E, R>,
  admitted?: Admitted,
): Effect.Effect<Answer, StoreError, R> =>
  Effect.suspend(() => {
    const { engine, namespace, mode, session, task, host } = frame
    const receipt = admitted?.receipt
    const act = frame.act ?? (receipt?.isLasting ? receipt.act : undefined)
    const at = step.earlyStart?.at ?? engine.clock.now()
    const startedAt = performance.now()
    const stamp = step.earlyStart?.stamp ?? engine.store.stamp()
    const basis = new Basis(step.call)
    const announced = lazyAnnouncement(admitted?.announcement, engine, { namespace, source: step.tool, act })
    for (const space of work.reads) basis.read(space, stamp)
    const enlistment = admitted && enlist(frame, step, admitted.announcement, receipt)
    step.start({ reason, stamp, basis, announcement: announced.get, receipt, enlistment })
    if (step.transaction && step.definition.kind === "read") readInTransaction({ ...frame, step }, step.transaction)
    const isGuess = session?.isGuess && !step.parent
    for (const observer of isGuess ? [] : engine.observers) observer.onLive?.(step)

    function endingOf(exit: Exit.Exit<unknown, unknown>): Ending {
      const given = verdictOn(step.definition, step.slot, exit)
      const { problem } = given
      const value = Exit.isSuccess(exit) ? exit.value : undefined
      const isStreamed = value instanceof Streamed || isStream(value)
      // The caller of a failed stream has already seen some chunks. The digest of its error does not cover them, so it is dropped.
      const verdict = step.isSeen && given.status !== "ok" ? { ...given, print: undefined } : given
      warnAbout(frame, step, basis, isStreamed && !step.definition.stream ? undefined : problem)
      // The error of a query that failed says more than this would.
      if (basis.unfollowed && given.status === "ok" && step.definition.ttl === undefined)
        engine.warn(`untracked ${step.tool}`, `"${step.tool}" is not reused: ${basis.unfollowed}.`)
      const writes = announced.made?.write.spaces ?? []
      basis.wrote(writes)
      if (announced.made) basis.taint("write", "it is a write that runs every time")
      else if (step.hasUnfinishedInside) basis.taint("write", "a step inside it had not finished")
      const own = basis.outcome(verdict, at, step.plannedMs ?? step.clientMs ?? performance.now() - startedAt)
      const outcome: Outcome = receipt
        ? receiptOutcome(
            { ...verdict, at, ms: own.ms, spend: own.spend, isPrivate: own.isPrivate },
            step.tool,
            writes,
            receipt,
          )
        : own
      if (step.plannedMs !== undefined) return { source: "plan", outcome }
      return {
        source: "live",
        outcome: enlistment?.isHeld ? heldOutcome(outcome) : outcome,
        reason,
        errorType: errorTypeOf(exit),
        unstored: problem && !isStreamed ? value : undefined,
      }
    }

    const inside: Frame = { engine, namespace, mode, session, task, host, step, act }
    noteStart(step)
    let answer: Answer
    const ended = Effect.onExitPrimitive(
      Effect.suspend(() => work.body(inside)),
      (exit) => {
        noteEnd(frame, step, basis)
        answer = { exit, ending: endingOf(exit) }
        return announced.made && concludeWrite(frame, step, announced.made, answer.ending.outcome, exit)
      },
    )
    return Effect.matchCauseEffect(ended, {
      onSuccess: () => Effect.succeed(answer),
      onFailure: (cause) => (Exit.isFailure(answer.exit) ? Effect.succeed(answer) : Effect.failCause(cause as never)),
    })
  })
