// An engine: the services and the memory that all of its calls share, and those who observe them.
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
import type { Op } from "../../store/database.ts"
import { type Store, StoreService } from "../../store/store.ts"
import { BoundedMap } from "../../values/bounded.ts"
import { ErrorTexts } from "../../values/error-texts.ts"
import type { Warnings } from "../../values/warnings.ts"
import type { Call } from "../rules/identity.ts"
import type { Mode } from "../rules/options.ts"
import type { Outcome, Recorded } from "../rules/outcome.ts"
import type { Partitioning } from "../rules/partition.ts"
import type { Auditor } from "./auditor.ts"
import { ClockService, type EngineClock } from "./clock.ts"
import { Flights } from "./flights.ts"
import { Recordings } from "./recordings.ts"
import { Registry } from "./registry.ts"
import type { Run, Step } from "./step.ts"
import { WriteLog } from "./write-log.ts"

export interface RunSummary {
  readonly outcome: "hit" | "partial" | "miss" | "failed"
  /** Whether the store holds this run's steps: it committed them, or replayed them whole. */
  readonly recorded: boolean
  readonly liveSteps: number
  readonly replayedSteps: number
  /** Why the first live step ran. */
  readonly why: string | undefined
  readonly durationMs: number
  readonly savedMs: number
}

/** Called on the hot path, and must not throw. */
export interface Observer {
  /** A step's tool is about to run. */
  readonly onLive?: (step: Step) => void
  /** A step has its answer or its error, from whatever source. */
  readonly onStep?: (step: Step) => void
  /** `task.replay()` has handed out these results, with no step for any of them. */
  readonly onReplay?: (run: Run, steps: readonly Recorded[]) => void
  /** `session.check` has answered with an earlier outcome, or `session.record` was told of a call. Neither is a step. */
  readonly onByHand?: (call: Call, earlier: Outcome | undefined) => void
  /** A task has ended, and this read of its plan had run. If it was used, the task's own step says so too. */
  readonly onGuess?: (step: Step, isUsed: boolean) => void
  /** A stored result of this call has been compared with a live one. */
  readonly onCheck?: (call: Call, isWrong: boolean) => void
  /** A task has closed. `exit` is that of its body. */
  readonly onRun?: (run: Run, summary: RunSummary, steps: readonly Step[], exit: Exit.Exit<unknown, unknown>) => void
  /** Stores a run that has just failed. Its caller waits for this, because the error may well end the process. */
  readonly afterFailure?: Effect.Effect<void>
  /** Stores what is buffered. */
  readonly flush?: Op<void>
  /** Stores the counts of calls alone, so that a report includes them. */
  readonly beforeReport?: Op<void>
}

/** Stands between a step and its tool. The recorder of a fixture swaps personal data here. */
export type Interceptor = <E, R>(
  step: Step,
  args: readonly unknown[],
  invoke: (args: readonly unknown[]) => Effect.Effect<unknown, E, R>,
) => Effect.Effect<unknown, E, R>

export interface Settings extends Warnings {
  /** For calls and scopes that name none. */
  readonly namespace: string
  readonly mode: Mode
  /** For reads that have no `partition` of their own. */
  readonly partitioning: Partitioning | undefined
  /** A digest, or empty. */
  readonly version: string
  /** In milliseconds. Undefined leaves the store's own retention as it is. */
  readonly retention: number | undefined
  /** Equal for two engines on one store. */
  readonly location: () => unknown
  /** Begins reading ahead in a task that has the option `plan`. A frame holds an engine, so its type is left open here. */
  readAhead(frame: object, concurrency: number): Effect.Effect<void>
}

export interface Engine extends Omit<Settings, "namespace" | "mode"> {
  /** The frame of a call outside any scope. */
  readonly root: { readonly engine: Engine; readonly namespace: string; readonly mode: Mode }
  readonly store: Store
  readonly clock: EngineClock
  readonly registry: Registry
  readonly recordings: Recordings
  readonly writeLog: WriteLog
  /** The shared calls that are under way. Each session keeps track of its other calls itself. */
  readonly flights: Flights
  /** How often each session that has an id has answered each read, which outlasts one `withSession`. */
  readonly timesAnswered: BoundedMap<string, number>
  /** By receipt, the `once` writes that have run and wait for a transaction to end. */
  readonly held: Map<string, Step>
  readonly errorTexts: ErrorTexts
  readonly observers: Set<Observer>
  /** Commits that go on after their task's body has returned. */
  readonly closing: Set<Fiber.Fiber<unknown>>
  intercept?: Interceptor
  auditor?: Auditor
}

/** What may be stored of how a call or a task's body failed. Undefined if it did not. */
export function errorOf({ errorTexts }: Engine, exit: Exit.Exit<unknown, unknown>, call?: Call): string | undefined {
  if (Exit.isSuccess(exit)) return undefined
  return Cause.hasInterruptsOnly(exit.cause)
    ? "Interrupted: It was aborted."
    : errorTexts.of(Cause.squash(exit.cause), call)
}

/** The same engine with other defaults and other tools, as a server makes one for each client. */
export function viewOf(
  engine: Omit<Engine, "root">,
  { namespace, mode, ...rest }: Pick<Settings, "namespace" | "mode"> & Partial<Engine>,
): Engine {
  const root = { engine: undefined as unknown as Engine, namespace, mode }
  root.engine = { ...engine, ...rest, root }
  return root.engine
}

export const makeEngine = Effect.fnUntraced(function* ({ namespace, mode, ...settings }: Settings) {
  const parts = {
    ...settings,
    store: yield* StoreService,
    clock: yield* ClockService,
    registry: new Registry(),
    recordings: new Recordings(),
    writeLog: new WriteLog(),
    flights: new Flights(),
    timesAnswered: new BoundedMap<string, number>(100_000),
    held: new Map<string, Step>(),
    errorTexts: new ErrorTexts(),
    observers: new Set<Observer>(),
    closing: new Set<Fiber.Fiber<unknown>>(),
  }
  return viewOf(parts, { namespace, mode })
})
