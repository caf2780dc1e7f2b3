// An engine, those who observe it, and the place where a call is made.

import type * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import type { StoreError } from "../../store/database.ts"
import type { Store } from "../../store/store.ts"
import type { Branch } from "../../values/branch.ts"
import type { Warnings } from "../../values/warnings.ts"
import type { Mode } from "../options.ts"
import type { Registry } from "../registry.ts"
import type { Recordings } from "../tasks/recordings.ts"
import type { WriteLog } from "../writes/write-log.ts"
import type { Outcome, Recorded } from "./outcome.ts"
import type { RunSummary, Session, Task } from "./scope.ts"
import type { Call, Gate, Step } from "./step.ts"

export interface Engine extends Warnings {
  /** The frame of a call outside any scope. */
  readonly root: Frame
  /** A digest, or empty. */
  readonly version: string
  /** Equal for two engines on one store. */
  readonly location: () => unknown
  readonly store: Store
  readonly registry: Registry
  readonly recordings: Recordings
  readonly writeLog: WriteLog
  readonly flights: Map<string, Gate>
  readonly observers: Set<Observer>
  /** Commits that go on after their task's body has returned. */
  readonly closing: Set<Fiber.Fiber<unknown>>
}

/** Called on the hot path, and must not throw. */
export interface Observer {
  /** A step's tool is about to run. */
  readonly onLive?: (step: Step) => void
  /** A step has its answer or its error, from whatever source. */
  readonly onStep?: (step: Step) => void
  /** `task.replay()` has handed out these results, with no step for any of them. */
  readonly onReplay?: (task: Task, steps: readonly Recorded[]) => void
  /** `session.check` has answered with an earlier outcome, or `session.record` was told of a call. Neither is a step. */
  readonly onByHand?: (call: Call, earlier: Outcome | undefined) => void
  readonly onRun?: (task: Task, summary: RunSummary) => void
  /** Writes what is buffered. */
  readonly flush?: Effect.Effect<void, StoreError>
}

export interface Frame {
  readonly engine: Engine
  readonly namespace: string
  readonly mode: Mode
  readonly session?: Session | undefined
  readonly task?: Task | undefined
  /** The running step that this is inside of. */
  readonly step?: Step | undefined
  /** The outermost `once` write that this is inside of. */
  readonly act?: string | undefined
  /** Only directly in a task's body. */
  readonly branch?: Branch | undefined
}

/** Runs the user's function inside the given frame. Each API supplies its own. */
export type Body<A, E, R> = (frame: Frame) => Effect.Effect<A, E, R>
