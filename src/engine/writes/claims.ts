// The tasks that a `once` write belongs to. Each lets one claim through at a time, so that the steps before a write are
// stored before it runs.
import type * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import { taskOf } from "../frame.ts"
import type { Step, Task } from "../model.ts"

/** The tasks whose steps may have led to this write, outermost first. */
export function tasksAround({ frame }: Step): Task[] {
  const tasks: Task[] = []
  for (let task = taskOf(frame); task; task = task.parent)
    if (task.engine === frame.engine && task.mode !== "off" && !task.session.closed) tasks.unshift(task)
  return tasks
}

export const exclusively = <A, E>(tasks: readonly Task[], work: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  tasks.reduceRight((inner, task) => Semaphore.withPermit((task.claims ??= Semaphore.makeUnsafe(1)), inner), work)
