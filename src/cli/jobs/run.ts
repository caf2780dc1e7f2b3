// `reprise run`: this process is the job's. It ends with one summary line, and an exit code that says what went wrong.
import { subscribe } from "node:diagnostics_channel"
import { basename, resolve } from "node:path"
import { performance } from "node:perf_hooks"
import { setTimeout } from "node:timers"
import { setTimeout as sleep } from "node:timers/promises"
import * as Effect from "effect/Effect"
import type { Engine, Mode } from "../../engine/index.ts"
import { replaceDefault } from "../../promise/engine.ts"
import { closeEngine, openEngine } from "../../runtime/engine.ts"
import { checkDate, checkTimezone, datesIn } from "../../schedule/calendar.ts"
import { errorText } from "../../schedule/events.ts"
import { JobLog } from "../../schedule/failed-job.ts"
import { period } from "../../schedule/options.ts"
import { current, type Slot } from "../../schedule/slot.ts"
import { unfold } from "../../values/error-texts.ts"
import { isRepriseError } from "../../values/errors.ts"
import { SECOND } from "../../values/limits.ts"
import { exitCodes, statusOf } from "../../values/statuses.ts"
import { writesOff } from "../../values/writes-off.ts"
import { note, oneLine, print } from "../output.ts"
import { onSignals, signalExitCode } from "../signals.ts"
import { engineOptions } from "../store.ts"
import { AuditReport } from "./audit.ts"
import { loadJob } from "./load.ts"
import { findJob, type JobFlags, prepareEnvironment } from "./prepare.ts"
import { joinScheduler, tellScheduler, WRITE_GRACE_MS } from "./process.ts"
import { Tally } from "./tally.ts"

export interface RunFlags extends JobFlags {
  readonly date?: string | undefined
  readonly mode?: Mode | undefined
  readonly writes?: boolean | undefined
}

/** The exit code of timeout(1). */
const TIMED_OUT = 124

function slotOfNow(file: string, flags: RunFlags): Omit<Slot, "signal"> {
  const timezone = checkTimezone(flags.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC")
  const at = new Date()
  const date = flags.date === undefined ? datesIn(timezone)(at.getTime()) : checkDate(flags.date, "--date")
  return { schedule: basename(file), at, date, timezone, attempt: 1, backfill: false }
}

/** The lowest specific code wins, so an error that needs a person is reported ahead of one that may pass by itself. */
function exitCodeOf(errors: readonly unknown[]): number {
  const codes = errors.map((error) => statusOf(error).exit).filter((code) => code !== exitCodes.failed)
  return codes.length > 0 ? codes.reduce((a, b) => Math.min(a, b)) : exitCodes.failed
}

const explain = (error: unknown): string =>
  error instanceof Error && !isRepriseError(error) && error.stack?.includes(error.message) ? error.stack : String(error)

export function run(job: string, args: readonly string[], flags: RunFlags): void {
  const file = findJob(job)
  prepareEnvironment(file, flags)
  const timeoutMs = period(flags.timeout, "--timeout", 1, undefined)
  const controller = new AbortController()
  const scheduled = joinScheduler((reason) => void halt(reason, exitCodes.failed))
  const slot: Slot = { ...(scheduled ?? slotOfNow(file, flags)), signal: controller.signal }
  current.ofProcess = slot
  writesOff.isAudit = flags.mode === "audit"
  writesOff.inProcess = flags.writes === false || writesOff.isAudit
  const audit = writesOff.isAudit ? new AuditReport() : undefined

  const tally = new Tally()
  const log = new JobLog(slot)
  subscribe("reprise:engine", (engine) => {
    tally.watch(engine as Engine)
    ;(engine as Engine).observers.add(audit ?? log)
  })
  // The job may change its working directory before the store is opened.
  const dataDir = flags.dataDir && resolve(flags.dataDir)
  replaceDefault(openEngine({ ...engineOptions({ ...flags, dataDir }), mode: flags.mode }))

  let problem: { text: string; code: number } | undefined
  let hasReturned = false

  async function exit(): Promise<never> {
    await Promise.all(Array.from(tally.engines, (each) => Effect.runPromise(closeEngine(each))))
    process.exit()
  }

  /** Ends a job that is not done: a write may finish, and the job gets a moment to act on its signal. */
  async function halt(text: string, code: number, thrown?: { readonly error: unknown }): Promise<void> {
    if (problem) return
    problem = { text, code }
    if (!thrown) note(`Stopping the job: ${text}`)
    // A scheduler that stops its job logs that itself.
    const failure = thrown ?? (scheduled ? undefined : { error: new DOMException(text, "AbortError") })
    // The last engine is the job's own if it made one, and else the default one.
    const engine = [...tally.engines].at(-1)
    const logged = failure && engine && !audit && log.failed(engine, failure.error)
    await Promise.all([logged, tally.writesEnded(WRITE_GRACE_MS)])
    controller.abort(new DOMException(text, "AbortError"))
    await sleep(SECOND, undefined, { ref: false })
    await tally.writesEnded(SECOND)
    await exit()
  }

  function fail(error: unknown): void {
    if (problem) return
    const errors = unfold(error)
    for (const each of errors) note(explain(each))
    void halt(errorText(error), exitCodeOf(errors), { error })
  }

  function summarise(ownCode: number): void {
    const code = (process.exitCode = problem?.code ?? ownCode)
    const error = problem?.text ?? (code === 0 ? undefined : `the job set exit code ${code}`)
    if (audit) return void (process.exitCode = audit.end(basename(file), code, error, flags.json))
    const durationMs = Math.round(performance.now())
    if (error !== undefined) tellScheduler(error)
    const { date } = slot
    const ending = error === undefined ? "" : `; exit ${code}: ${error}`
    print(
      flags.json
        ? JSON.stringify({ job: file, date, ok: code === 0, exitCode: code, error, durationMs, ...tally.counts })
        : oneLine(
            `${basename(file)} ${date} ${code === 0 ? "ok" : "failed"} in ${durationMs} ms; ${tally.describe()}${ending}`,
          ),
    )
  }

  process.on("exit", summarise).on("uncaughtException", fail)
  // Under a scheduler, a signal to the whole process group is the scheduler's to act on.
  onSignals((name) => scheduled || void halt(`got ${name}`, signalExitCode(name)))
  if (timeoutMs !== undefined)
    setTimeout(() => void halt(`timed out after ${flags.timeout}`, TIMED_OUT), timeoutMs).unref()
  process.on("beforeExit", () => {
    if (!hasReturned) problem ??= { text: "the job waits for something that can never happen", code: exitCodes.failed }
  })

  async function start(): Promise<void> {
    const main = await loadJob(file, args)
    await main?.(slot)
    hasReturned = true
    // A job's function is done when it returns, so a pool that it left open must not keep the process alive.
    if (main) await tally.quiet(SECOND).then(exit)
  }
  start().catch(fail)
}
