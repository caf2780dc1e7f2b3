// The steps that led to a `once` write: what its claim stores, and what a retry is handed.
//
// A task stores the steps of the tasks inside it too. Their own recordings cannot stand in for that, since the write
// may be the very thing that outdates them.
import { line } from "../../store/wire.ts"
import { digest } from "../../values/keys.ts"
import { limits } from "../../values/limits.ts"
import { bySlot, type Recorded, type Task } from "../model.ts"
import { parseSteps, stepFields, toRecorded } from "../steps/rows.ts"

/** One task's steps, as a task around it (or itself) keeps them. */
interface Part {
  readonly task: Task
  /** Goes before its slots. Empty for the keeper's own steps. */
  readonly prefix: string
  /** How many of its finished steps are stored. */
  saved: number
}

interface Ledger {
  readonly parts: Map<Task, Part>
  /** Parts that may have steps which are not stored. */
  pending: Set<Part>
  /** How often each inner task has been entered. */
  readonly entered: Map<string, number>
  bytes: number
  /** What the failed attempt left for inner tasks, by prefix. */
  readonly handed: Map<string, Recorded[]>
  /** From receipt to tool, for the `once` writes of the failed attempt. */
  readonly written: Map<string, string>
}

const ledgers = new WeakMap<Task, Ledger>()

function ledgerOf(task: Task): Ledger {
  const known = ledgers.get(task)
  if (known) return known
  const own = { task, prefix: "", saved: 0 }
  const ledger = {
    parts: new Map([[task, own]]),
    pending: new Set([own]),
    entered: new Map(),
    bytes: 0,
    handed: new Map(),
    written: new Map(),
  }
  ledgers.set(task, ledger)
  return ledger
}

/** The tasks around this one that may store its results, innermost first. */
function keepersOf({ parent, engine, namespace }: Task): Task[] {
  const keepers: Task[] = []
  for (let outer = parent; outer?.engine === engine && outer.namespace === namespace; outer = outer.parent)
    keepers.push(outer)
  return keepers
}

/** Gives an inner task its place in the tasks around it: the same on a retry that enters it in the same way. */
export function enrol(task: Task): void {
  const keepers = keepersOf(task)
  const [parent] = keepers
  if (!parent) return
  const { entered } = ledgerOf(parent)
  const occurrence = entered.get(task.id) ?? 0
  if (!parent.isOverfull) entered.set(task.id, occurrence + 1)
  for (const keeper of keepers) {
    const { parts, pending } = ledgerOf(keeper)
    const around = parts.get(parent)
    if (!around || parts.size > limits.steps) continue
    const part = { task, prefix: digest(`${around.prefix}${task.id}#${occurrence}`), saved: 0 }
    parts.set(task, part)
    pending.add(part)
  }
}

/** A task holds on to no more of its ended inner tasks than a recording may hold. */
export function discharge(task: Task): void {
  for (const keeper of keepersOf(task)) {
    const ledger = ledgerOf(keeper)
    const part = ledger.parts.get(task)
    ledger.bytes += task.bytes
    if (!part || ledger.bytes <= limits.recordingBytes) continue
    ledger.parts.delete(task)
    ledger.pending.delete(part)
  }
}

/**
 * A retry is handed a step as it was, however stale, unless it holds a write that has to run again. One that failed is
 * kept only to show that it was called.
 */
const isSaved = ({ kind, status, text, taint, isPrivate }: Recorded): boolean =>
  kind !== "write" &&
  kind !== "task" &&
  (status === "failed" || (text !== undefined && taint !== "write" && !isPrivate))

/** The rows that the next claim must store for this task, and what to call once it has. */
export function unsavedSteps(keeper: Task): { readonly lines: string[]; readonly markSaved: () => void } {
  const { pending } = ledgerOf(keeper)
  const due = Array.from(pending, (part) => ({
    part,
    end: part.task.finished.length,
    isOver: part.task.session.closed,
  }))
  const lines = due.flatMap(({ part: { task, prefix, saved } }) => {
    const kept = (saved === 0 && task.isKept && task.recording?.bySlot.values()) || []
    const rows = [
      ...kept,
      ...task.finished
        .slice(saved)
        .map((step) => ({ ...toRecorded(step, 0, undefined), outer: step.frame.step?.slot })),
    ]
    return Array.from(bySlot(rows.filter(isSaved)).values(), (row) => {
      const slot = prefix ? `${prefix} ${row.slot}` : row.slot
      return line(keeper.id, slot, stepFields({ ...row, slot }))
    })
  })
  const markSaved = () => {
    for (const { part, end, isOver } of due) {
      part.saved = end
      if (isOver) pending.delete(part)
    }
  }
  return { lines, markSaved }
}

/** The store lets go of the steps that led to a write which did nothing, so the next claim must bring them again. */
export function markUnsaved(keeper: Task): void {
  const ledger = ledgerOf(keeper)
  ledger.pending = new Set(ledger.parts.values())
  for (const part of ledger.pending) part.saved = 0
}

/** What a task is handed: `stored` from its own failed attempt, overruled by those of the tasks around it. */
export function resumesFor(task: Task, stored: readonly string[][]): ReadonlyMap<string, Recorded> | undefined {
  if (stored.length === 0 && !task.parent) return undefined
  const { handed, written } = ledgerOf(task)
  handed.clear()
  for (const [meta, receipt, tool] of stored) if (!meta && receipt && tool) written.set(receipt, tool)
  for (const row of bySlot(parseSteps(stored)).values()) {
    const [slot = "", prefix = ""] = row.slot.split(" ").reverse()
    if (!handed.has(prefix)) handed.set(prefix, [])
    handed.get(prefix)?.push({ ...row, slot })
  }
  const rows = [task, ...keepersOf(task)].flatMap((keeper) => {
    const { handed, parts } = ledgerOf(keeper)
    const part = parts.get(task)
    return (part && handed.get(part.prefix)) ?? []
  })
  return stored.length > 0 || rows.length > 0 ? bySlot(rows) : undefined
}

export const failedWrites = (task: Task): ReadonlyMap<string, string> | undefined => ledgers.get(task)?.written
