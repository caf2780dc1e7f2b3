// Turns what an engine does into events for `subscribe`. An engine without listeners builds none.
import { performance } from "node:perf_hooks"
import {
  ambient,
  describe,
  type Engine,
  errorName,
  type Kind,
  type Observer,
  type Outcome,
  type Run,
  type RunSummary,
  type Source,
  type Step,
} from "../engine/index.ts"
import { readable } from "../inspect/shown.ts"
import { InvalidInput } from "../values/errors.ts"

interface StepFields {
  /** Pairs a start with its end. Unique in this process. */
  readonly id: number
  /** The step that called it. */
  readonly parentId: number | null
  readonly namespace: string
  /** Null outside a task. */
  readonly taskKey: string | null
  readonly runId: string | null
  readonly tool: string
  readonly kind: Kind
  /** As JSON shows them, with secrets masked. */
  readonly args: unknown[]
}

interface Answered {
  /** As JSON shows it, with secrets masked, up to about 64 KB. Null if it failed or may not be stored. */
  readonly result: unknown
  /** How long its caller waited. */
  readonly durationMs: number
}

export type RepriseEvent =
  /** A call was answered without its tool. It has no start and no end. */
  | ({ readonly type: "hit"; readonly source: Exclude<Source, "live">; readonly savedMs: number } & StepFields &
      Answered)
  | ({ readonly type: "tool-start"; readonly reason: string } & StepFields)
  /** `error` holds an error's name and never its message, which may hold a secret. */
  | ({ readonly type: "tool-end"; readonly error: string | null } & StepFields & Answered)
  /** A call failed before its tool could start, as a write in doubt does. */
  | ({ readonly type: "blocked"; readonly error: string } & StepFields)
  | ({
      readonly type: "task-end"
      readonly namespace: string
      readonly taskKey: string
      readonly runId: string
    } & RunSummary)

export type Listener = (event: RepriseEvent) => unknown

const RESULT_BYTES = 64 * 1024
const ids = new WeakMap<object, number>()
let lastId = 0

function idOf(step: object): number {
  if (!ids.has(step)) ids.set(step, ++lastId)
  return ids.get(step) ?? 0
}

const inTask = (run: Run | undefined) => ({ taskKey: run?.key ?? null, runId: run?.id ?? null })

const fieldsOf = (step: Step): StepFields => ({
  id: idOf(step),
  parentId: step.parent ? idOf(step.parent) : null,
  namespace: step.call.namespace,
  ...inTask(step.run),
  tool: step.definition.name,
  kind: step.definition.kind,
  args: JSON.parse(step.shownArgs()) as unknown[],
})

const resultOf = ({ text, isPrivate }: Outcome) => readable(isPrivate ? undefined : text, RESULT_BYTES)

function observerFor(emit: (event: RepriseEvent) => void): Observer {
  const started = new WeakSet<Step>()
  const since = performance.now()
  return {
    onLive: (step) => {
      started.add(step)
      emit({ type: "tool-start", ...fieldsOf(step), reason: step.reason ? describe(step.reason) : "new" })
    },
    onStep: (step) => {
      const { outcome, source } = step
      // A nested task has events of its own. A call that began before the subscription is skipped, since its start was not sent.
      if (!outcome || step.definition.kind === "task" || (step.startedAt < since && !started.has(step))) return
      const answer = { ...fieldsOf(step), result: resultOf(outcome), durationMs: step.elapsedMs }
      const error = outcome.status === "ok" ? null : (outcome.barred ?? "it failed")
      if (source !== "live") emit({ type: "hit", ...answer, source, savedMs: outcome.ms })
      else if (started.has(step)) emit({ type: "tool-end", ...answer, error })
      else emit({ type: "blocked", ...fieldsOf(step), error: error ?? "it did not run" })
    },
    onReplay: (run, rows) => {
      for (const row of rows) {
        const { tool, kind, args, ms } = row
        const place = { id: ++lastId, parentId: null, namespace: run.namespace, ...inTask(run) }
        const call = { tool, kind, args: (readable(args, RESULT_BYTES) ?? []) as unknown[] }
        emit({ type: "hit", ...place, ...call, result: resultOf(row), durationMs: 0, source: "replay", savedMs: ms })
      }
    },
    onRun: ({ namespace, key, id }, summary) =>
      emit({ type: "task-end", namespace, taskKey: key, runId: id, ...summary }),
  }
}

/** Returns the function that ends the subscription. */
export function subscribe(engine: Engine, listener: Listener): () => void {
  if (typeof listener !== "function") throw new InvalidInput("subscribe()", "needs a function to call with each event.")
  const complain = (error: unknown) =>
    engine.warn("listener", `An event listener failed with ${errorName(error)}. It is still subscribed.`)
  // The listener runs off the step's stack and outside its scope, so it can neither break a step nor add one to the task.
  const observer = observerFor((event) =>
    ambient.run(undefined, () => void Promise.resolve(event).then(listener).catch(complain)),
  )
  engine.observers.add(observer)
  return () => void engine.observers.delete(observer)
}
