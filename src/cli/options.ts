// The options and the help that commands share.
import { type Command, InvalidArgumentError, Option } from "commander"

export interface StoreFlags {
  readonly databaseUrl?: string | undefined
  readonly dataDir?: string | undefined
  readonly namespace?: string | undefined
}

export interface JsonFlag {
  readonly json?: boolean | undefined
}

/** An unset shell variable gives an empty value, which must not fall back to another store. */
export function filled(value: string): string {
  if (value.trim() === "") throw new InvalidArgumentError("It is empty.")
  return value
}

/** A database's URL in the wrong place would become a file's name, password and all. */
export function path(value: string): string {
  if (/^\w{2,}:\/\//.test(value)) throw new InvalidArgumentError("It is a URL. A database goes after --database-url.")
  return filled(value)
}

/** The parser of an option that may be given several times. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value]

/** A second namespace is refused. If the last one won, the others would silently be skipped, or a token would reach the wrong one. */
function oneNamespace(value: string, earlier: string | undefined): string {
  if (earlier !== undefined && earlier !== value) throw new InvalidArgumentError("A command takes one namespace.")
  return filled(value)
}

const storeOptions = (): Option[] =>
  [
    new Option("--database-url <url>", "Postgres (default: REPRISE_DATABASE_URL, else DATABASE_URL)")
      .argParser(filled)
      .conflicts("dataDir"),
    new Option("--data-dir <folder>", "the embedded store (default: REPRISE_DATA_DIR, else .reprise)").argParser(path),
    new Option("-n, --namespace <name>", 'the tenant (default: "default")').argParser(oneNamespace),
    new Option("--env-file <file>", "variables that the environment does not set (may be repeated)").argParser(
      repeated,
    ),
  ].map((option) => option.helpGroup("Store:"))

const jsonOption = () => new Option("--json", "print JSON, for programs")

/** Adds the options of `StoreFlags`, and `--env-file`, which is loaded before the action runs. */
export const withStoreOptions = (command: Command): Command =>
  storeOptions().reduce((same, option) => same.addOption(option), command)

export const withJson = (command: Command): Command => command.addOption(jsonOption())

/** Each example is a whole command line. */
export const withExamples = (command: Command, ...examples: string[]): Command =>
  command.addHelpText("after", `\nExamples:\n${examples.map((line) => `  ${line}`).join("\n")}`)

/** A command that works on a store and has `--json`. */
export const storeCommand = (program: Command, usage: string, summary: string, ...examples: string[]): Command =>
  withExamples(withJson(withStoreOptions(program.command(usage).description(summary))), ...examples)

export const allNamespaces = (): Option =>
  new Option("-A, --all-namespaces", "every namespace").conflicts("namespace").helpGroup("Store:")

/** An option's parser for a whole number within bounds. */
export const wholeNumber =
  (min: number, max: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text.trim()) && Number(text) >= min && Number(text) <= max) return Number(text)
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`)
  }

export const hasOption = (command: Command, flag: string | undefined): boolean =>
  command.options.some(({ long }) => long === flag)

/** Lets `reprise --data-dir x list` mean `reprise list --data-dir x`. */
export function acceptBeforeCommand(program: Command): void {
  const shared = [...storeOptions(), jsonOption()]
  for (const option of shared) program.addOption(option.hideHelp())
  program.hook("preSubcommand", (_, command) => {
    for (const option of shared) {
      const name = option.attributeName()
      const value: unknown = program.getOptionValue(name)
      if (value === undefined) continue
      if (!hasOption(command, option.long)) command.error(`error: ${command.name()} has no option '${option.long}'`)
      command.setOptionValueWithSource(name, value, "cli")
    }
  })
}
