// Which store an engine uses. The environment is read on first use, after a program has had time to load its .env.
import { resolve } from "node:path"
import { InvalidInput } from "../values/errors.ts"
import { unnamedFolder } from "../values/project.ts"
import { codeOf, type Driver } from "./driver.ts"
import { checkUrl, malformedUrl, serverAt } from "./url.ts"

export type Location = { readonly url: string } | { readonly folder: string }

export function locate(options: { databaseUrl?: string | undefined; dataDir?: string | undefined }): Location {
  const { databaseUrl, dataDir } = options
  const { env } = process
  const url = (databaseUrl || (dataDir ? undefined : env.REPRISE_DATABASE_URL || env.DATABASE_URL))?.trim()
  if (url) return { url: checkUrl(url) }
  const folder = dataDir || env.REPRISE_DATA_DIR
  if (!folder && env.NODE_ENV === "production")
    throw new InvalidInput(
      "The store",
      "must be named under NODE_ENV=production, because a disk per instance would split the receipts. Set REPRISE_DATABASE_URL, or REPRISE_DATA_DIR for a single machine.",
    )
  return { folder: folder ? resolve(folder) : unnamedFolder() }
}

/** Each driver is loaded only if it is used. */
export async function openDriver(
  location: Location,
  { timeoutMs, connections }: { timeoutMs: number; connections: number },
): Promise<Driver> {
  if ("folder" in location) {
    const { prepareFolder } = await import("./embedded/layout.ts")
    const { embeddedDriver } = await import("./embedded/client.ts")
    return embeddedDriver(prepareFolder(location.folder))
  }
  const { postgresDriver } = await import("./postgres.ts")
  const server = serverAt(location.url)
  try {
    // One of the connections is left for the backup heartbeat, in case the role may open no more than these.
    return postgresDriver({ server, timeoutMs, connections: Math.max(1, connections - 1) })
  } catch (error) {
    // The driver's own message may quote the URL, password and all.
    throw malformedUrl(codeOf(error))
  }
}
