// The attempts that a `once` write belongs to: that of its task, and those of the tasks around that.
import * as Effect from "effect/Effect"
import { type Frame, taskOf } from "../state/frame.ts"
import type { Task } from "../state/task.ts"

/** The tasks whose steps may have led to a write in this frame, outermost first. */
export function tasksAround(frame: Frame): Task[] {
  const tasks: Task[] = []
  for (let task = taskOf(frame); task; task = task.settings.parent)
    if (task.engine === frame.engine && !task.session.isClosed) tasks.unshift(task)
  return tasks
}

export const exclusively = <A, E>(tasks: readonly Task[], work: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  tasks.reduceRight((inner, { attempt }) => attempt.exclusively(inner), work)

/**
 * A name that is used for a second time shows that its first one-off was for one item of several. A retry may reach
 * another item first, so no attempt may keep that one.
 */
export function withdrawOneOff(frame: Frame, name: string): Effect.Effect<void> {
  const first = frame.task?.trace.oneOffNamed(name)
  if (!frame.task || !first || first.isRepeated) return Effect.void
  first.markRepeated()
  const places = frame.task.attempt.placesOf(first.slot)
  if (places.length === 0) return Effect.void
  const drop = frame.engine.store.dropResumes(
    places.map(({ task }) => task),
    places.map(({ slot }) => slot),
  )
  return exclusively(tasksAround(frame), Effect.ignore(drop))
}
