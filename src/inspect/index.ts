// Looking into a store without entering a task. Every answer is plain JSON data, with times as ISO text.
export { type Diff, diff, type StepDiff } from "./diff.ts"
export {
  type Invalidation,
  invalidations,
  type ListOptions,
  list,
  namespaces,
  type Receipt,
  type ReceiptsOptions,
  type Run,
  type RunsOptions,
  receipts,
  runs,
  type TrajectorySummary,
} from "./lists.ts"
export { type ShowOptions, type StepDetail, show, type TrajectoryDetail } from "./recording.ts"
export type { Inspection, Page } from "./request.ts"
export { sql } from "./sql.ts"
export { type PendingStep, type Why, why } from "./why.ts"
