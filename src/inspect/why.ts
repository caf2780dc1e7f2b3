// What the next run of a task would do, and what its last runs did.
import * as Effect from "effect/Effect"
import { bySlot, type Engine, outdated, parseSteps, type Recorded, reasonAgainst, topLevel } from "../engine/index.ts"
import type { StoreError } from "../store/database.ts"
import type { Status } from "../store/inspection-types.ts"
import { taskIdFor } from "../values/keys.ts"
import { FOREVER } from "../values/limits.ts"
import { tagsOf } from "../values/spaces.ts"
import { type Receipt, receipts } from "./lists.ts"
import { type Next, nextFor, outlooks } from "./outlook.ts"
import { withQueries } from "./queries.ts"
import { type Loaded, load } from "./recording.ts"
import { type InNamespace, type Inspection, isoOf, namespaceOf } from "./request.ts"
import { type Run, runs } from "./runs.ts"
import { readable } from "./shown.ts"

export type Cause =
  | { readonly type: "write"; readonly source: string; readonly spaces: string[]; readonly at: string | null }
  | { readonly type: "expiry"; readonly at: string }
  | { readonly type: "version" }
  /** Its result is never reused: it failed, cannot be stored, or is a write that runs every time. */
  | { readonly type: "live" }
  /** A one-off without inputs, which runs only if a step before it gives another result. */
  | { readonly type: "follows" }
  /** An attempt that failed after a `once` write has left a result for it. */
  | { readonly type: "resumed" }

export interface PendingStep {
  readonly position: number
  readonly tool: string
  readonly args: unknown
  /** Why the recording does not answer it. */
  readonly reason: string
  readonly cause: Cause
  /** What happens instead, and the same in words. */
  readonly next: Next
  readonly outlook: string
}

export interface Why {
  readonly namespace: string
  readonly key: string
  readonly status: Status | "missing"
  /** Whether the same calls would all be replayed. Only the versions of tools that this process defines are known. */
  readonly wouldReplay: boolean
  /** A sentence or two. */
  readonly summary: string
  /** The top-level steps that would not be replayed, in call order. */
  readonly steps: PendingStep[]
  /** Its writes that stop the next run until they are resolved. */
  readonly inDoubt: Receipt[]
  /** The last ten. A change of version in another process shows here. */
  readonly runs: Run[]
}

type Times = Map<number, string | undefined>

const markAgainst = (row: Recorded, { marks }: Loaded) =>
  row.reads
    .flatMap(([space, stamp]) => tagsOf(space).map((tag) => ({ tag, stamp, mark: marks?.get(tag) })))
    .find(({ mark, stamp }) => mark && mark.seq > stamp)

const causeOf = (engine: Engine, loaded: Loaded, row: Recorded, reason: string, times: Times): Inspection<Cause> =>
  withQueries(
    Effect.fnUntraced(function* ({ markedAt }): Effect.fn.Return<Cause, StoreError> {
      const { recordedAt, expiresAt } = loaded.recording
      if (reason === "expired") {
        const ttl = engine.registry.find(row.tool)?.ttl ?? FOREVER
        const end = Math.min(expiresAt, row.until, row.oldest + expiresAt - recordedAt, row.at + ttl)
        return { type: "expiry", at: isoOf(end) }
      }
      const { tag, mark } = markAgainst(row, loaded) ?? {}
      if (!tag || !mark || reason !== outdated(row.reads, loaded.marks))
        return { type: reason.startsWith("new version") ? "version" : "live" }
      if (!times.has(mark.seq))
        times.set(mark.seq, yield* markedAt(engine.store.database, loaded.summary.namespace, tag, mark.seq))
      const at = times.get(mark.seq)
      return { type: "write", source: mark.source, spaces: [...mark.spaces], at: at ? isoOf(at) : null }
    }),
  )

function reasonFor(engine: Engine, { recording, marks }: Loaded, row: Recorded): string | undefined {
  // An engine without a version, such as the command's, cannot tell which deploy would run the task.
  if (engine.version !== "" && recording.version.split(",")[1] !== engine.version) return "new version of the engine"
  return reasonAgainst(engine, recording, row, marks)
}

const pendingSteps = Effect.fnUntraced(function* (engine: Engine, task: string, loaded: Loaded) {
  const steps: PendingStep[] = []
  const times: Times = new Map()
  const resumed = bySlot(parseSteps(loaded.resumes))
  const reasons = new Map(topLevel(loaded.recording).map((row) => [row, reasonFor(engine, loaded, row)]))
  const refused = [...reasons.keys()].filter((row) => reasons.get(row))
  const nextOf = yield* nextFor(engine, task, refused)
  for (const [row, reason] of reasons) {
    const { position, tool, kind, args, slot } = row
    const add = (reason: string, cause: Cause, next: Next) =>
      steps.push({ position, tool, args: readable(args, 1024), reason, cause, next, outlook: outlooks[next] })
    if (resumed.get(slot)?.status === "ok")
      add("it led to a write of an attempt that failed", { type: "resumed" }, "resume")
    else if (reason) add(reason, yield* causeOf(engine, loaded, row, reason, times), nextOf(row, reason))
    else if (steps.length > 0 && kind === "step" && args === "[]")
      add("it runs if a step before it gives another result", { type: "follows" }, "follow")
  }
  return steps
})

const RESUMES =
  "The next run resumes an attempt that failed: it is handed the steps that led to that attempt's writes, and a write that has a receipt does not run again."

function obstacle(
  loaded: Loaded | undefined,
  resumes: boolean,
  [first]: PendingStep[],
  [doubt]: Receipt[],
): string | undefined {
  if (doubt) return `A write of ${doubt.tool} is in doubt: resolve receipt ${doubt.id} before it is tried again.`
  if (resumes) return RESUMES
  if (!loaded) return "Nothing is recorded under this key, so the next run is no hit."
  if (first)
    return `Step ${first.position} (${first.tool}) would not be replayed: ${first.reason}. It ${first.outlook}.`
  if (loaded.summary.status === "expired") return "The recording has expired."
  return loaded.recording.isWhole
    ? undefined
    : "The recording is damaged or incomplete, so its missing steps would not be replayed."
}

/** Answers for a task without a recording too, since its failed runs may be the reason. */
export const why = (engine: Engine, key: string, options: InNamespace = {}): Inspection<Why> =>
  Effect.gen(function* () {
    const loaded = yield* load(engine, key, options)
    const namespace = namespaceOf(engine, options)
    const task = taskIdFor(namespace, key)
    const { resumes } = loaded ?? (yield* engine.store.open(task, "-", "read"))
    const steps = loaded ? yield* pendingSteps(engine, task, loaded) : []
    const last = yield* runs(engine, { namespace, key, limit: 10 })
    const inDoubt = (yield* receipts(engine, { namespace, key, state: "doubt" })).items
    const against = obstacle(loaded, resumes.length > 0, steps, inDoubt)
    return {
      namespace,
      key,
      status: loaded?.summary.status ?? "missing",
      wouldReplay: against === undefined,
      summary: against ?? "The next run would replay every step, unless its code or its calls have changed.",
      steps,
      inDoubt,
      runs: last.items,
    }
  })
