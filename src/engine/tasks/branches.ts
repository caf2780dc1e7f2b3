// Following the branches of a task's body. Each API keeps a branch in its own way, and hands it in with the frame.
import { type Branch, extend } from "../../values/branch.ts"
import { marksBranch } from "../definition.ts"
import type { Frame } from "../model.ts"

/** Not a spread: with frames of a second shape, a replay takes a tenth longer. */
export const frameOn = (
  { engine, namespace, mode, session, task, step, act }: Frame,
  branch: Branch | undefined,
): Frame => ({ engine, namespace, mode, session, task, step, act, branch })

/** Runs an eager operation. If that has begun a step by which the caller's branch can be known, `keep` is told. */
export function onBranch<A>(
  frame: Frame | undefined,
  start: (frame: Frame | undefined) => A,
  keep: (branch: Branch, frame: Frame) => void,
): A {
  if (!frame?.task || frame.step) return start(frame)
  const { steps } = frame.task
  const count = steps.length
  const result = start(frame)
  const step = steps[count]
  if (step && step.args.length > 0 && marksBranch(step.definition))
    keep(extend(frame.branch, step.definition.name, step.id), frame)
  return result
}
