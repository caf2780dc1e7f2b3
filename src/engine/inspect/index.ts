// Looking into a store without entering a task. Every answer is plain JSON data, with times as ISO text.
export type { SqlResult } from "../../store/adhoc.ts"
export { metrics } from "../stats/prometheus.ts"
export { type Savings, type Stats, type StatsQuery, stats, type ToolSavings } from "../stats/report.ts"
export { type Diff, type Difference, type DiffSide, diff, type StepDiff } from "./diff.ts"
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
export type { Inspection, Page, Paging } from "./request.ts"
export { type SqlOptions, sql } from "./sql.ts"
export { type Cause, type PendingStep, type Why, why } from "./why.ts"
