// What the reading endpoints answer with, for /openapi.json. The compiler checks each against the engine's own type.
import * as S from "effect/Schema"
import { Count, field, Outcome, Texts } from "../protocol.ts"

const Text = S.NullOr(S.String)
const Figure = S.NullOr(S.Finite)
const Status = S.Literals(["fresh", "stale", "expired"])
const keyParts = field(S.NullOr(S.Array(S.Unknown)), "What the key was made of, with secrets masked.")
const ofTask = { namespace: S.String, key: S.String, job: S.String, keyParts }

export const page = <Item extends S.Top>(item: Item) =>
  S.Struct({ items: field(S.Array(item), "Newest first."), next: field(Text, "The next page's `cursor`.") })

export const Summary = S.Struct({
  ...ofTask,
  recording: field(Count, "The id of the recording. It changes when the task is recorded again."),
  status: Status,
  stepCount: Count,
  hits: Count,
  replayable: S.Boolean,
  hasPrevious: S.Boolean,
  durationMs: S.Finite,
  recordedAt: S.String,
  expiresAt: S.String,
})

const Step = S.Struct({
  position: Count,
  parent: S.NullOr(Count),
  depth: Count,
  tool: S.String,
  kind: S.String,
  args: S.Unknown,
  result: field(S.Unknown, "For people: secrets are masked, and it is cut to `maxBytes`."),
  resultBytes: Count,
  isCut: S.Boolean,
  source: S.String,
  reason: field(Text, "Why it ran in the recorded run."),
  status: S.String,
  stale: field(Text, "Why the next run would not replay it."),
  next: Text,
  outlook: field(Text, "What the next run would do with it. Null if it is sure to be replayed."),
  error: Text,
  task: field(S.NullOr(S.Struct({ key: S.String, job: S.String, keyParts })), "Set if the step is an inner task."),
  reads: Texts,
  writes: Texts,
  startMs: S.Finite,
  elapsedMs: S.Finite,
  durationMs: S.Finite,
})

export const Trajectory = S.Struct({ ...Summary.fields, steps: S.Array(Step), damaged: S.Array(Count) })

export const Run = S.Struct({
  id: S.String,
  ...ofTask,
  outcome: Outcome,
  liveSteps: Count,
  replayedSteps: Count,
  why: Text,
  error: field(Text, "The name and the masked message of what it threw."),
  failedStep: Text,
  failedPosition: S.NullOr(Count),
  durationMs: S.Finite,
  savedMs: S.Finite,
  startedAt: S.String,
}).annotate({ identifier: "Run" })

export const ReceiptState = S.Literals(["done", "running", "doubt", "retry"])

export const Receipt = S.Struct({
  id: S.String,
  namespace: S.String,
  tool: S.String,
  once: S.String,
  state: ReceiptState,
  try: field(Count, "The number of its latest try, which a resolution names."),
  error: Text,
  key: Text,
  job: Text,
  keyParts,
  businessKey: S.Unknown,
  args: S.Unknown,
  result: S.Unknown,
  writes: Texts,
  idempotencyKey: S.String,
  claimedAt: S.String,
  settledAt: Text,
  resolvedAt: Text,
  expiresAt: S.String,
}).annotate({ identifier: "Receipt" })

export const FailedRun = S.Struct({
  ...Run.fields,
  steps: S.Array(
    S.Struct({
      position: Count,
      parent: S.NullOr(Count),
      tool: S.String,
      kind: S.String,
      args: S.Unknown,
      result: S.Unknown,
      status: S.String,
      error: Text,
      source: S.String,
      durationMs: S.Finite,
    }),
  ),
  inDoubt: S.Array(Receipt),
  markedDone: S.Array(Receipt),
})

export const Invalidation = S.Struct({ id: S.String, namespace: Text, spaces: Texts, source: S.String, at: S.String })

const Difference = S.Struct({
  path: S.String,
  before: S.optional(S.Unknown),
  after: S.optional(S.Unknown),
  note: S.optional(S.String),
})

export const Mismatch = S.Struct({
  namespace: S.String,
  tool: S.String,
  args: S.Unknown,
  key: Text,
  reads: Texts,
  differences: S.Array(Difference),
  foundBy: S.Literals(["audit", "sample", "refresh"]),
  readAt: S.String,
  foundAt: S.String,
})

export const Plan = S.Struct({
  namespace: S.String,
  job: S.String,
  updatedAt: S.String,
  lines: S.Array(
    S.Struct({
      kind: S.Literals(["read", "turn"]),
      turn: S.NullOr(Count),
      tool: S.String,
      rule: S.String,
      status: S.Literals(["active", "learning", "dropped"]),
      runs: Count,
      guessed: Count,
      used: Count,
    }),
  ),
})

export const Why = S.Struct({
  ...ofTask,
  status: S.Literals([...Status.literals, "missing"]),
  wouldReplay: S.Boolean,
  summary: S.String,
  notes: Texts,
  steps: S.Array(
    S.Struct({
      position: Count,
      tool: S.String,
      args: S.Unknown,
      reason: S.String,
      cause: S.Struct({ type: S.String }),
      next: S.String,
      outlook: S.String,
    }),
  ),
  inDoubt: S.Array(Receipt),
  runs: S.Array(Run),
})

const Side = S.NullOr(S.Struct({ position: Count, args: S.Unknown, result: S.Unknown, status: S.String }))

export const Diff = S.Struct({
  ...ofTask,
  recordedAt: S.String,
  hasPrevious: S.Boolean,
  counts: S.Record(S.String, Count),
  steps: S.Array(
    S.Struct({
      change: S.Literals(["same", "changed", "added", "removed"]),
      tool: S.String,
      before: Side,
      after: Side,
      differences: S.Array(Difference),
      differenceCount: Count,
      isNewVersion: S.Boolean,
      reason: Text,
    }),
  ),
})

const saved = { hits: Count, misses: Count, savedMs: S.Finite, savedCost: S.Finite, resultTokens: S.Finite }

const Savings = S.Struct({
  ...saved,
  calls: Count,
  uncached: Count,
  failures: Count,
  checked: Count,
  wrong: Count,
  hitRate: Figure,
  avoidedShare: Figure,
  p50HitMs: Figure,
  p50MissMs: Figure,
  overheadMs: S.Finite,
  netSavedMs: S.Finite,
  savedInputTokens: S.Finite,
  savedOutputTokens: S.Finite,
})

export const Discovery = S.Struct({ hits: Count, misses: Count, serversIndexed: Count, toolsIndexed: Count })

export const Stats = S.Struct({
  namespace: Text,
  since: Text,
  until: S.String,
  total: Savings,
  tools: S.Array(S.Struct({ tool: S.String, kind: S.String, isCostly: S.Boolean, ...Savings.fields })),
  toolCount: Count,
  costly: Texts,
  interval: S.Literals(["hour", "day"]),
  series: S.Array(S.Struct({ at: S.String, ...saved })),
  discovery: Discovery,
  plans: S.Struct({
    readAhead: Count,
    wasted: Count,
    plannedTurns: Count,
    savedMs: S.Number,
    savedCost: S.Number,
    savedInputTokens: S.Number,
    savedOutputTokens: S.Number,
    wastedMs: S.Number,
    wastedCost: S.Number,
    wastedInputTokens: S.Number,
    wastedOutputTokens: S.Number,
  }),
  method: S.Struct({ measured: Texts, estimated: Texts, statement: S.String }),
})
