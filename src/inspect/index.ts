// Looking into a store without entering a task. Every answer is plain JSON data, with times as ISO text.
export { type Diff, type DiffOptions, diff, MAX_DIFFERENCES, type StepDiff } from "./diff.ts"
export type { Difference } from "./differences.ts"
export {
  type Invalidation,
  invalidations,
  type ListOptions,
  list,
  type Named,
  namespaces,
  type Receipt,
  type ReceiptsOptions,
  receipts,
  type TrajectorySummary,
} from "./lists.ts"
export { type Mismatch, mismatches } from "./mismatches.ts"
export { type PlanLine, type PlanSummary, type PlansOptions, plans } from "./plans.ts"
export { type ShowOptions, type StepDetail, show, type TrajectoryDetail } from "./recording.ts"
export type { Inspection, Page } from "./request.ts"
export { result } from "./result.ts"
export { type FailedRun, failedRun, type Run, type RunStep, type RunsOptions, runs } from "./runs.ts"
export { sql } from "./sql.ts"
export { type PendingStep, type Why, why } from "./why.ts"
