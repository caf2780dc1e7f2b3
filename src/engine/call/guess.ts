// A guess: a read that a plan starts before its task has asked for it. It goes the way of any read, through the per-call
// cache and equal calls in flight. It is no step of the task, and nothing inside it may write.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { type Definition, isCacheable } from "../rules/definition.ts"
import { type Call, mayReuse, mayShare, slotFor } from "../rules/identity.ts"
import { judge } from "../rules/judge.ts"
import type { Outcome, Recorded } from "../rules/outcome.ts"
import { NEW } from "../rules/reason.ts"
import type { Flight } from "../state/flights.ts"
import type { Frame } from "../state/frame.ts"
import { Session } from "../state/session.ts"
import { Step } from "../state/step.ts"
import type { Task } from "../state/task.ts"
import { runLive, type Work } from "./live.ts"
import { runRead } from "./read.ts"
import { callIn, outcomeOf, partitioningIn } from "./step.ts"

/** The call that these arguments would make here and now. The author's functions run in it, and may fail or throw. */
export const identifyAhead = (
  frame: Frame,
  definition: Definition,
  instance: unknown,
  args: readonly unknown[],
): Effect.Effect<Call, unknown> =>
  Effect.suspend(() => {
    const partition = partitioningIn(frame, definition)?.valueFor(instance)
    const known = Effect.isEffect(partition) ? (partition as Effect.Effect<unknown>) : Effect.succeed(partition)
    return Effect.flatMap(known, (value) => Effect.fromResult(callIn(frame, definition, args, value)))
  })

/** Only a read with a partition may be guessed, because any other may depend on who is calling. */
export function mayGuess(call: Call): boolean {
  const { definition, partitioning } = call
  const isPlain = isCacheable(definition.kind) && !definition.mayStream && definition.detached !== undefined
  return isPlain && partitioning !== undefined && mayReuse(call) && mayShare(call)
}

/** The row of the recording or of a failed attempt that will answer this call, so that it needs no guess. */
export function willReplay(task: Task, call: Call): Recorded | undefined {
  const slot = slotFor(call.id, 0)
  const { playback, attempt } = task
  const stored = playback?.recording.bySlot.get(slot)
  const isValid =
    playback &&
    stored &&
    !judge(
      { from: "recording", stored, recording: playback.recording },
      task.asker(),
      call.definition,
      playback.marksOn(stored),
    )
  return attempt.handed?.get(slot) ?? (isValid ? stored : undefined)
}

export interface Guess extends Flight {
  /** Makes the call, and answers with its result if it has one. */
  readonly run: Effect.Effect<Exit.Exit<unknown, unknown>>
}

export function guessOf({ engine, namespace, mode, session: around }: Frame, call: Call, instance: unknown): Guess {
  const { definition, args } = call
  const session = new Session(engine, { exclude: around?.exclude, isGuess: true }, around?.id ?? "")
  const frame = { engine, namespace, mode, session }
  const step = new Step(call, undefined, undefined, undefined, false)
  const landed = Deferred.makeUnsafe<Outcome | undefined, unknown>()
  // Nobody awaits a guess. So while it runs, the program may switch to its next user, in a variable that the tool reads too.
  const checkCaller = Effect.map(Effect.exit(identifyAhead(frame, definition, instance, args)), (now) => {
    if (!Exit.isSuccess(now) || now.value.partition !== call.partition)
      step.live?.basis.taint("failure", "its partition changed while it ran")
  })
  const body = (inside: Frame) => {
    const invoke = (args: readonly unknown[]) =>
      definition.detached?.run(inside as never, args, instance) ?? Effect.void
    const running = () => (engine.intercept ? engine.intercept(step, [...args], invoke) : invoke(args))
    return Effect.tap(Effect.flatMap(checkCaller, running), checkCaller)
  }
  const read = Effect.suspend(() =>
    runRead(frame, step, NEW, {
      body,
      reads: definition.reads(args),
      writes: definition.writes(args),
      request: undefined,
    }),
  )
  const run = Effect.onExit(read, (ended) =>
    Effect.sync(() => {
      const outcome = () => outcomeOf(frame, step, ended, step.live?.basis)
      step.finish(Exit.isSuccess(ended) ? ended.value.ending : { source: "live", outcome: outcome() })
      // A callback that outlives the guess finds its scope closed, and so cannot write either.
      session.close()
      Deferred.doneUnsafe(landed, Exit.succeed(step.live && step.outcome))
    }),
  )
  return { step, reads: [], session, landed, run: Effect.exit(Effect.flatMap(run, ({ exit }) => exit)) }
}

/** Runs a call's tool once more, under the limits of a guess. The reads inside it run too, and its own result is not stored. */
export function rerun<R>({ engine, namespace }: Frame, call: Call, work: Work<unknown, R>) {
  const session = new Session(engine, { isGuess: true }, "")
  const frame = { engine, namespace, mode: "refresh", session } as const
  const live = runLive(frame, new Step(call, undefined, undefined, undefined, false), NEW, work)
  return Effect.ensuring(
    Effect.map(live, ({ ending }) => ending.outcome),
    Effect.sync(() => session.close()),
  )
}
