// The commands that only read a store.
import { type Command, Option } from "commander"
import { allNamespaces, repeated, storeCommand, wholeNumber } from "../options.ts"

const recordings = () => import("../actions/recordings.ts")
const KEY = "a task key, or the beginning of only one"
const FULL = "print arguments and results whole"

export function register(program: Command): void {
  storeCommand(
    program,
    "list",
    "list recordings, the latest first",
    "reprise list",
    "reprise list daily-report --status stale",
    "reprise list --all-namespaces --json",
  )
    .argument("[search]", "text that the key contains")
    .addOption(new Option("--status <status>", "only these").choices(["fresh", "stale", "expired"]))
    .option("--limit <n>", "the most to show", wholeNumber(1, 10_000), 50)
    .option("--cursor <next>", "go on from an earlier page")
    .addOption(allNamespaces())
    .action(async (search, flags) => (await recordings()).list(search, flags))

  storeCommand(program, "show", "draw a recording's steps", "reprise show daily-report", "reprise show daily --full")
    .argument("<key>", KEY)
    .option("--full", FULL)
    .action(async (key, flags) => (await recordings()).show(key, flags))

  storeCommand(program, "why", "say which steps the next run would not replay, and why", "reprise why daily-report")
    .argument("<key>", KEY)
    .action(async (key, flags) => (await recordings()).why(key, flags))

  storeCommand(program, "diff", "compare a recording with the one before", "reprise diff daily-report")
    .argument("<key>", KEY)
    .option("--full", FULL)
    .action(async (key, flags) => (await recordings()).diff(key, flags))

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
    .option("--top <n>", "the most tools to show", wholeNumber(1, 100_000), 20)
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
