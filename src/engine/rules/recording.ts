// A task's recording, as it was loaded. It never changes, so several runs may replay one.

import { isBoolean, isNumber, isObject, isString } from "effect/Predicate"
import type { StoredTask } from "../../store/tasks.ts"
import { parseOrUndefined } from "../../values/parse.ts"
import { type Recorded, wasOvertaken, wasRecordedWithoutInputs } from "./outcome.ts"
import { decodeSteps } from "./rows.ts"

interface Head {
  readonly id: number
  readonly stepCount: number
  readonly recordedAt: number
  readonly expiresAt: number
  /** No step has to run live whatever its freshness. */
  readonly replayable: boolean
  /** The digests of the task's and the engine's version, with a comma between them. */
  readonly version: string
}

const isHead = (head: unknown): head is Head =>
  isObject(head) &&
  [head.id, head.stepCount, head.recordedAt, head.expiresAt].every(isNumber) &&
  isBoolean(head.replayable) &&
  isString(head.version)

export function bySlot(steps: Iterable<Recorded | undefined>): Map<string, Recorded> {
  const map = new Map<string, Recorded>()
  for (const step of steps) if (step) map.set(step.slot, step)
  return map
}

/** Flags the one-offs without inputs that share a name. Rows that schema 1 stored do not say so themselves. */
export function flagRepeatedNames<Row extends Recorded | undefined>(steps: readonly Row[]): readonly Row[] {
  const names = steps.filter((step) => step && wasRecordedWithoutInputs(step)).map((step) => step?.tool)
  if (names.length < 2) return steps
  const seen = new Set<string | undefined>()
  const repeated = new Set(names.filter((name) => seen.size === seen.add(name).size))
  return steps.map((step) =>
    step && wasRecordedWithoutInputs(step) && repeated.has(step.tool) ? { ...step, isRepeated: true } : step,
  )
}

export class Recording {
  /** As the store sent it. The store is told this, and sends the steps again only if it has another. */
  readonly head: string
  readonly id: number
  readonly recordedAt: number
  readonly expiresAt: number
  readonly ttl: number
  readonly version: string
  /** By position. A damaged row leaves a gap. */
  readonly steps: ReadonlyArray<Recorded | undefined>
  readonly topLevel: readonly Recorded[]
  readonly bySlot: ReadonlyMap<string, Recorded>
  /** No row is missing or damaged, and no step is barred. */
  readonly isWhole: boolean
  /** Some of its top-level steps ran at the same time. */
  readonly isParallel: boolean

  private constructor(text: string, head: Head, steps: Recording["steps"]) {
    this.head = text
    this.id = head.id
    this.recordedAt = head.recordedAt
    this.expiresAt = head.expiresAt
    this.ttl = head.expiresAt - head.recordedAt
    this.version = head.version
    this.steps = steps
    this.topLevel = steps.filter((step): step is Recorded => step !== undefined && step.parent === undefined)
    this.bySlot = bySlot(steps)
    this.isWhole = head.replayable && this.bySlot.size === head.stepCount
    this.isParallel = this.topLevel.some(wasOvertaken)
  }

  static decode({ head, steps }: StoredTask): Recording | undefined {
    const decoded: unknown = head && parseOrUndefined(head)
    return head && isHead(decoded) ? new Recording(head, decoded, flagRepeatedNames(decodeSteps(steps))) : undefined
  }
}
