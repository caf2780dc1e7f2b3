// Finds a job, and gives it the same variables and the same store wherever it is started from. Cron starts it in the
// home folder with next to no environment.
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs"
import { delimiter, dirname, join, resolve } from "node:path"
import { parseEnv } from "node:util"
import { unnamedStore } from "../../store/location.ts"
import { InvalidInput } from "../../values/errors.ts"
import { messageOf } from "../../values/thrown.ts"
import type { JsonFlag, StoreFlags } from "../options.ts"

export interface JobFlags extends StoreFlags, JsonFlag {
  readonly envFile?: readonly string[] | undefined
  readonly timezone?: string | undefined
  readonly timeout?: string | undefined
}

/** The nearest folder around `path` that holds one of these names. */
export function nearest(path: string, ...names: string[]): string | undefined {
  const folder = dirname(path)
  if (folder === path) return undefined
  return names.some((name) => existsSync(join(folder, name))) ? folder : nearest(folder, ...names)
}

export function findJob(job: string): string {
  const file = resolve(job)
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new InvalidInput("The job", `${file} is not a file. In a crontab, give its full path.`)
  return realpathSync(file)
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

/** Changes `process.env`, so that engines which the job makes itself, and its child processes, find the store too. */
export function prepareEnvironment(file: string, { envFile = [], databaseUrl, dataDir }: JobFlags): void {
  const { env } = process
  for (const variables of envFile.map(readEnvFile).reverse())
    for (const [name, value] of Object.entries(variables)) env[name] ??= value

  if (databaseUrl) env.REPRISE_DATABASE_URL = databaseUrl
  if (dataDir) delete env.REPRISE_DATABASE_URL
  const folder = dataDir || env.REPRISE_DATA_DIR
  if (folder) env.REPRISE_DATA_DIR = resolve(folder)
  // An unnamed store lies in the job's project. In the working directory, a run from cron would have other receipts
  // than a run by hand.
  unnamedStore.parent = nearest(file, ".reprise", "package.json") ?? dirname(file)

  const path = (env.PATH ?? "/usr/bin:/bin").split(delimiter).filter(Boolean)
  env.PATH = [...new Set([...path, dirname(process.execPath)])].join(delimiter)
}
