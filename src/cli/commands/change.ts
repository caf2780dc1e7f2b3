// The commands that change a store, or carry it to another.
import { type Command, Option } from "commander"
import { allNamespaces, filled, path, repeated, storeCommand, wholeNumber } from "../options.ts"

const admin = () => import("../actions/admin.ts")
const transfer = () => import("../actions/transfer.ts")

export function register(program: Command): void {
  storeCommand(
    program,
    "invalidate",
    "outdate every result that read these key spaces",
    "reprise invalidate orders/acme prices",
    "reprise invalidate '*' --all-namespaces",
  )
    .argument("<spaces...>", "paths such as orders/acme", (space, earlier?: string[]) =>
      repeated(filled(space), earlier),
    )
    .addOption(allNamespaces())
    .action(async (spaces, flags) => (await admin()).invalidate(spaces, flags))

  storeCommand(
    program,
    "forget",
    "drop a recording or a plan, but no receipt",
    "reprise forget report-2027-01-04",
    "reprise forget daily-report",
  )
    .argument("<key>", "a whole task key, or the job whose plan to drop")
    .action(async (key, flags) => (await admin()).forget(key, flags))

  storeCommand(
    program,
    "resolve",
    "list the writes in doubt, or settle one",
    "reprise resolve",
    `reprise resolve RECEIPT --try 1 --done --result '{"id": "re_17"}'`,
    "reprise resolve RECEIPT --try 2 --retry",
  )
    .argument("[receipt]", "the id in the error, or in the list")
    .addOption(new Option("--done", "it took effect: later tries get its result").conflicts("retry"))
    .addOption(new Option("--result <json>", "that result (default: undefined)").conflicts("retry"))
    .option("--retry", "it did not take effect: the next try runs it")
    .option("--try <n>", "the try that you looked into, as the error and the list number it", wholeNumber(1, 1e9))
    .option("--correct", "replace an earlier answer about this try")
    .action(async (receipt, flags) => (await admin()).resolve(receipt, flags))

  storeCommand(
    program,
    "prune",
    "remove what is past retention now, in every namespace",
    "reprise prune",
    'reprise prune --older-than "7 days"',
  )
    .option("--older-than <duration>", "in place of the retention; live results and receipts stay")
    .action(async (flags) => (await admin()).prune(flags))

  storeCommand(
    program,
    "migrate",
    "make or update the store's schema",
    "reprise migrate",
    "reprise migrate --check",
    "reprise migrate --print > reprise.sql",
  )
    .option("--check", "change nothing, and exit with 78 unless the schema is current")
    .addOption(new Option("--print", "print the SQL, without connecting").conflicts(["check", "json"]))
    .action(async (flags) => (await import("../actions/migrate.ts")).migrate(flags))

  storeCommand(
    program,
    "export",
    "write the whole store, a namespace or some tasks to a file",
    "reprise export backup.jsonl",
    "reprise export --namespace acme | gzip > acme.jsonl.gz",
    "reprise export test/report.fixture.jsonl --key daily-report",
  )
    .argument("[file]", "default: standard output", path)
    .option("-k, --key <key>", "only this task, as a fixture; again for more", repeated)
    .action(async (file, flags) => (await transfer()).exportTo(file, flags))

  storeCommand(
    program,
    "import",
    "add an export to the store, all of it or none",
    "reprise import backup.jsonl",
    'reprise export --data-dir .reprise | reprise import --database-url "$URL"',
  )
    .argument("[file]", "default: standard input", path)
    .action(async (file, flags) => (await transfer()).importFrom(file, flags))
}
