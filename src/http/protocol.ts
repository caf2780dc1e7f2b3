// What a client sends and gets while it runs a task. /openapi.json and the types of `reprise/client` come from here.

import * as S from "effect/Schema"
import { httpLimits } from "./limits.ts"

export const field = <T extends S.Top>(schema: T, description: string) => schema.annotate({ description })
export const maybe = <T extends S.Top>(schema: T, description: string) => S.optional(field(schema, description))

export const Count = S.Int.check(S.isGreaterThanOrEqualTo(0))
export const Texts = S.Array(S.String)
export const namespace = maybe(S.String, "Default: the token's, else `default`.")
export const Outcome = S.Literals(["hit", "partial", "miss", "failed"])
const Duration = S.Union([S.String, S.Literal(0)])
const Version = S.Union([S.String, S.Finite])
const Mode = S.Literals(["auto", "refresh", "off", "offline"])

export const Problem = S.Struct({
  type: S.String,
  title: S.String,
  status: S.Int,
  error: field(
    S.String,
    "The tag for programs to test, such as `WriteInDoubt`. The error's own fields are added beside it.",
  ),
  detail: field(S.String, "What happened, and what to do next."),
}).annotate({ identifier: "Problem" })

export const Tool = S.Struct({
  name: S.String,
  kind: field(S.Literals(["pure", "read", "write", "step"]), "A `step` is a task's one-off, such as a model call."),
  version: maybe(Version, "Part of a stored result's identity. All but writes need this or `fingerprint`."),
  fingerprint: maybe(S.String, "Text that changes with the code, such as its digest. Offline mode ignores it."),
  ttl: maybe(Duration, "How long a result may be reused, such as `1 hour`."),
  once: maybe(S.Literals([false, "session", "task", "key"]), "Required on a write. `key` needs a `businessKey`."),
  idempotent: maybe(S.Boolean, "The service honours `idempotencyKey`, so a write in doubt may run again."),
  receiptTtl: S.optional(Duration),
  cost: maybe(S.Finite, "Money per live call."),
  redact: maybe(S.Array(S.Union([S.String, S.Int])), "More argument fields to mask."),
  store: maybe(S.Boolean, "False keeps the result out of the database."),
}).annotate({ identifier: "Tool" })

export const Tools = S.Array(Tool).check(S.isMaxLength(httpLimits.tools))

export const Spaces = S.Struct({
  reads: maybe(Texts, "More key spaces that the step read."),
  writes: maybe(Texts, "More key spaces that the step changes."),
})

const StepEnding = S.Struct({
  result: maybe(S.Unknown, "What the tool returned."),
  error: maybe(
    S.Struct({
      name: S.String,
      message: maybe(S.String, "It is stored with secrets masked."),
      shown: maybe(S.String, "What to store for people in place of the name and the message."),
    }),
    "What it threw. A `once` write is then in doubt.",
  ),
  failed: maybe(S.Boolean, "`result` is a failure that the tool returned, and is not to be reused."),
  unstorable: maybe(S.Boolean, "The tool succeeded, with a result that cannot be sent."),
  nothingHappened: maybe(S.Boolean, "The failure proves that the write had no effect, so it may run again."),
  usage: maybe(
    S.Struct({ inputTokens: S.optional(Count), outputTokens: S.optional(Count), cost: S.optional(S.Finite) }),
    "What the call spent, which each hit on its result then counts as saved.",
  ),
  invalidated: maybe(S.Boolean, "The tool has sent an invalidation, so the step must never be replayed."),
  durationMs: maybe(
    S.Finite.check(S.isBetween({ minimum: 0, maximum: 1e9 })),
    "How long the tool ran. Default: the time from the server's answer to this report.",
  ),
  ...Spaces.fields,
}).annotate({ identifier: "StepEnding" })

const call = {
  tool: Tool,
  args: maybe(S.Array(S.Unknown), "What identifies the call. Fields named like secrets are masked when stored."),
  key: maybe(S.Unknown, "Identifies the call in place of `args`."),
  reads: maybe(Texts, "Key spaces. Left out: everything for a read."),
}

const Stamp = S.Struct({
  stamp: field(Count, "Stands for the writes that the server has seen. Any later write outdates a read that has it."),
  at: field(S.Finite, "The server's time in milliseconds."),
  validForMs: field(S.Finite, "For how long after it sent this request the client may start reads with this stamp."),
}).annotate({ identifier: "Stamp" })

const UnaskedRead = S.Struct({
  ...call,
  stamp: field(Count, "From a `Stamp` that the client had received before the tool started."),
  at: field(
    S.Finite.check(S.isGreaterThanOrEqualTo(0)),
    "That stamp's `at`, plus the time from its arrival to the tool's start.",
  ),
})

const DeferredEntry = S.Struct({
  id: field(S.String, "The step's id. The client makes one for a `read`: its task's id, a dot and a number."),
  read: maybe(UnaskedRead, "The client has started this read without asking, as its task's `unasked` allows."),
  report: maybe(StepEnding, "This read or one-off has ended, and wrote nothing."),
}).annotate({ identifier: "DeferredEntry" })

const ordered = {
  sequence: maybe(
    Count,
    "For parallel calls. Number all requests inside one outermost task, session or step from 0, and they are applied in that order.",
  ),
  deferred: maybe(
    S.Array(DeferredEntry).check(S.isMaxLength(httpLimits.deferredEntries)),
    "What the client has done since its last request, in order. If an entry is refused, the task is given up.",
  ),
}

const taken = maybe(Count, "How many of the task's `recorded` results the client has used, by rank. Sent once.")

const opening = {
  ...ordered,
  taken,
  within: maybe(S.String, "The id of the task, session or running step that this is inside of."),
  tools: maybe(
    S.Union([Tools, field(S.String, "The same list as JSON text, which the server checks only the first time.")]),
    "All of the client's tools. Without it no task is `cached`, and a step that held other steps runs again.",
  ),
  namespace,
  mode: S.optional(Mode),
  timeout: maybe(S.String, "Outermost only: how long the client may be silent. Default: `10 seconds`."),
  engineVersion: maybe(Version, "Outermost only: part of every stored result's identity, such as a deploy id."),
  encoding: maybe(S.Literals(["json", "rich"]), "Outermost only. `rich` is the value format of `reprise/client`."),
}

const scope = {
  ...opening,
  onDuplicate: S.optional(S.Literals(["reuse", "throw"])),
  exclude: S.optional(Texts),
  maxRepeats: S.optional(Count),
  wait: maybe(Duration, `How long to wait for another run of the task or write. Default: \`${httpLimits.wait}\`.`),
}

export const BeginTask = S.Struct({
  key: S.String,
  keyParts: maybe(S.Array(S.Unknown), "What the key was made of, the job first. People find the task by these."),
  ttl: maybe(Duration, "How long the recording may be replayed. Default: `12 hours`."),
  version: S.optional(Version),
  replay: maybe(
    S.Literals(["whole", "steps"]),
    "If the task is cached, `whole` ends it at once and answers with `results`; `steps` answers with `recorded`, or with `unasked` if it is not cached.",
  ),
  ...scope,
})

export const BeginSession = S.Struct({
  sessionId: maybe(S.String, "Continues the session of this id, from any client."),
  ...scope,
})

const order = maybe(Count, "With `sequence`: hand answers to the program in this order.")

const note = maybe(S.String, "What a person may not expect of this reuse, and what to do about it.")

export const Summary = S.Struct({
  outcome: Outcome,
  recorded: field(S.Boolean, "Whether the store holds this run's steps."),
  liveSteps: Count,
  replayedSteps: Count,
  why: S.optional(S.String),
  durationMs: S.Finite,
  savedMs: S.Finite,
}).annotate({ identifier: "Summary" })

export const RecordedCall = S.Struct({
  call: field(S.String, "A digest of namespace, tool, partition and arguments."),
  tool: S.String,
  version: S.String,
  rank: field(Count, "Its place in the order in which the steps finished."),
  args: S.Array(S.Unknown),
  result: S.optional(S.Unknown),
  note,
  origins: maybe(Texts, "The `origin` of each one-off in it. If one is out of date, do not take the task for cached."),
})

export const Begun = S.Struct({
  id: S.String,
  namespace: S.String,
  mode: Mode,
  timeoutMs: field(S.Finite, "Send a request or a heartbeat more often than this."),
  cached: maybe(S.Boolean, "The whole recording is valid."),
  why: maybe(S.String, "Why the task is not cached."),
  results: maybe(S.Array(S.Unknown), "Every top-level result in call order. The task has ended."),
  recorded: S.optional(S.Array(RecordedCall)),
  validForMs: maybe(
    S.Finite,
    "For how long after it sent this request the client may replay `recorded` without asking.",
  ),
  unasked: maybe(
    S.Struct({
      except: field(Texts, "The `call` digests that the recording may answer. These have to be asked for."),
      reason: field(S.String, "Why the others have to run."),
    }),
    "A read without a partition may run without asking, if it is directly within the task and no equal call came before it. Send it in `deferred`.",
  ),
  stamp: maybe(Stamp, "For the reads that `unasked` allows."),
  order,
}).annotate({ identifier: "Begun" })

export const BeginStep = S.Struct({
  ...call,
  inputs: maybe(S.Unknown, "What a one-off depends on. Left out: every step that finished before it."),
  origin: maybe(S.String.check(S.isMaxLength(10_000)), "For a one-off: text that says which code defined it."),
  branch: maybe(S.Unknown, "Ignored. A client of release 0.1 sends it with a one-off."),
  repeated: maybe(
    S.Boolean,
    "For a one-off without `inputs`: another of its name has been called already, so it must run.",
  ),
  partition: maybe(
    S.Unknown,
    'What else changes the tool\'s answer, such as the user, or "shared". Without it, a read within a scope is reused only there.',
  ),
  partitionBy: maybe(
    S.Literals(["shared", "fixed", "instance", "caller"]),
    "Where the partition comes from. If it depends on the `caller`, a step around this one is reused only if its own partition does too.",
  ),
  businessKey: maybe(S.Unknown, "For `once: key`."),
  writes: maybe(Texts, "Key spaces. Left out: everything for a write."),
  ...opening,
})

export const StepAnswer = S.Struct({
  source: field(
    S.Literals(["live", "replay", "cache", "dedup", "receipt", "resumed", "semantic", "plan"]),
    "`live`: run the tool now, then report to `id`. Anything else: use `result` and run nothing.",
  ),
  result: S.optional(S.Unknown),
  id: S.optional(S.String),
  reason: maybe(S.String, "Why it has to run."),
  note,
  idempotencyKey: maybe(S.String, "The same for every try of one act."),
  timeoutMs: S.optional(S.Finite),
  stamp: maybe(Stamp, "A newer one for the reads that `unasked` allows."),
  order,
}).annotate({ identifier: "StepAnswer" })

export const Ending = S.Struct({
  result: maybe(
    S.Unknown,
    "What the body returned, for a task inside another. Without it, the outer task is never `cached`.",
  ),
  error: maybe(S.String, "On a discard, for the run log: the name of what the body threw."),
  errorText: maybe(S.String, "That name with the error's message, such as `KeyError: total`."),
  replayed: maybe(S.Boolean, "The client used all of `recorded`, so the recording is kept as it is."),
  ...ordered,
  taken,
})

export const Report = S.Struct({ ...StepEnding.fields, ...ordered })
export const AddSpaces = S.Struct({ ...Spaces.fields, ...ordered })
export const Added = S.Struct({ order })
export const Ended = S.Struct({ summary: S.optional(Summary), order })
export const Reported = S.Struct({
  warning: maybe(S.String, "Why the result will not be reused. Show it to the tool's author."),
  order,
})
export const Heartbeat = S.Struct({ ids: Texts })
export const Alive = S.Struct({ expired: field(Texts, "Those that are no longer open.") })

export type Tool = typeof Tool.Type
export type Stamp = typeof Stamp.Type
export type UnaskedRead = typeof UnaskedRead.Type
export type DeferredEntry = typeof DeferredEntry.Type
export type Ordered = S.Struct<typeof ordered>["Type"]
export type Opening = S.Struct<typeof opening>["Type"]
export type BeginTask = typeof BeginTask.Type
export type BeginSession = typeof BeginSession.Type
export type Begun = typeof Begun.Type
export type RecordedCall = typeof RecordedCall.Type
export type BeginStep = typeof BeginStep.Type
export type StepAnswer = typeof StepAnswer.Type
export type Spaces = typeof Spaces.Type
export type Report = typeof Report.Type
export type Ending = typeof Ending.Type
export type Ended = typeof Ended.Type
export type Reported = typeof Reported.Type
