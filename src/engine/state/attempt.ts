// An attempt: the steps that led to a `once` write. The write's claim stores them. If the run then fails, its retry is
// handed them, and so computes the same arguments and finds the write's receipt.
//
// A task also keeps the steps of the tasks inside it. Their own recordings cannot stand in for that, since the write may
// be the very thing that outdates them.
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import type { StoredStep } from "../../store/tasks.ts"
import type { AttemptStep, DoneWrite } from "../../store/writes.ts"
import { digest } from "../../values/keys.ts"
import { limits } from "../../values/limits.ts"
import { Agreement } from "../rules/agreement.ts"
import type { Recorded } from "../rules/outcome.ts"
import { bySlot, flagRepeatedNames } from "../rules/recording.ts"
import { decodeSteps, encodeAttemptStep } from "../rules/rows.ts"
import { Step } from "./step.ts"

/** An attempt that keeps a task's steps, and the prefix of their slots there. In the task's own attempt the prefix is empty. */
interface Place {
  readonly attempt: Attempt
  readonly prefix: string
}

/** A finished step, and the prefix of its slot. It is a class for the reason that `Memory` gives. */
class Finished {
  readonly prefix: string
  readonly step: Step | Recorded

  constructor(prefix: string, step: Step | Recorded) {
    this.prefix = prefix
    this.step = step
  }
}

const slotIn = (prefix: string, slot: string): string => (prefix ? `${prefix} ${slot}` : slot)

export class Attempt {
  readonly taskId: string
  /** The failed run's writes, if they may have changed a read that cannot be resumed. write/own-changes.ts asks, once. */
  echoes: readonly DoneWrite[] | undefined
  /** Its own first, and then those around it. */
  readonly #places: readonly Place[]
  /** How often each inner task has been entered. */
  #entered: Map<string, number> | undefined

  /** What the failed attempt left, by prefix. */
  #stored: Map<string, Recorded[]> | undefined
  #handed: ReadonlyMap<string, Recorded> | undefined
  #agreements: Map<string | undefined, Agreement> | undefined

  /** This run's finished steps, and how many of them a claim has stored. */
  readonly #finished: Finished[] = []
  #saved = 0
  #innerBytes = 0
  #claims: Semaphore.Semaphore | undefined

  /** `outer` is the attempt of the task around it, if that has the same store and namespace. */
  constructor(taskId: string, outer: Attempt | undefined) {
    this.taskId = taskId
    this.#places = [{ attempt: this, prefix: "" }, ...(outer ? outer.#placesFor(taskId) : [])]
  }

  /** The places for an inner task's steps. A retry that enters that task in the same way gets the same places. */
  #placesFor(inner: string): Place[] {
    const entered = (this.#entered ??= new Map())
    const occurrence = entered.get(inner) ?? 0
    if (entered.size < limits.steps) entered.set(inner, occurrence + 1)
    return this.#places.map(({ attempt, prefix }) => ({ attempt, prefix: digest(`${prefix}${inner}#${occurrence}`) }))
  }

  /** By slot, the steps that this run is handed. Undefined if it resumes no attempt. */
  get handed(): ReadonlyMap<string, Recorded> | undefined {
    return this.#handed
  }

  /** Whether the store may hold steps of it, from this run or an earlier one. */
  get mayBeStored(): boolean {
    return this.#stored !== undefined || this.#claims !== undefined
  }

  /** Takes what the store holds for this task. What the tasks around it hold for it comes first. */
  load(rows: readonly StoredStep[]): void {
    if (rows.length === 0 && this.#places.length === 1 && !this.#stored) return
    const stored = (this.#stored = rows.length > 0 ? new Map<string, Recorded[]>() : undefined)
    for (const row of bySlot(decodeSteps(rows)).values()) {
      const [slot = "", prefix = ""] = row.slot.split(" ").reverse()
      if (!stored?.has(prefix)) stored?.set(prefix, [])
      stored?.get(prefix)?.push({ ...row, slot })
    }
    const handed = bySlot(this.#places.flatMap(({ attempt, prefix }) => attempt.#stored?.get(prefix) ?? []))
    this.#handed = stored || handed.size > 0 ? bySlot(flagRepeatedNames([...handed.values()])) : undefined
    this.#agreements = undefined
  }

  /** For the steps directly inside the one in this slot, or for the top-level steps. */
  agreementIn(outerSlot: string | undefined): Agreement {
    const agreements = (this.#agreements ??= new Map())
    const beside = () => [...(this.#handed?.values() ?? [])].filter(({ outer }) => outer === outerSlot)
    if (!agreements.has(outerSlot)) agreements.set(outerSlot, new Agreement(beside()))
    return agreements.get(outerSlot)
  }

  /** Notes a finished step of `bytes` for the next claim. An outer task keeps no more of them than a recording may hold. */
  keep(step: Step | Recorded, bytes: number): void {
    for (const { attempt, prefix } of this.#places) {
      if (prefix) attempt.#innerBytes += bytes + 1000
      if (!prefix || attempt.#innerBytes <= limits.recordingBytes) attempt.#finished.push(new Finished(prefix, step))
    }
  }

  /** Every place where the store may hold one of this task's steps. */
  placesOf(slot: string): Array<{ readonly task: string; readonly slot: string }> {
    return this.#places.flatMap(({ attempt, prefix }) =>
      attempt.mayBeStored ? { task: attempt.taskId, slot: slotIn(prefix, slot) } : [],
    )
  }

  /** The rows that the next claim must store, and what to call once it has. */
  unsaved(): { readonly rows: AttemptStep[]; readonly markSaved: () => void } {
    const end = this.#finished.length
    const rows = new Map<string, AttemptStep>()
    for (const { prefix, step } of this.#finished.slice(this.#saved)) {
      const row = step instanceof Step ? step.toRecorded(0, undefined, step.parent?.slot) : step
      const slot = slotIn(prefix, row.slot)
      rows.set(slot, { task: this.taskId, slot, ...encodeAttemptStep({ ...row, slot }) })
    }
    return { rows: [...rows.values()], markSaved: () => void (this.#saved = end) }
  }

  /** The store lets go of the steps that led to a write which did nothing, so the next claim must bring them again. */
  markUnsaved(): void {
    this.#saved = 0
  }

  /** One claim goes through at a time, so that the steps before a write are stored before it runs. */
  exclusively<A, E>(work: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return Semaphore.withPermit((this.#claims ??= Semaphore.makeUnsafe(1)), work)
  }

  /** Ends when the claims that have begun are through. */
  awaitClaims(): Effect.Effect<void> {
    return this.#claims ? this.exclusively(Effect.void) : Effect.void
  }
}
