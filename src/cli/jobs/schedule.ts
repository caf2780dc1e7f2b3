// `reprise schedule`: a worker or a backfill whose job is `reprise run`.
import { readFileSync } from "node:fs"
import { dirname, extname, join, relative, sep } from "node:path"
import { checkRange } from "../../schedule/backfill.ts"
import { Calendar } from "../../schedule/calendar.ts"
import { describeEvent, errorText, instant, type ScheduleEvent } from "../../schedule/events.ts"
import * as library from "../../schedule/index.ts"
import { graceOf } from "../../schedule/worker.ts"
import { InvalidInput } from "../../values/errors.ts"
import { nearest } from "../../values/project.ts"
import { exitCodes } from "../../values/statuses.ts"
import { note, oneLine, print, printResult } from "../output.ts"
import { onSignals, untilSignalled } from "../signals.ts"
import { withEngine } from "../store.ts"
import { table } from "../table.ts"
import { findJob, type JobFlags, prepareEnvironment } from "./prepare.ts"
import { inProcess } from "./process.ts"

type Policy = Pick<library.ScheduleOptions, "catchUp" | "retries" | "retryDelay" | "lease">

export interface ScheduleFlags extends JobFlags, Policy {
  readonly name?: string | undefined
  readonly grace?: string | undefined
  readonly from?: string | undefined
  readonly to?: string | undefined
  readonly again?: boolean | undefined
  readonly writes?: boolean | undefined
  readonly dryRun?: boolean | undefined
}

const PREVIEWED = 5

/** The same on every machine that has the project, and different for two jobs that are both called `index.ts`. */
function nameOf(file: string, args: readonly string[]): string {
  const project = nearest(dirname(file), "package.json")
  const manifest = project ? new TextDecoder().decode(readFileSync(join(project, "package.json"))) : "{}"
  const { name } = JSON.parse(manifest) as { name?: string }
  const path = relative(project ?? dirname(dirname(file)), file.slice(0, file.length - extname(file).length))
  return [[...(name ? [name] : []), ...path.split(sep)].join("/"), ...args].join(" ")
}

function preview(calendar: Calendar, flags: ScheduleFlags): void {
  const slots = []
  const { from, to } = flags
  for (const { at, date } of from ? calendar.between(...checkRange(from, to)) : calendar.slots(Date.now()))
    if (slots.push({ at: new Date(at), date }) === PREVIEWED && !from) break
  const local = new Intl.DateTimeFormat("en-GB", { timeZone: calendar.timezone, timeStyle: "long" })
  const rows = slots.map(({ at, date }) => [instant(at), date, local.format(at)])
  printResult(flags, slots, () => table(["slot", "date", "local time"], rows))
}

async function work(options: library.ScheduleOptions, job: library.Job, { grace }: ScheduleFlags): Promise<void> {
  const worker = library.schedule(options, job)
  let signals = 0
  const stopped = new Promise<void>((resolve) =>
    onSignals(() => {
      const isFirst = ++signals === 1
      if (isFirst) note("Stopping once the running job, if any, is done. Signal again to stop it now.")
      resolve(worker.stop({ grace: isFirst ? grace : 0 }))
    }),
  )
  const next = await worker.ready.catch((error: unknown) => worker.stop().then(() => Promise.reject(error)))
  const { name, cron, timezone = "UTC" } = options
  note(`Schedule "${name}" runs at "${cron}" in ${timezone}. Next slot: ${next ? instant(next) : "none"}`)
  await stopped
}

async function fill(options: library.BackfillOptions, job: library.Job, { json }: ScheduleFlags): Promise<void> {
  const slots = await library.backfill(options, job)
  const [done, skipped, failed] = ["done", "skipped", "failed"].map(
    (s) => slots.filter(({ status }) => status === s).length,
  )
  print(
    json
      ? JSON.stringify({ type: "backfilled", slots })
      : `Backfill: ${done} done, ${skipped} done before, ${failed} failed`,
  )
  if (failed) process.exitCode = exitCodes.failed
}

export async function schedule(
  cron: string,
  job: string,
  args: readonly string[],
  flags: ScheduleFlags,
): Promise<void> {
  const { timezone, catchUp, retries, retryDelay, lease, timeout, from, to, again, writes, json } = flags
  const calendar = new Calendar(cron, timezone ?? "UTC")
  const file = findJob(job)
  graceOf(flags)
  if (from === undefined && (to !== undefined || again || writes === false))
    throw new InvalidInput("A backfill", "needs --from.")
  if (flags.dryRun) return preview(calendar, flags)
  prepareEnvironment(file, flags)

  // The database's URL goes by the environment, where other users cannot see it.
  const passed = Object.entries({ namespace: flags.namespace, "data-dir": flags.dataDir })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `--${name}=${value}`)
  if (json) passed.push("--json")
  if (writes === false) passed.push("--no-writes")
  const run = inProcess(["run", file, ...passed, "--", ...args])
  const onEvent = (event: ScheduleEvent) =>
    print(
      json
        ? JSON.stringify({ ...event, ...("error" in event && { error: errorText(event.error) }) })
        : oneLine(describeEvent(event)),
    )
  const name = flags.name ?? nameOf(file, args)
  const options = { name, cron, timezone, catchUp, retries, retryDelay, lease, timeout, onEvent }
  if (from === undefined) return withEngine(flags, (engine) => work({ ...options, engine }, run, flags))
  return untilSignalled((signal) =>
    withEngine(flags, (engine) => fill({ ...options, engine, from, to, again, writes, signal }, run, flags)),
  )
}
