// Finds a job and makes its environment. Cron starts it in the home folder with next to no variables.
import { realpathSync, statSync } from "node:fs"
import { delimiter, dirname, resolve } from "node:path"
import { InvalidInput } from "../../values/errors.ts"
import { useProjectAround } from "../../values/project.ts"
import type { JsonFlag, StoreFlags } from "../options.ts"

export interface JobFlags extends StoreFlags, JsonFlag {
  readonly timezone?: string | undefined
  readonly timeout?: string | undefined
}

export function findJob(job: string): string {
  const file = resolve(job)
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new InvalidInput("The job", `${file} is not a file. In a crontab, give its full path.`)
  return realpathSync(file)
}

/** Changes `process.env`, so that engines which the job makes itself, and its child processes, find the store too. */
export function prepareEnvironment(file: string, { databaseUrl, dataDir }: StoreFlags): void {
  const { env } = process
  if (databaseUrl) env.REPRISE_DATABASE_URL = databaseUrl
  if (dataDir) delete env.REPRISE_DATABASE_URL
  const folder = dataDir || env.REPRISE_DATA_DIR
  if (folder) env.REPRISE_DATA_DIR = resolve(folder)
  useProjectAround(dirname(file))

  const path = (env.PATH ?? "/usr/bin:/bin").split(delimiter).filter(Boolean)
  env.PATH = [...new Set([...path, dirname(process.execPath)])].join(delimiter)
}
