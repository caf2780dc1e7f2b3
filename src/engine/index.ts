// The engine's front door. Code outside this folder imports from here alone.

export { forget, invalidate, lookup, type Resolution, resolve } from "./admin.ts"
export {
  answersForCaller,
  type Definition,
  defineStep,
  defineTool,
  isCacheable,
  type Kind,
  marksBranch,
  nestedScope,
  personalReason,
  versionOf,
} from "./definition.ts"
export { ambient, declare, namespaceIn, running, surrounding } from "./frame.ts"
export {
  bySlot,
  type Engine,
  type Frame,
  type Observer,
  type Outcome,
  type Recorded,
  type Recording,
  type RunSummary,
  type SessionStats,
  type Source,
  type Step,
  type Task,
} from "./model.ts"
export {
  type EngineOptions,
  type Mode,
  type NamespaceOptions,
  type Partition,
  type ReadOptions,
  type RecordOptions,
  type SessionOptions,
  type StepOptions,
  type TaskOptions,
  type ToolOptions,
  type WriteOptions,
} from "./options.ts"
export { OUTAGE, orElseInOutage } from "./outage.ts"
export { pollDelay } from "./polling.ts"
export { Registry, toolOf } from "./registry.ts"
export { checkByHand, recordByHand } from "./steps/by-hand.ts"
export { callOneOff, callTool } from "./steps/call.ts"
export { runningStep } from "./steps/live.ts"
export { errorName } from "./steps/outcome.ts"
export { revive } from "./steps/results.ts"
export { parseRecording, parseSteps } from "./steps/rows.ts"
export { shownArgs } from "./steps/step.ts"
export { ALWAYS_LIVE, mayReuse, outdated } from "./steps/validity.ts"
export { frameOn, onBranch } from "./tasks/branches.ts"
export { handoverMs, takeHandedOver } from "./tasks/handover.ts"
export { callIdOf } from "./tasks/occurrences.ts"
export { Recordings } from "./tasks/recordings.ts"
export { checkMode, keepOpen, runSession, runTask } from "./tasks/scopes.ts"
export { resetSession } from "./tasks/session.ts"
export {
  isCached,
  type RecordedStep,
  readTrajectory,
  replayWhole,
  type TraceStep,
  type Trajectory,
  traceOf,
} from "./tasks/trace.ts"
export { reasonAgainst, topLevel } from "./tasks/verdict.ts"
export { reportUsage, type Usage } from "./usage.ts"
export { markOutside } from "./writes/marking.ts"
export { WriteLog } from "./writes/write-log.ts"
