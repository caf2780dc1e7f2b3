// What users write to define a schedule, and the checked form of it that workers use.
import type { Engine as Core } from "../engine/index.ts"
import { coreOf, defaultEngine, type Engine } from "../promise/engine.ts"
import { type SlotStore, slotStore } from "../store/slots.ts"
import { type DurationInput, toMillisOr } from "../values/duration.ts"
import { InvalidInput } from "../values/errors.ts"
import { DAY, SECOND } from "../values/limits.ts"
import { checkOptions } from "../values/options.ts"
import { checkChoice, checkName } from "../values/text.ts"
import { Calendar } from "./calendar.ts"
import { describeEvent, type ScheduleEvent } from "./events.ts"
import type { Job } from "./slot.ts"

export interface ScheduleOptions {
  /** Workers that share a name, a namespace and a store share the slots. */
  readonly name: string
  /** Five fields, six with seconds first, or a name such as `"@daily"`. */
  readonly cron: string
  /** Default: `"UTC"`, so that workers agree wherever they run. */
  readonly timezone?: string | undefined
  /** Which of the slots that could not start on time still run. Default: `"latest"`. */
  readonly catchUp?: "latest" | "all" | "none" | undefined
  /** Further attempts after a failure or a dead worker. Default: 3. */
  readonly retries?: number | undefined
  /** The pause before the first retry. It doubles each time, up to an hour. Default: 30 seconds. */
  readonly retryDelay?: DurationInput | undefined
  /** When to abort an attempt's `signal`. Default: never. */
  readonly timeout?: DurationInput | undefined
  /** How long a worker keeps its slot after its last heartbeat. Default: 30 seconds. */
  readonly lease?: DurationInput | undefined
  /** Default: the engine behind the top-level functions. */
  readonly engine?: Engine | undefined
  /** Default: failures and missed slots go to the engine's `onWarning`. */
  readonly onEvent?: ((event: ScheduleEvent) => void) | undefined
}

export interface Definition {
  readonly name: string
  readonly job: Job
  readonly core: Core
  readonly store: SlotStore
  readonly calendar: Calendar
  readonly catchUp: string
  readonly retries: number
  readonly retryDelayMs: number
  readonly timeoutMs: number | undefined
  readonly leaseMs: number
  /** Never throws. */
  readonly emit: (event: ScheduleEvent) => void
}

const known = ["name", "cron", "timezone", "catchUp", "retries", "retryDelay", "timeout", "lease", "engine", "onEvent"]

/** Node's timers overflow at 24.8 days. */
export function period<T>(input: unknown, field: string, leastMs: number, fallback: T): number | T {
  const ms = toMillisOr(input, field, undefined)
  if (ms === undefined) return fallback
  if (ms >= leastMs && ms <= 24 * DAY) return ms
  throw new InvalidInput(field, `must be between ${leastMs} milliseconds and 24 days.`)
}

/** `owner` names the function in errors, and `more` lists the options that it takes besides. */
export function define(owner: string, options: ScheduleOptions, job: Job, more: readonly string[] = []): Definition {
  checkOptions(options, owner, new Set([...known, ...more]))
  if (typeof job !== "function") throw new InvalidInput(`${owner}(options, job)`, "needs a function as its job.")
  const { timezone = "UTC", catchUp = "latest", retries = 3, engine = defaultEngine, onEvent } = options
  if (!Number.isInteger(retries) || retries < 0 || retries > 1000)
    throw new InvalidInput("retries", "must be a whole number from 0 to 1000.")
  const name = checkName(options.name, "name of the schedule")
  const calendar = new Calendar(options.cron, timezone)
  const core = coreOf(engine)

  const warn = (message: string) => core.warn(undefined, message)
  const listen = async (event: ScheduleEvent) => {
    if (onEvent) return onEvent(event)
    if (event.type !== "started" && event.type !== "done") warn(describeEvent(event))
  }

  const { namespace } = core.root
  return {
    name,
    job,
    core,
    calendar,
    retries,
    store: slotStore(core.store.database, {
      namespace,
      schedule: name,
      cron: calendar.cron,
      timezone: calendar.timezone,
    }),
    catchUp: checkChoice(catchUp, "catchUp", ["latest", "all", "none"]),
    retryDelayMs: period(options.retryDelay, "retryDelay", 0, 30 * SECOND),
    timeoutMs: period(options.timeout, "timeout", 1, undefined),
    leaseMs: period(options.lease, "lease", 100, 30 * SECOND),
    emit: (event) => void listen(event).catch((error: unknown) => warn(`onEvent of "${name}" threw: ${String(error)}`)),
  }
}
