// The guesses of one run. A guess is a read that a plan starts before the task has asked for it. It may have to wait for a
// free place, or for its tool to be defined.
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import {
  type Flight,
  type Guess,
  guessOf,
  identifyAhead,
  mayGuess,
  mayUseLoader,
  resultOf,
  type Step,
  type TaskFrame,
  willReplay,
} from "../engine/index.ts"
import { bounds } from "../plans/history.ts"
import { Caller, type Tool, type Tools } from "./tools.ts"

export interface Wanted {
  readonly tool: string
  readonly args: readonly unknown[]
  /** The id of the rule that expects it. */
  readonly rule?: string
  /** For a step of the recording, the id of its call. Its stored arguments may have been masked, so they are checked against this. */
  readonly callId?: string
}

interface Started {
  readonly guess: Guess
  readonly rule: string | undefined
  takenBy?: Step
}

export class Guesses {
  readonly #frame: TaskFrame
  readonly #tools: Tools
  readonly #concurrency: number
  readonly #onResult: (wanted: Wanted, result: unknown) => void
  readonly #starter: Caller
  /** The context in which the task last called each tool. `#latestCaller` is that of its last call of any tool. */
  readonly #callers = new Map<string, Caller>()
  #latestCaller: Caller | undefined
  readonly #waiting: Wanted[] = []
  readonly #running = new Set<Fiber.Fiber<unknown>>()
  #busy = 0
  /** By the key of its call. */
  readonly #started = new Map<string, Started>()
  /** The keys of the calls that the task or a guess has made. */
  readonly #made = new Set<string>()
  #room: number = bounds.calls
  #isStopped = false
  #isStarting = false

  constructor(
    frame: TaskFrame,
    tools: Tools,
    starter: Caller,
    concurrency: number,
    onResult: (wanted: Wanted, result: unknown) => void,
  ) {
    this.#frame = frame
    this.#tools = tools
    this.#starter = starter
    this.#concurrency = concurrency
    this.#onResult = onResult
  }

  /** Starts these, and any that were waiting for their tool, as far as there is room. */
  add(wanted: readonly Wanted[]): void {
    const admitted = wanted.slice(0, this.#room)
    this.#room -= admitted.length
    this.#waiting.push(...admitted)
    if (this.#isStarting) return
    this.#isStarting = true
    while (!this.#isStopped && this.#busy < this.#concurrency) {
      const index = this.#waiting.findIndex(({ tool }) => this.#tools.find(tool))
      if (index < 0) break
      const [next] = this.#waiting.splice(index, 1) as [Wanted]
      this.#start(next, this.#tools.find(next.tool) as Tool)
    }
    this.#isStarting = false
  }

  #start(wanted: Wanted, tool: Tool): void {
    const caller = this.#callers.get(wanted.tool) ?? this.#starter
    this.#busy++
    const fiber = caller.fork(Effect.ignoreCause(this.#make(wanted, tool)), this.#latestCaller)
    this.#running.add(fiber)
    fiber.addObserver(() => {
      this.#running.delete(fiber)
      this.#busy--
      this.add([])
    })
  }

  #make(wanted: Wanted, { definition, instance }: Tool) {
    return Effect.flatMap(identifyAhead(this.#frame, definition, instance, wanted.args), (call) => {
      const isOther = wanted.callId !== undefined && (call.id !== wanted.callId || definition.isKeyed)
      if (isOther || !mayGuess(call) || this.#made.has(call.key)) return Effect.void
      this.#made.add(call.key)
      const stored = willReplay(this.#frame.task, call)
      if (stored)
        return Effect.sync(() =>
          Option.map(resultOf(stored, definition.output), (result) => this.#onResult(wanted, result)),
        )
      const guess = guessOf(this.#frame, call, instance)
      // A guess that failed inside the application's transaction could abort it.
      if (guess.step.transaction) return Effect.void
      this.#started.set(call.key, { guess, rule: wanted.rule })
      return Effect.map(guess.run, (exit) => Exit.isSuccess(exit) && this.#onResult(wanted, exit.value))
    })
  }

  asked({ call }: Step): void {
    this.#made.add(call.key)
  }

  take(step: Step): Effect.Effect<Flight | undefined> {
    return Effect.map(Caller.current, (caller) => {
      this.#callers.set(step.tool, (this.#latestCaller = caller))
      const started = this.#started.get(step.call.key)
      if (!started || started.takenBy) return undefined
      started.takenBy = step
      return started.guess
    })
  }

  /** The task asked for a call that had been guessed, and the guess was no use: it had failed, or was outdated. */
  wasUseless(step: Step): boolean {
    const started = this.#started.get(step.call.key)
    return started?.takenBy === step && started.guess.step.live !== undefined && !step.ending?.isAhead
  }

  /** Whether the guess for this step's call may have gone through a loader. */
  mayUseLoader({ call }: Step): boolean {
    const started = this.#started.get(call.key)
    return started !== undefined && mayUseLoader(started.guess.step)
  }

  /** The guesses whose tool ran. */
  get ran(): Array<{ readonly step: Step; readonly rule: string | undefined; readonly isUsed: boolean }> {
    return [...this.#started.values()]
      .filter(({ guess }) => guess.step.live)
      .map(({ guess, rule, takenBy }) => ({ step: guess.step, rule, isUsed: takenBy?.ending?.isAhead === true }))
  }

  stop(): void {
    this.#isStopped = true
    for (const fiber of this.#running) fiber.interruptUnsafe()
    for (const { step, isUsed } of this.ran)
      for (const observer of this.#frame.engine.observers) observer.onGuess?.(step, isUsed)
  }
}
