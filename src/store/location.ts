// Which store an engine uses. The environment is read on first use, after a program has had time to load its .env.
import { resolve } from "node:path"
import { InvalidInput } from "../values/errors.ts"
import { type Driver, malformedUrl } from "./driver.ts"
import { unnamedFolder } from "./project.ts"

export type Location = { readonly url: string } | { readonly folder: string }

const prismaSetting = /^(schema|connection_limit|pool_timeout|socket_timeout|pgbouncer|statement_cache_size)=/

/** `DATABASE_URL` is often Prisma's, and a server refuses the settings that only Prisma knows. */
const withoutPrismaSettings = (url: string): string =>
  url.replace(/\?(.*)/, (_, query: string) => {
    const kept = query.split("&").filter((setting) => !prismaSetting.test(setting))
    return kept.length > 0 ? `?${kept.join("&")}` : ""
  })

export function locate(options: { databaseUrl?: string | undefined; dataDir?: string | undefined }): Location {
  const { databaseUrl, dataDir } = options
  const { env } = process
  const url = (databaseUrl || (dataDir ? undefined : env.REPRISE_DATABASE_URL || env.DATABASE_URL))?.trim()
  if (url) {
    if (!/^postgres(ql)?:\/\//i.test(url))
      throw new InvalidInput(
        "The database URL",
        "must start with postgres://. If DATABASE_URL belongs to another database, set REPRISE_DATABASE_URL.",
      )
    // The driver would take part of such a password for a host, and then name it in its errors.
    if (/^[^/]*\/\/[^/?#@]*:[^/?#@]*[/?#][^=]*@/.test(url)) throw malformedUrl()
    return { url: withoutPrismaSettings(url) }
  }
  const folder = dataDir || env.REPRISE_DATA_DIR
  if (!folder && env.NODE_ENV === "production")
    throw new InvalidInput(
      "The store",
      "must be named under NODE_ENV=production, because a disk per instance would split the receipts. Set REPRISE_DATABASE_URL, or REPRISE_DATA_DIR for a single machine.",
    )
  return { folder: folder ? resolve(folder) : unnamedFolder() }
}

export const openDriver = async (
  location: Location,
  options: { timeoutMs: number; connections: number },
): Promise<Driver> =>
  "url" in location
    ? (await import("./postgres.ts")).postgresDriver(location.url, options)
    : (await import("./embedded/client.ts")).embeddedDriver(location.folder)
