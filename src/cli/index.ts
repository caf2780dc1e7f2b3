#!/usr/bin/env node
import { endQuietlyOnClosedPipe } from "./output.ts"
import { runCommand } from "./program.ts"

endQuietlyOnClosedPipe()
await runCommand(process.argv.slice(2))
