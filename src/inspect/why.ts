// What the next run of a task would do, and what its last runs did.
import * as Effect from "effect/Effect"
import { EMPTY_NOTE, type Engine, notesOn, RESUMED_NOTE } from "../engine/index.ts"
import type { Status } from "../store/inspection-types.ts"
import { taskIdFor } from "../values/keys.ts"
import { type Named, namesOf, type Receipt, receipts } from "./lists.ts"
import { type Loaded, load } from "./loaded.ts"
import { type Next, type Outlook, outlooksOf } from "./outlook.ts"
import { type InNamespace, type Inspection, isoOf, namespaceOf } from "./request.ts"
import { type Run, runs } from "./runs.ts"
import { readable } from "./shown.ts"

export type Cause =
  | { readonly type: "write"; readonly source: string; readonly spaces: string[]; readonly at: string | null }
  | { readonly type: "expiry"; readonly at: string }
  | { readonly type: "version" }
  /** Its result is never reused: it failed, cannot be stored, or is a write that runs every time. */
  | { readonly type: "live" }
  /** It is valid, and runs only if a step before it gives another result. */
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

export interface Why extends Named {
  readonly status: Status | "missing"
  /** Whether the same calls would all be replayed. Only the versions of tools that this process defines are known. */
  readonly wouldReplay: boolean
  /** A sentence or two. */
  readonly summary: string
  /** The top-level steps that may not be replayed, in call order. */
  readonly steps: PendingStep[]
  /** Warnings about steps that would be replayed though their data may have changed, each with what to do. */
  readonly notes: string[]
  /** Its writes that stop the next run until they are resolved. */
  readonly inDoubt: Receipt[]
  /** Its last ten runs. If another process has a new version of a tool, only they show that. */
  readonly runs: Run[]
}

function causeOf({ next, reason }: Outlook): Cause {
  if (next === "resume") return { type: "resumed" }
  if (!reason) return { type: "follows" }
  if (reason._tag === "Expired") return { type: "expiry", at: isoOf(reason.at) }
  if (reason._tag !== "Outdated") return { type: reason._tag === "NewVersion" ? "version" : "live" }
  return { type: "write", source: reason.source, spaces: [...reason.spaces], at: reason.at ? isoOf(reason.at) : null }
}

const pendingSteps = (engine: Engine, loaded: Loaded): Inspection<PendingStep[]> =>
  Effect.map(outlooksOf(engine, loaded), (outlooks) =>
    [...outlooks]
      .filter(([{ parent }]) => parent === undefined)
      .map(([{ position, tool, args }, outlook]) => ({
        position,
        tool,
        args: readable(args, 1024),
        reason: outlook.why,
        cause: causeOf(outlook),
        next: outlook.next,
        outlook: outlook.text,
      })),
  )

/** Each kind of note is given once, for the first step that it applies to. Only steps that would be replayed get one. */
function notesFor(loaded: Loaded | undefined, resumes: boolean, pending: readonly PendingStep[]): string[] {
  if (resumes) return [RESUMED_NOTE]
  if (loaded?.recording.steps.length === 0) return [EMPTY_NOTE]
  const noteOn = loaded && notesOn(loaded.recording)
  const notes = new Map<string, string>()
  const positions = new Set(pending.map(({ position }) => position))
  for (const row of loaded?.recording.topLevel ?? []) {
    const note = !positions.has(row.position) && noteOn?.(row)
    if (note && !notes.has(note)) notes.set(note, `Step ${row.position} (${row.tool}): ${note}`)
  }
  return [...notes.values()]
}

const RESUMES =
  "The next run resumes an attempt that failed: it is handed the steps that led to that attempt's writes, and a write that has a receipt does not run again."

/** The first thing that keeps the next run from being a hit, in words. */
function obstacle(
  loaded: Loaded | undefined,
  resumes: boolean,
  [first]: PendingStep[],
  [doubt]: Receipt[],
): string | undefined {
  if (doubt) return `A write of ${doubt.tool} is in doubt: resolve receipt ${doubt.id} before it is tried again.`
  if (resumes) return RESUMES
  if (!loaded) return "Nothing is recorded under this key, so the next run will not be a hit."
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
    const { attempt } = loaded ?? (yield* engine.store.open({ task, intent: "read" }))
    const steps = loaded ? yield* pendingSteps(engine, loaded) : []
    const last = yield* runs(engine, { namespace, key, limit: 10 })
    const inDoubt = (yield* receipts(engine, { namespace, key, state: "doubt" })).items
    const against = obstacle(loaded, attempt.length > 0, steps, inDoubt)
    const name = (yield* namesOf(engine, namespace, [key])).get(key)
    return {
      namespace,
      key,
      job: name?.job ?? key,
      keyParts: name?.keyParts ?? null,
      status: loaded?.summary.status ?? "missing",
      wouldReplay: against === undefined,
      summary: against ?? "The next run would replay every step, unless its code or its calls have changed.",
      steps,
      notes: notesFor(loaded, attempt.length > 0, steps),
      inDoubt,
      runs: last.items,
    }
  })
