// What `reprise` and `reprise/effect` both export.
export type { Resolution } from "./engine/admin.ts"
export type { RunSummary, SessionStats, Source } from "./engine/model.ts"
export type {
  EngineOptions,
  Mode,
  NamespaceOptions,
  ReadOptions,
  RecordOptions,
  StepOptions,
  ToolOptions,
  WriteOptions,
} from "./engine/options.ts"
export type { Pruned, PruneOptions } from "./engine/retention.ts"
export type { Listener, RepriseEvent } from "./engine/stats/events.ts"
export type { StatsOptions } from "./engine/stats/options.ts"
export type { Savings, SavingsPoint, Stats, StatsQuery, ToolSavings } from "./engine/stats/report.ts"
export type { Usage } from "./engine/stats/usage.ts"
export type { RecordedStep, TraceStep, Trajectory } from "./engine/tasks/trace.ts"
export type { DurationInput } from "./values/duration.ts"
export * from "./values/errors.ts"
export { taskKeyFor } from "./values/keys.ts"
