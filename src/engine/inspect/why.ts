// What the next run of a task would do, and what its last runs did.
import * as Effect from "effect/Effect"
import type { StoreError } from "../../store/database.ts"
import type { Status } from "../../store/inspection.ts"
import { FOREVER } from "../../values/limits.ts"
import { tagsOf } from "../../values/spaces.ts"
import type { Engine, Recorded } from "../model.ts"
import { outdated } from "../steps/validity.ts"
import { reasonAgainst } from "../tasks/verdict.ts"
import { type Receipt, type Run, receipts, runs } from "./lists.ts"
import { type Loaded, load } from "./recording.ts"
import { type InNamespace, type Inspection, isoOf, namespaceOf, withQueries } from "./request.ts"
import { readable } from "./shown.ts"

export type Cause =
  | { readonly type: "write"; readonly source: string; readonly spaces: string[]; readonly at: string | null }
  | { readonly type: "expiry"; readonly at: string }
  | { readonly type: "version" }
  /** Its result is never reused: it failed, cannot be stored, or is a write that runs every time. */
  | { readonly type: "live" }
  /** A one-off without inputs, which runs only if a step before it gives another result. */
  | { readonly type: "follows" }

export interface PendingStep {
  readonly position: number
  readonly tool: string
  readonly args: unknown
  readonly reason: string
  readonly cause: Cause
}

export interface Why {
  readonly namespace: string
  readonly key: string
  readonly status: Status | "missing"
  /** Whether the same calls would run nothing. Only the versions of tools that this process defines are known. */
  readonly wouldReplay: boolean
  /** One sentence. */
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

const pendingSteps = Effect.fnUntraced(function* (engine: Engine, loaded: Loaded) {
  const steps: PendingStep[] = []
  const times: Times = new Map()
  // An engine without a version, such as the command's, cannot tell which deploy would run the task.
  const isOtherDeploy = engine.version !== "" && loaded.recording.version.split(",")[1] !== engine.version
  for (const row of loaded.recording.steps) {
    if (!row || row.parent !== undefined) continue
    const reason = isOtherDeploy
      ? "new version of the engine"
      : reasonAgainst(engine, loaded.recording, row, loaded.marks)
    const step = { position: row.position, tool: row.tool, args: readable(row.args, 1024) }
    if (reason) steps.push({ ...step, reason, cause: yield* causeOf(engine, loaded, row, reason, times) })
    else if (steps.length > 0 && row.kind === "step" && row.args === "[]")
      steps.push({ ...step, reason: "it runs if a step before it gives another result", cause: { type: "follows" } })
  }
  return steps
})

function obstacle(loaded: Loaded | undefined, [first]: PendingStep[], [doubt]: Receipt[]): string | undefined {
  if (doubt) return `A write of ${doubt.tool} is in doubt: resolve receipt ${doubt.id} before it is tried again.`
  if (!loaded) return "Nothing is recorded under this key, so the next run is no hit."
  if (loaded.resumes) return "The next run resumes an attempt that failed, with the steps that led to its writes."
  if (first) return `Step ${first.position} (${first.tool}) would run: ${first.reason}.`
  if (loaded.summary.status === "expired") return "The recording has expired."
  return loaded.recording.isWhole
    ? undefined
    : "The recording is damaged or incomplete, so its missing steps would run."
}

/** Answers for a task without a recording too, since its failed runs may be the reason. */
export const why = (engine: Engine, key: string, options: InNamespace = {}): Inspection<Why> =>
  Effect.gen(function* () {
    const loaded = yield* load(engine, key, options)
    const namespace = namespaceOf(engine, options)
    const steps = loaded ? yield* pendingSteps(engine, loaded) : []
    const last = yield* runs(engine, { namespace, key, limit: 10 })
    const inDoubt = (yield* receipts(engine, { namespace, key, state: "doubt" })).items
    const against = obstacle(loaded, steps, inDoubt)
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
