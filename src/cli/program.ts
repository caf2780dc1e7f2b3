// The `reprise` command. The files in commands/ only declare the commands. Each action imports its code when it runs, so
// that `--help` and a mistyped option load neither Effect nor the engine.
import { Command, CommanderError } from "commander"
import manifest from "../../package.json" with { type: "json" }
import { exitCodes, statusOf } from "../values/statuses.ts"
import * as change from "./commands/change.ts"
import * as inspect from "./commands/inspect.ts"
import * as jobs from "./commands/jobs.ts"
import * as mcp from "./commands/mcp.ts"
import * as serve from "./commands/serve.ts"
import * as text from "./commands/text.ts"
import { acceptBeforeCommand, hasOption, withExamples } from "./options.ts"
import { note, report } from "./output.ts"

function makeProgram(): Command {
  const program = new Command("reprise")
    .description(manifest.description)
    .version(manifest.version)
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: (message) => note(message.trimEnd()) })
    .showHelpAfterError("Add --help to see the options and examples.")

  acceptBeforeCommand(program)
  program.hook("preAction", async (_, command) => {
    if (!hasOption(command, "--env-file")) return
    const { loadEnvFiles } = await import("./environment.ts")
    const { useProjectAround } = await import("../values/project.ts")
    loadEnvFiles(command.opts<{ envFile?: string[] }>().envFile ?? [])
    useProjectAround(process.cwd())
  })
  const groups = { Run: [jobs, serve, mcp], Inspect: [inspect], Change: [change], Text: [text] }
  for (const [heading, files] of Object.entries(groups))
    for (const { register } of files) register(program.commandsGroup(`${heading}:`))
  withExamples(program, "reprise run job.ts", "reprise list", "reprise why daily-report", "reprise help export")
  return program
}

/** Runs one command line, given as the words after `reprise`. A failure is printed, and sets the exit code. */
export async function runCommand(args: readonly string[]): Promise<void> {
  try {
    await makeProgram().parseAsync(args, { from: "user" })
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : exitCodes.usage
    else {
      report(error)
      process.exitCode = statusOf(error).exit
    }
  }
}
