// `reprise run` and `reprise schedule`.
import { type Command, InvalidArgumentError, Option } from "commander"
import type { RunFlags } from "../jobs/run.ts"
import type { ScheduleFlags } from "../jobs/schedule.ts"
import { wholeNumber, withExamples, withJson, withStoreOptions } from "../options.ts"

const withJob = (command: Command): Command =>
  withJson(withStoreOptions(command))
    .argument("<job>", "a TypeScript or JavaScript file: its default function, or else its top-level code")
    .argument("[args...]", "the job's own arguments, after --")
    .option("--timeout <duration>", 'stop a job that takes longer, such as "10 minutes"')

const withJobOptions = (command: Command): Command =>
  withJob(command).option("--no-writes", "run no write tool: each call of one returns undefined")

const withDate = (command: Command): Command =>
  command
    .option("--timezone <zone>", "the zone of slot.date (default: this machine's)")
    .option("--date <date>", "slot.date, as YYYY-MM-DD (default: today)")

/** A shell splits an expression without quotes, and turns its stars into the names of files. */
function oneArgument(cron: string): string {
  if (/[\s@]/.test(cron)) return cron
  throw new InvalidArgumentError('The expression goes first, in quotes: reprise schedule "0 7 * * *" job.ts')
}

const exitCodes = `
Exit codes:
  0 done   1 the job failed   2 bad usage   3 not recorded (offline)   4 a write is in doubt
  69 the store is down   75 busy, try later   78 run reprise migrate   124 timed out   128+N signal N`

export function register(program: Command): void {
  withExamples(
    withDate(
      withJobOptions(program.command("run").description("run a job once and print a summary, for cron or a CronJob")),
    )
      .option("--mode <mode>", "auto, refresh, off or offline, for tasks that name none")
      .addHelpText("after", exitCodes),
    "reprise run report.ts",
    "reprise run /srv/app/report.ts --env-file /srv/app/.env --timezone America/Los_Angeles",
    "reprise run report.ts --date 2027-01-04 -- acme",
  ).action(async (job: string, args: string[], flags: RunFlags) =>
    (await import("../jobs/run.ts")).run(job, args, flags),
  )

  withExamples(
    withDate(
      withJob(program.command("audit").description("compare a job's stored results with live ones, and run no write")),
    ).addHelpText("after", `${exitCodes}\n  5 a stored result is wrong; 3 also means that nothing could be checked`),
    "reprise audit report.ts",
    "reprise audit report.ts --date 2027-01-04 --json -- acme",
  ).action(async (job: string, args: string[], flags: RunFlags) =>
    (await import("../jobs/run.ts")).run(job, args, { ...flags, mode: "audit" }),
  )

  withExamples(
    withJobOptions(
      program
        .command("schedule")
        .description("run a job on a cron expression, each slot once across all workers")
        .argument("<cron>", 'in quotes, such as "30 7 * * mon-fri" or @daily', oneArgument),
    )
      .option("--timezone <zone>", "the zone of the expression and of slot.date (default: UTC)")
      .option("--name <name>", "workers of one name share the slots (default: the job's package, path and arguments)")
      .addOption(
        new Option("--catch-up <policy>", "which late slots still run (default: latest)").choices([
          "latest",
          "all",
          "none",
        ]),
      )
      .option("--retries <count>", "further attempts after a failure (default: 3)", wholeNumber(0, 1000))
      .option("--retry-delay <duration>", "the first pause, which then doubles (default: 30 seconds)")
      .option("--lease <duration>", "how long a slot outlasts its worker's last heartbeat (default: 30 seconds)")
      .option("--grace <duration>", "how long a job may go on after SIGTERM (default: 20 seconds)")
      .option("--from <date>", "backfill: run the past slots from this local date, then exit")
      .option("--to <date>", "backfill: the last date (default: the same day)")
      .option("--again", "backfill: also the slots that are done")
      .option("--dry-run", "print the next five slots, or those of --from and --to, and run nothing"),
    'reprise schedule "0 7 * * *" report.ts --timezone Europe/Berlin',
    'reprise schedule "0 7 * * *" report.ts --timezone Europe/Berlin --from 2027-01-01 --to 2027-01-07',
    "reprise sql \"select * from reprise.slots where status <> 'done'\"",
  ).action(async (cron: string, job: string, args: string[], flags: ScheduleFlags) =>
    (await import("../jobs/schedule.ts")).schedule(cron, job, args, flags),
  )
}
