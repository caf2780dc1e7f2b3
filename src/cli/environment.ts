// Gives a command the same variables and the same store as the job that it runs or inspects, wherever it is started.
import { existsSync, readFileSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { parseEnv } from "node:util"
import { unnamedStore } from "../store/location.ts"
import { InvalidInput } from "../values/errors.ts"
import { messageOf } from "../values/thrown.ts"

/** The nearest folder that holds one of these names, from `folder` upwards. */
export function nearest(folder: string, ...names: string[]): string | undefined {
  if (names.some((name) => existsSync(join(folder, name)))) return folder
  return dirname(folder) === folder ? undefined : nearest(dirname(folder), ...names)
}

/** An unnamed store is the project's. In the working directory, a run from cron would have other receipts than one by hand. */
export function useProjectAround(folder: string): void {
  unnamedStore.parent = nearest(folder, ".reprise", "package.json") ?? folder
}

function readEnvFile(file: string): NodeJS.ProcessEnv {
  try {
    // Node 20's parser loses the variable after a line of spaces.
    const text = new TextDecoder()
      .decode(readFileSync(file))
      .replace(/\r\n?/g, "\n")
      .replace(/^[ \t]+(?=$|#)/gm, "")
    const variables = parseEnv(text) as NodeJS.ProcessEnv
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
