// What the next run would do with each recorded step. `why` and the inspector both take their wording from here.
import * as Effect from "effect/Effect"
import {
  bySlot,
  callIdOf,
  decodeSteps,
  describe,
  type Engine,
  type Reason,
  type Recorded,
  reasonAgainst,
  wasRecordedWithoutInputs,
  wouldResume,
} from "../engine/index.ts"
import type { ReceiptState } from "../store/inspection-types.ts"
import { taskIdFor } from "../values/keys.ts"
import type { Loaded } from "./loaded.ts"
import { withQueries } from "./queries.ts"
import type { Inspection } from "./request.ts"

/** A step that is not replayed does not always run. These are the things that may happen to it. */
const texts = {
  run: "runs",
  cache: "runs, unless the cache has a fresh result",
  enter: "is entered, and replays what it can",
  resume: "gets the failed attempt's result",
  receipt: "does not run again with these arguments: it has a receipt",
  doubt: "is held back until it is settled, unless it is idempotent",
} as const

/** `follow` is for a step that is valid itself, but may use the result of a step that is not replayed. */
export type Next = keyof typeof texts | "follow"

/** What the next run would do with a step that it may not replay. */
export interface Outlook {
  readonly next: Next
  /** `next` in words, which continue the sentence "In the next run it …". */
  readonly text: string
  /** Why the recording may not answer it. */
  readonly why: string
  /** Undefined if the recorded step itself is valid. */
  readonly reason: Reason | undefined
}

function reasonFor(engine: Engine, { recording, marks }: Loaded, row: Recorded): Reason | undefined {
  // An engine without a version, such as the command's, cannot tell which deploy would run the task.
  if (engine.version !== "" && recording.version.split(",")[1] !== engine.version)
    return { _tag: "NewVersion", of: "the engine" }
  return reasonAgainst(engine, recording, row, marks)
}

function mayHaveReceipt({ registry }: Engine, row: Recorded): boolean {
  const once = registry.find(row.tool)?.once
  return row.kind === "write" && row.taint !== "write" && once !== false && once !== "session"
}

function nextFor(row: Recorded, reason: Reason, receipt: ReceiptState | undefined): keyof typeof texts {
  if (receipt) return receipt === "done" ? "receipt" : "doubt"
  if (row.kind === "task") return "enter"
  return row.entry && reason._tag !== "AlwaysLive" ? "cache" : "run"
}

/** A message names at most this many of the steps that another one may depend on. */
const NAMED = 3

function listOf(steps: readonly Recorded[]): string {
  const names = steps.slice(0, NAMED).map(({ position, tool }) => `step ${position} (${tool})`)
  return new Intl.ListFormat("en", { type: "disjunction" }).format(
    steps.length > NAMED ? [...names, "another step before it"] : names,
  )
}

/** Reprise cannot see where a result goes. So any step with arguments may use what had finished before it was called. */
function following(row: Recorded, earlier: readonly Recorded[]): Outlook | undefined {
  const followsAll = wasRecordedWithoutInputs(row)
  if (earlier.length === 0 || (row.args === "[]" && !followsAll)) return undefined
  const changes = `if ${listOf(earlier)} changes`
  const text = followsAll
    ? `runs ${changes}`
    : row.kind !== "write"
      ? `runs ${changes} its arguments`
      : row.isKeyed
        ? `runs ${changes} its key`
        : `is refused ${changes} its arguments. With a \`key\`, it runs if that key changes`
  return { next: "follow", text, why: "it may use the result of a step that is not replayed", reason: undefined }
}

/** The steps directly inside the task, or inside one step. */
interface Level {
  /** The earlier steps that may change the step around this level. */
  readonly outer: readonly Recorded[]
  /** The steps of this level that may give another result. Only the first few to finish are kept. */
  changing: Recorded[]
}

/** The outlook of each step that may not be replayed. A step that is missing from the map is sure to be replayed. */
export const outlooksOf = (engine: Engine, loaded: Loaded): Inspection<Map<Recorded, Outlook>> =>
  withQueries(({ standingReceipts }) => {
    const { recording, summary } = loaded
    const rows = recording.steps.filter((row) => row !== undefined)
    const reasons = new Map(rows.map((row) => [row, reasonFor(engine, loaded, row)]))
    const calls = rows.filter((row) => reasons.get(row) && mayHaveReceipt(engine, row)).map(callIdOf)
    const task = taskIdFor(summary.namespace, loaded.key)
    const found = calls.length > 0 ? standingReceipts(engine.store.database, task, calls) : Effect.succeed([])

    return Effect.map(found, (standing) => {
      const receipts = new Map(standing.map(({ call, state }) => [call, state]))
      const attempt = bySlot(decodeSteps(loaded.attempt))
      function ownOutlook(row: Recorded): Outlook | undefined {
        const [inAttempt, reason] = [attempt.get(row.slot), reasons.get(row)]
        if (inAttempt && wouldResume(engine, inAttempt))
          return { next: "resume", text: texts.resume, why: "it led to a write of an attempt that failed", reason }
        const next = reason && nextFor(row, reason, receipts.get(callIdOf(row)))
        return next && { next, text: texts[next], why: describe(reason), reason }
      }

      const outlooks = new Map<Recorded, Outlook>()
      const levels = new Map<number | undefined, Level>([[undefined, { outer: [], changing: [] }]])
      for (const row of rows) {
        // A step inside one that is replayed is never called.
        const level = levels.get(row.parent)
        if (!level) continue
        const earlier = [...level.outer, ...level.changing.filter(({ rank }) => rank < row.before)].slice(0, NAMED + 1)
        const outlook = ownOutlook(row) ?? following(row, earlier)
        if (!outlook) continue
        outlooks.set(row, outlook)
        if (outlook.next === "receipt") continue
        if (outlook.next !== "resume") levels.set(row.position, { outer: earlier, changing: [] })
        if (outlook.next !== "follow" && row.rank >= 0)
          level.changing = [...level.changing, row].sort((a, b) => a.rank - b.rank).slice(0, NAMED + 1)
      }
      return outlooks
    })
  })
