// A frame says where a call is made: the engine, the namespace, and the session, task and step around it.

import { AsyncLocalStorage } from "node:async_hooks"
import type * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { InvalidInput, PartitionRequired, ScopeClosed } from "../../values/errors.ts"
import type { Definition } from "../rules/definition.ts"
import type { Asker } from "../rules/judge.ts"
import type { Mode } from "../rules/options.ts"
import type { Engine } from "./engine.ts"
import { everyTool } from "./registry.ts"
import type { Session } from "./session.ts"
import type { Step } from "./step.ts"
import type { Task } from "./task.ts"
import { apartness } from "./transaction.ts"

export interface Frame {
  readonly engine: Engine
  readonly namespace: string
  readonly mode: Mode
  readonly session?: Session | undefined
  readonly task?: Task | undefined
  /** The task around a session of another mode. That session's calls are not its steps, but their writes are its writes. */
  readonly host?: Task | undefined
  /** The running step that this is inside of. */
  readonly step?: Step | undefined
  /** The idempotency key of the outermost `once` write that this is inside of. */
  readonly act?: string | undefined
  /** The call is refreshed because its result is expected to change, so another result is no mismatch. */
  readonly isPoll?: boolean
}

/** Runs the user's function inside the given frame. Each API supplies its own. */
export type Body<A, E, R> = (frame: Frame) => Effect.Effect<A, E, R>

const slot = Symbol.for("reprise/frame/2")
const shared = globalThis as { [slot]?: AsyncLocalStorage<Frame | undefined> }

/** Shared by all copies of this release in a process, so that a tool of one joins a scope of another. */
export const ambient: AsyncLocalStorage<Frame | undefined> = (shared[slot] ??= new AsyncLocalStorage())

export const isClosed = (frame: Frame): boolean =>
  frame.session?.isClosed === true || frame.task?.session.isClosed === true

/** The task that a write, or an inner task, belongs to. */
export const taskOf = (frame: Frame | undefined): Task | undefined => frame?.task ?? frame?.host

/** A callback may outlive the step that made it. It then belongs to whatever is still running around that step. */
export function running(frame: Frame | undefined): Frame | undefined {
  if (!frame?.step?.ending) return frame
  let step = frame.step.parent
  while (step?.ending) step = step.parent
  return step || frame.session ? { ...frame, step } : undefined
}

/** What `bind` attaches a callback to. That is the step of this scope that calls `bind`, or else the scope itself. */
export const innermostIn = (scope: Frame, here: Frame | undefined): Frame =>
  here?.step && here.session === scope.session ? here : scope

/** The steps whose tools are running around a frame, innermost first, also through the tasks between them. */
export function stepsAround(frame: Frame | undefined): Step[] {
  const steps: Step[] = []
  const climb = (from: Step | undefined) => {
    for (let step = from; step; step = step.parent) if (step.live && !step.ending) steps.push(step)
  }
  climb(frame?.step)
  for (let task = taskOf(frame); task; task = task.settings.parent) climb(task.settings.asStep)
  return steps
}

/** The frame that an operation joins, if any. One that names its namespace needs nothing of a scope that has ended. */
export function surrounding(
  frame: Frame | undefined,
  namespace: string | undefined,
  operation: string,
): Result.Result<Frame | undefined, ScopeClosed> {
  if (!frame || !isClosed(frame)) return Result.succeed(running(frame))
  return namespace === undefined ? Result.fail(new ScopeClosed(operation)) : Result.succeed(undefined)
}

export const namespaceIn = (engine: Engine, around: Frame | undefined, namespace: string | undefined): string =>
  namespace ?? (around?.engine === engine ? around : engine.root).namespace

export function askerIn({ engine, mode, session, task }: Frame): Asker {
  if (task) return task.asker(session)
  const exclude = session?.exclude ?? []
  return {
    now: engine.clock.now(),
    tools: engine.registry,
    mode,
    exclude,
    isInScope: session !== undefined,
    apartness: apartness(),
    task,
  }
}

/** A guess may only read. A refusal here makes its result unusable, so the task's own call runs the tool again. */
export function refusalInGuess(frame: Frame | undefined, operation: string): InvalidInput | undefined {
  if (!frame?.session?.isGuess) return undefined
  frame.step?.live?.basis.taint("write", `${operation} was refused inside it`)
  return new InvalidInput(operation, "cannot be called by a read that a plan or an audit has started.")
}

export const definedTwice = ({ name }: Definition): PartitionRequired =>
  new PartitionRequired(name, "is defined a second time")

/** Makes a new tool known, or throws. `engine` is the one that made it. An Effect tool has none until it is called. */
export function declare(definition: Definition, around: Frame | undefined, engine?: Engine): void {
  if (!definition.partitioning && around && !isClosed(around) && running(around))
    throw new PartitionRequired(definition.name, "is defined inside a task, a session or another tool")
  if (engine && !engine.registry.admit(definition)) throw definedTwice(definition)
  everyTool.note(definition)
  const isInScope = around?.session?.isClosed === false
  for (const registry of [engine?.registry, everyTool]) registry?.noteCopy(definition, isInScope)
  around?.task?.planning?.ahead?.defined(definition)
}
