// Gives a command the same variables as the job that it runs or inspects, wherever it is started.
import { readFileSync } from "node:fs"
import { dirname, resolve } from "node:path"
import { parseEnv } from "node:util"
import { decodeFile } from "../values/decode.ts"
import { InvalidInput } from "../values/errors.ts"
import { messageOf } from "../values/thrown.ts"

function readEnvFile(file: string): NodeJS.ProcessEnv {
  try {
    // Node 20's parser loses the variable after a line of spaces.
    const text = decodeFile(readFileSync(file))
      .replace(/\r\n?/g, "\n")
      .replace(/^[ \t]+(?=$|#)/gm, "")
    // It also takes a line without "=" for the beginning of the next name.
    const variables: NodeJS.ProcessEnv = Object.fromEntries(
      Object.entries(parseEnv(text)).map(([name, value]) => [name.replace(/^.*\n\s*(export )?/s, ""), value]),
    )
    if (variables.REPRISE_DATA_DIR) variables.REPRISE_DATA_DIR = resolve(dirname(file), variables.REPRISE_DATA_DIR)
    return variables
  } catch (error) {
    throw new InvalidInput("--env-file", `cannot be read: ${messageOf(error)}`)
  }
}

/** The environment wins over the files, and a later file over an earlier one. */
export function loadEnvFiles(files: readonly string[]): void {
  for (const variables of files.map(readEnvFile).reverse())
    for (const [name, value] of Object.entries(variables)) process.env[name] ??= value
}
