// The endpoints that a client runs tasks, sessions and steps with.
import * as Effect from "effect/Effect"
import * as S from "effect/Schema"
import { taskKeyFor } from "../../values/keys.ts"
import * as Wire from "../protocol.ts"
import { type Route, route } from "../route.ts"
import { beginSession, beginTask, endScope } from "../scopes.ts"
import { addSpaces, beginStep, reportStep } from "../steps.ts"
import { inPlace, inTurnOf } from "../turns.ts"

const ending = (kind: "task" | "session", verb: "commit" | "discard", summary: string) =>
  route("POST", `/v1/${kind}s/:id/${verb}`, {
    name: `${verb}${kind === "task" ? "Task" : "Session"}`,
    summary,
    input: Wire.Ending,
    output: Wire.Ended,
    handle: (input, context) =>
      inTurnOf(context, context.id, kind, input, (open) => endScope(context.openWork, open, input, verb === "commit")),
  })

export const running: Route[] = [
  route("POST", "/v1/task-keys", {
    name: "taskKeyFor",
    summary: "Derive a task key that is the same in every language and release",
    input: S.Struct({ parts: S.Array(S.Unknown).check(S.isMaxLength(1000)) }),
    output: S.Struct({ key: S.String }),
    isHarmless: true,
    handle: ({ parts }) => Effect.succeed({ key: taskKeyFor(...parts) }),
  }),
  route("POST", "/v1/tasks", {
    name: "beginTask",
    summary: "Begin a task, after waiting for any other run of its key",
    input: Wire.BeginTask,
    output: Wire.Begun,
    handle: (input, context) => inPlace(context, input, (place) => beginTask(context.openWork, place, input)),
  }),
  ending("task", "commit", "End a task cleanly, which publishes its recording"),
  ending("task", "discard", "End a task as failed, which leaves the earlier recording as it was"),
  route("POST", "/v1/sessions", {
    name: "beginSession",
    summary: "Begin a session, in which a repeated call is answered from the first",
    input: Wire.BeginSession,
    output: Wire.Begun,
    handle: (input, context) => inPlace(context, input, (place) => beginSession(context.openWork, place, input)),
  }),
  ending("session", "commit", "End a session"),
  ending("session", "discard", "End a session as failed, which matters to a task or step around it"),
  route("POST", "/v1/steps", {
    name: "beginStep",
    summary: "Ask before a call. The answer is its result, or says to run it",
    input: Wire.BeginStep,
    output: Wire.StepAnswer,
    handle: (input, context) => inPlace(context, input, (place) => beginStep(context.openWork, place, input)),
  }),
  route("POST", "/v1/steps/:id/spaces", {
    name: "addSpaces",
    summary: "Add key spaces to a running step, before it changes them",
    input: Wire.AddSpaces,
    output: Wire.Added,
    handle: (input, context) =>
      inTurnOf(context, context.id, "step", input, (open) => Effect.as(addSpaces(open, input), {})),
  }),
  route("POST", "/v1/steps/:id/report", {
    name: "reportStep",
    summary: "Report how a live step ended",
    input: Wire.Report,
    output: Wire.Reported,
    handle: (input, context) =>
      inTurnOf(context, context.id, "step", input, (open) => reportStep(context.openWork, open, input)),
  }),
  route("POST", "/v1/heartbeats", {
    name: "heartbeat",
    summary: "Keep these open, with everything around and inside them",
    input: Wire.Heartbeat,
    output: Wire.Alive,
    handle: ({ ids }, { openWork, grant }) => {
      for (const id of ids) openWork.find(grant, id)?.group.touch()
      return Effect.succeed({ expired: ids.filter((id) => !openWork.find(grant, id)) })
    },
  }),
]
