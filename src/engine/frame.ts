// Where a call is made: the engine, the namespace, and the session, task and step around it.
import { AsyncLocalStorage } from "node:async_hooks"
import { PartitionRequired, ScopeClosed } from "../values/errors.ts"
import { checkName } from "../values/text.ts"
import type { Definition } from "./definition.ts"
import type { Engine, Frame, Step, Task } from "./model.ts"
import { everyTool } from "./registry.ts"

const slot = Symbol.for("reprise/frame/1")
const shared = globalThis as { [slot]?: AsyncLocalStorage<Frame | undefined> }

/** Shared by all copies of the package in a process, so that a tool of one joins a scope of another. */
export const ambient: AsyncLocalStorage<Frame | undefined> = (shared[slot] ??= new AsyncLocalStorage())

export const isClosed = (frame: Frame): boolean => frame.session?.closed === true || frame.task?.session.closed === true

/** The task that a write, or an inner task, belongs to. */
export const taskOf = (frame: Frame | undefined): Task | undefined => frame?.task ?? frame?.session?.host

/** The running step around a call, also through the tasks between them. */
export const stepAround = ({ step, task }: Frame): Step | undefined => step ?? task?.within

/** A callback may outlive the step that made it. It then belongs to whatever is still running around that step. */
export function running(frame: Frame | undefined): Frame | undefined {
  if (!frame?.step?.isFinished) return frame
  let step = frame.step.frame.step
  while (step?.isFinished) step = step.frame.step
  return step || frame.session ? { ...frame, step } : undefined
}

/** The frame that a call joins, if any. */
export function joinable(frame: Frame | undefined, operation: string): Frame | undefined {
  if (frame && isClosed(frame)) throw new ScopeClosed(operation)
  return running(frame)
}

/** The frame around a task, a session or an invalidation. One that names its namespace needs nothing of a dead scope. */
export function surrounding(
  frame: Frame | undefined,
  namespace: string | undefined,
  operation: string,
): Frame | undefined {
  return namespace !== undefined && frame && isClosed(frame) ? undefined : joinable(frame, operation)
}

export const namespaceIn = (engine: Engine, around: Frame | undefined, namespace: string | undefined): string =>
  namespace === undefined
    ? (around?.engine === engine ? around : engine.root).namespace
    : checkName(namespace, "namespace")

/** Makes a new tool known. `engine` is the one that made it; an Effect tool has none until it is called. */
export function declare(definition: Definition, around: Frame | undefined, engine?: Engine): void {
  if (!definition.isPartitioned && around && !isClosed(around) && running(around))
    throw new PartitionRequired(definition.name, "is defined inside a task, a session or another tool")
  engine?.registry.admit(definition)
  everyTool.note(definition)
}
