// The engine's front door. Code outside this folder imports from here alone. docs/architecture.md is the map.

export { forget, invalidate, lookup, scoped } from "./admin.ts"
export { checkByHand, recordByHand } from "./call/by-hand.ts"
export { callOneOff, callTool } from "./call/call.ts"
export { reportUsage, runningStep } from "./call/current-step.ts"
export { type Guess, guessOf, identifyAhead, mayGuess, willReplay } from "./call/guess.ts"
export { keepForOffline } from "./call/offline.ts"
export { isAnswer } from "./call/replay.ts"
export { checkReads, freshStamp, isOutcome, lookUp } from "./call/reuse.ts"
export { mayUseLoader, noteAnswer, sendersIn } from "./call/second-hand.ts"
export { answerFrom } from "./call/step.ts"
export {
  actIn,
  beginTransaction,
  mayOnlyRead,
  noteQuery,
  noteSqlWrite,
  type Reader,
  readerIn,
  refusalOfQuery,
} from "./call/tracked.ts"
export { follow, handOver, withoutAnswer } from "./call/wakes.ts"
export { personalReason, type Usage } from "./rules/basis.ts"
export { type Definition, defineStep, defineTool, isCacheable, type Kind } from "./rules/definition.ts"
export { isPolled } from "./rules/expiry.ts"
export * as fields from "./rules/fields.ts"
export { applied, type Call, callIdOf, identify, mayReuse, mayShare } from "./rules/identity.ts"
export { judge, toolOf } from "./rules/judge.ts"
export { EMPTY_NOTE, notesOn, RESUMED_NOTE } from "./rules/notes.ts"
export type * from "./rules/options.ts"
export { isReusable, type Outcome, type Recorded, type Source, wasRecordedWithoutInputs } from "./rules/outcome.ts"
export { type Partitioning, partitioningOf } from "./rules/partition.ts"
export { advise, describe, OUTAGE, type Reason } from "./rules/reason.ts"
export { bySlot, Recording } from "./rules/recording.ts"
export { accepts, didNothing, errorName, errorTypeOf, preserve, resultOf, revive } from "./rules/results.ts"
export { decodeSteps } from "./rules/rows.ts"
export type { Auditor, Review, Stages } from "./state/auditor.ts"
export { ClockService } from "./state/clock.ts"
export {
  type Engine,
  errorOf,
  type Interceptor,
  makeEngine,
  type Observer,
  type RunSummary,
  type Settings,
  viewOf,
} from "./state/engine.ts"
export type { Flight } from "./state/flights.ts"
export {
  ambient,
  declare,
  definedTwice,
  type Frame,
  innermostIn,
  namespaceIn,
  running,
  stepsAround,
  surrounding,
} from "./state/frame.ts"
export { orElseInOutage } from "./state/outage.ts"
export type { Planning, ReadAhead } from "./state/planning.ts"
export { pollDelay } from "./state/polling.ts"
export { Registry } from "./state/registry.ts"
export type { Session, SessionStats } from "./state/session.ts"
export type { Answer, Run, Step } from "./state/step.ts"
export type { Task } from "./state/task.ts"
export {
  apart,
  enterTransaction,
  inTransaction,
  type Transaction,
  type TransactionEnd,
  type TransactionScope,
} from "./state/transaction.ts"
export { handoverMs, takeHandedOver } from "./task/handover.ts"
export { keepOpen, runSession, runTask, type SessionFrame, type TaskFrame } from "./task/scopes.ts"
export { stampForClient, startedOnClient, unaskedReads } from "./task/unasked.ts"
export {
  noteOn,
  type RecordedStep,
  reasonAgainst,
  replayWhole,
  type TraceStep,
  TraceView,
  type Trajectory,
  whyNotCached,
  wouldResume,
} from "./task/views.ts"
export { markOutside } from "./write/conclude.ts"
export { type Resolution, resolve } from "./write/resolve.ts"
