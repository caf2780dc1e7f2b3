// What `reprise` and `reprise/effect` both export.
export type {
  InvalidateOptions,
  Mode,
  NamespaceOptions,
  ReadOptions,
  RecordedStep,
  RecordOptions,
  Resolution,
  RunSummary,
  SessionStats,
  Source,
  StepOptions,
  ToolOptions,
  TraceStep,
  Trajectory,
  Usage,
  WriteOptions,
} from "./engine/index.ts"
export type { Listener, RepriseEvent } from "./observe/events.ts"
export type { EngineOptions } from "./runtime/options.ts"
export type { Pruned, PruneOptions } from "./runtime/retention.ts"
export type { StatsOptions } from "./savings/options.ts"
export type { Savings, SavingsPoint, Stats, StatsQuery, ToolSavings } from "./savings/report.ts"
export type { DurationInput } from "./values/duration.ts"
export * from "./values/errors.ts"
export { taskKeyFor } from "./values/keys.ts"
