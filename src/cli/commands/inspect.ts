// The commands that only read a store.
import { type Command, Option } from "commander"
import { allNamespaces, repeated, storeCommand, wholeNumber } from "../options.ts"

const recordings = () => import("../actions/recordings.ts")
const KEY = "a task key, its job and parts (the latest that matches), or the beginning of only one key"
const FULL = "print arguments and results whole"

const withPaging = (command: Command, searched = "the key or its parts"): Command =>
  command
    .argument("[words...]", `words that ${searched} contain`)
    .option("--limit <n>", "the most to show", wholeNumber(1, 10_000), 50)
    .option("--cursor <next>", "go on from an earlier page")
    .addOption(allNamespaces())

export function register(program: Command): void {
  withPaging(
    storeCommand(
      program,
      "list",
      "list recordings, the latest first",
      "reprise list",
      "reprise list revenue acme --status stale",
      "reprise list --all-namespaces --json",
    ),
  )
    .addOption(new Option("--status <status>", "only these").choices(["fresh", "stale", "expired"]))
    .action(async (words, flags) => (await recordings()).list(words, flags))

  withPaging(
    storeCommand(
      program,
      "runs",
      "list runs, the latest first, and why each one missed",
      "reprise runs acme 2027-01-03",
      "reprise runs --outcome failed",
    ),
  )
    .addOption(new Option("--outcome <outcome>", "only these").choices(["hit", "partial", "miss", "failed"]))
    .action(async (words, flags) => (await recordings()).runs(words, flags))

  storeCommand(
    program,
    "show",
    "draw the steps of a recording, or of a run that failed",
    "reprise show daily-report --full",
    "reprise show revenue acme --step 2 > result.json",
    "reprise show --run RUN",
  )
    .argument("[key...]", KEY)
    .option("--full", FULL)
    .option("--step <n>", "print only this step's result, whole, as JSON", wholeNumber(0, 1e9))
    .addOption(new Option("--run <id>", "a run from `reprise runs --outcome failed`").conflicts("step"))
    .action(async (words, flags) => (await recordings()).show(words, flags))

  storeCommand(
    program,
    "why",
    "say why the last run failed, and which steps the next would not replay",
    "reprise why daily-report",
    "reprise why revenue acme 2027-01-03",
  )
    .argument("<key...>", KEY)
    .action(async (words, flags) => (await recordings()).why(words, flags))

  storeCommand(program, "diff", "compare a recording with the one before", "reprise diff daily-report")
    .argument("<key...>", KEY)
    .option("--full", "print every difference, and each one whole")
    .action(async (words, flags) => (await recordings()).diff(words, flags))

  withPaging(
    storeCommand(program, "mismatches", "list the stored results that proved wrong", "reprise mismatches revenue"),
    "the tool, the task key, the arguments or the key spaces",
  ).action(async (words, flags) => (await import("../actions/audits.ts")).mismatches(words, flags))

  storeCommand(
    program,
    "doctor",
    "find wrong key spaces, broken watches and waste, each with its fix",
    "reprise doctor",
  )
    .addOption(allNamespaces())
    .action(async (flags) => (await import("../actions/audits.ts")).doctor(flags))

  storeCommand(
    program,
    "plan",
    "show the plan that was learned from a job's runs",
    "reprise plan",
    "reprise plan daily-report",
  )
    .argument("[job]", "the first part of taskKeyFor (default: list the jobs)")
    .action(async (job, flags) => (await import("../actions/plan.ts")).plan(job, flags))

  storeCommand(
    program,
    "stats",
    "show what caching has saved, per tool",
    "reprise stats",
    'reprise stats --since "7 days" --top 5',
    "reprise stats --since 2027-01-01 --until 2027-02-01 --json",
  )
    .option("--since <when>", 'a time ago such as "7 days", or a date in UTC (default: the first call)')
    .option("--until <when>", "the same (default: now)")
    .option("--top <n>", "the most tools to show (default: 100)", wholeNumber(1, 100_000))
    .addOption(allNamespaces())
    .action(async (flags) => (await import("../actions/stats.ts")).stats(flags))

  storeCommand(
    program,
    "sql",
    "run one SQL statement, on either kind of store",
    `reprise sql "select task_key, hits from reprise.trajectories"`,
    `reprise sql 'select * from reprise.steps where tool = $1' --param refund --json`,
    "reprise sql --file report.sql",
  )
    .argument("[statement]", "default: standard input")
    .option("-f, --file <file>", "read the statement from a file")
    .option("-p, --param <value>", "the value of $1; again for $2", repeated)
    .option("--write", "let the statement change the database")
    .action(async (statement, flags) => (await import("../actions/sql.ts")).sql(statement, flags))
}
