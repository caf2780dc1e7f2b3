#!/usr/bin/env node
// The `reprise` command. A file of commands/ only declares: each action imports its work when it runs, so that help
// and a mistyped option load neither Effect nor the engine.
import { Command, CommanderError } from "commander"
import manifest from "../../package.json" with { type: "json" }
import { exitCodes, statusOf } from "../values/statuses.ts"
import * as jobs from "./commands/jobs.ts"
import * as mcp from "./commands/mcp.ts"
import * as serve from "./commands/serve.ts"
import { acceptBeforeCommand } from "./options.ts"
import { endQuietlyOnClosedPipe, note, report } from "./output.ts"

const program = new Command("reprise")
  .description(manifest.description)
  .version(manifest.version)
  .enablePositionalOptions()
  .exitOverride()
  .configureOutput({ outputError: (text) => note(text.trimEnd()) })
  .showHelpAfterError("Add --help to see the options and examples.")

acceptBeforeCommand(program)
for (const commands of [jobs, serve, mcp]) commands.register(program)
endQuietlyOnClosedPipe()

try {
  await program.parseAsync()
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : exitCodes.usage
  else {
    report(error)
    process.exitCode = statusOf(error).exit
  }
}
