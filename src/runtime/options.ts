// The options of an engine.
import * as Result from "effect/Result"
import { fields as is, type Mode, type Partition } from "../engine/index.ts"
import type { StatsOptions } from "../savings/options.ts"
import type { DurationInput } from "../values/duration.ts"
import { InvalidInput } from "../values/errors.ts"
import { HOUR } from "../values/limits.ts"

export interface EngineOptions {
  readonly databaseUrl?: string | undefined
  /** The embedded store's folder, used when there is no `databaseUrl`. */
  readonly dataDir?: string | undefined
  readonly namespace?: string
  /** For reads that have no `partition` of their own, such as `"shared"` or `() => currentUser()`. */
  readonly partition?: Partition<unknown> | undefined
  /** Part of the identity of every stored result, such as a deploy id. */
  readonly version?: string | number | undefined
  /** The mode of calls, tasks and sessions that name none. */
  readonly mode?: Mode | undefined
  /** The share of hits, from 0 to 1, that is run again in the background and compared. Default: 0. */
  readonly audit?: number | undefined
  /** False never changes the schema, for when migrations are applied separately. */
  readonly migrate?: boolean | undefined
  /** How long to wait for the server's answer. Default: 4 seconds. */
  readonly timeout?: DurationInput | undefined
  /** How long a run keeps its task or its write after its last heartbeat. Default: 8 seconds. */
  readonly lease?: DurationInput | undefined
  /** The most connections to the server. Default: 10. */
  readonly connections?: number | undefined
  /** How long expired recordings, the run log and marks are kept. Default: 30 days. */
  readonly retention?: DurationInput | undefined
  readonly stats?: StatsOptions | undefined
  /** Default: `process.emitWarning`. */
  readonly onWarning?: ((message: string) => void) | undefined
}

const period: is.Field<number> = {
  decode: (value, label) =>
    Result.filterOrFail(
      is.duration.decode(value, label),
      (ms) => ms >= 10 && ms <= 24 * HOUR,
      () => new InvalidInput(label, "must be between 10 milliseconds and a day."),
    ),
}

const fields = {
  databaseUrl: is.text,
  dataDir: is.text,
  namespace: is.namespace,
  partition: is.anything,
  version: is.version,
  mode: is.mode,
  audit: is.share,
  migrate: is.flag,
  timeout: period,
  lease: period,
  connections: is.wholeFrom(1),
  onWarning: is.satisfying<(message: string) => void>((value) => typeof value === "function", "a function"),
  retention: is.duration,
  stats: is.anything,
}

export const decodeEngineOptions = (options: EngineOptions): is.Checked<is.Decoded<typeof fields>> =>
  is.decodeOptions(fields, options, "createEngine")
