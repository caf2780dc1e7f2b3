// Smartflow's trajectories as tasks. Its client reports a tool only after running it, and gives the ttl only when it
// commits. So the steps are collected here, and the task is run at the commit. Each step gets the stamp from the start.
import * as Data from "effect/Data"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as S from "effect/Schema"
import {
  callOneOff,
  defineStep,
  type Engine,
  freshStamp,
  lookup,
  replayWhole,
  runningStep,
  runTask,
  type TaskFrame,
  type Trajectory,
  viewOf,
} from "../../engine/index.ts"
import { taskIdFor } from "../../values/keys.ts"
import { EVERYTHING } from "../../values/spaces.ts"
import { checkName } from "../../values/text.ts"
import type { Grant } from "../access.ts"
import { fromJson } from "../json.ts"
import { Refusal } from "../problem.ts"
import { Count } from "../protocol.ts"
import { type RequestContext, type Route, route } from "../route.ts"
import { type Draft, OpenRuns } from "./runs.ts"
import { namespaceOf, withHitRate } from "./shared.ts"

/** Keeps the SDK's recordings apart from those of programs whose tools have versions. */
const version = "smartflow"
/** The SDK gives a request 30 seconds. Another run of the key is not worth waiting for. */
const wait = "2 seconds"

const Step = S.Struct({
  tool_name: S.String,
  server_id: S.optional(S.String),
  params: S.optional(S.Unknown),
  result: S.optional(S.Unknown),
})
type Step = typeof Step.Type

const task_key = S.String

const engineOf = (context: RequestContext): Engine =>
  viewOf(context.engine, { namespace: namespaceOf(context), mode: "auto" })

/** The position is an input, so that equal calls each keep their own result. */
const recordStep = (frame: TaskFrame, stamp: number, { tool_name, result = null, ...call }: Step, position: number) =>
  callOneOff(
    frame,
    frame,
    { definition: defineStep(tool_name, "", { version }), inputs: { position, ...call } },
    (inside) =>
      Effect.as(
        Effect.fromResult(Result.flatMap(runningStep(inside), (step) => step.reads([EVERYTHING], stamp))),
        result,
      ),
  )

/** Another run of the key was stored first. The SDK replays by position, so the steps of two runs must not be mixed. */
class RecordedMeanwhile extends Data.TaggedError("RecordedMeanwhile") {}

/** A store that cannot be reached has no recording. */
const findRecording = (engine: Engine, key: string) =>
  Effect.catchTag(lookup(engine, undefined, key), "StoreUnavailable", () => Effect.undefined)

const isValid = (stored: Trajectory | undefined): stored is Trajectory =>
  stored?.status === "fresh" && !stored.steps.some(({ stale }) => stale)

/**
 * Stores the run, and answers whether that worked. Only a valid recording is replaced by a refresh. Any other is judged as
 * usual, so that the run and its steps show why it missed.
 */
const record = Effect.fnUntraced(
  function* (engine: Engine, key: string, { start, steps }: Draft<number, Step>, seconds: number | undefined) {
    const mode = isValid(yield* findRecording(engine, key)) ? "refresh" : "auto"
    const ttl = seconds === undefined ? undefined : `${seconds} seconds`
    const task = yield* runTask(engine, undefined, key, { version, wait, mode, ttl }, (frame) =>
      Effect.forEach(steps, (step, position) => recordStep(frame, start, step, position)).pipe(
        Effect.as(frame.task),
        Effect.filterOrFail(
          ({ trace }) => trace.steps.every(({ source }) => source === "live"),
          () => new RecordedMeanwhile(),
        ),
      ),
    )
    return (yield* Deferred.await(task.ended)).recorded
  },
  Effect.catchTag(["TaskBusy", "RecordedMeanwhile"], () => Effect.succeed(false)),
)

/** The recording is read first, because entering a task that misses would take its lease and log a run. */
const replay = Effect.fnUntraced(function* (engine: Engine, key: string) {
  const stored = yield* findRecording(engine, key)
  if (!isValid(stored)) return undefined
  const ttl = `${Number(stored.expiresAt) - Number(stored.recordedAt)} ms`
  return yield* runTask(engine, undefined, key, { version, wait, ttl }, ({ task }) =>
    Effect.map(Effect.fromResult(replayWhole(task)), (results) =>
      (task.recording?.topLevel ?? []).map(({ tool, args }, position) => {
        const [{ server_id = null, params = {} } = {}] = fromJson(args) as Step[]
        return { tool_name: tool, server_id, params, result: results[position] }
      }),
    ),
  ).pipe(Effect.catchTag(["NotRecorded", "TaskBusy"], () => Effect.undefined))
})

/** The routes of one server, which hold its open runs and its counts. */
export function trajectoryRoutes(): Route[] {
  const runs = new OpenRuns<number, Step>()
  const tokens = new Map<Grant, number>()
  const lookUps = new Map<string, { hits: number; misses: number }>()

  /** The id of a run. It includes the token, so that no token can add steps to another's run. */
  function runOf({ grant }: RequestContext, key: string): string {
    if (!tokens.has(grant)) tokens.set(grant, tokens.size)
    return taskIdFor(String(tokens.get(grant)), key)
  }

  function countsOf(context: RequestContext) {
    const namespace = namespaceOf(context)
    const counts = lookUps.get(namespace) ?? { hits: 0, misses: 0 }
    lookUps.set(namespace, counts)
    return counts
  }

  return [
    route("GET", "/api/mcp/trajectories/lookup", {
      name: "lookupTrajectory",
      summary: "Replay a whole task, if all of its recording is valid",
      input: S.Struct({ task_key }),
      output: S.Unknown,
      handle: ({ task_key }, context) => {
        if (context.grant.isReadOnly) throw new Refusal("Forbidden", "This token may only read, and so runs no task.")
        return Effect.map(replay(engineOf(context), task_key), (steps) => {
          countsOf(context)[steps ? "hits" : "misses"]++
          return { hit: steps !== undefined, task_key, trajectory: steps ? { task_key, steps } : null }
        })
      },
    }),
    route("POST", "/api/mcp/trajectories/start", {
      name: "startTrajectory",
      summary: "Begin collecting a run's steps",
      input: S.Struct({ task_key, task_label: S.optional(S.String) }),
      output: S.Unknown,
      handle: ({ task_key }, context) => {
        context.openWork.refuseIfClosing()
        const run = runOf(context, task_key)
        return Effect.map(freshStamp(engineOf(context).root), (stamp) => ({
          task_key,
          recording: runs.begin(run, stamp),
        }))
      },
    }),
    route("POST", "/api/mcp/trajectories/record", {
      name: "recordTrajectoryStep",
      summary: "Add a step that has run",
      input: S.Struct({ task_key, step: Step }),
      output: S.Unknown,
      handle: ({ task_key, step }, context) => {
        checkName(step.tool_name, "tool_name")
        return Effect.succeed({ task_key, recorded: runs.add(runOf(context, task_key), step, context.bytes) })
      },
    }),
    route("POST", "/api/mcp/trajectories/commit", {
      name: "commitTrajectory",
      summary: "Publish a run's steps",
      input: S.Struct({ task_key, ttl_seconds: S.optional(Count) }),
      output: S.Unknown,
      handle: ({ task_key, ttl_seconds }, context) => {
        const draft = runs.end(runOf(context, task_key))
        // The SDK reports no call of a synchronous tool. A hit without steps would make the program skip such work.
        const stored = draft?.steps.length
          ? record(engineOf(context), task_key, draft, ttl_seconds)
          : Effect.succeed(false)
        return Effect.map(stored, (committed) => ({ task_key, committed }))
      },
    }),
    route("POST", "/api/mcp/trajectories/discard", {
      name: "discardTrajectory",
      summary: "Drop a run's steps, which leaves the earlier recording as it was",
      input: S.Struct({ task_key }),
      output: S.Unknown,
      handle: ({ task_key }, context) => {
        runs.end(runOf(context, task_key))
        return Effect.succeed({ task_key, discarded: true })
      },
    }),
    route("GET", "/api/mcp/trajectories/stats", {
      name: "trajectoryStats",
      summary: "Count this server's look-ups",
      input: S.Struct({}),
      output: S.Unknown,
      handle: (_, context) => Effect.succeed(withHitRate(countsOf(context))),
    }),
  ]
}
