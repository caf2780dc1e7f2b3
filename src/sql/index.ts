// `reprise/sql`: a database client whose queries tell the step around them what they read.

import { follow } from "../engine/index.ts"
import { InvalidInput } from "../values/errors.ts"
import { checkOptions } from "../values/options.ts"
import { DATABASE, TrackedDatabase, type TrackOptions } from "./database.ts"
import { type Drizzle, trackDrizzle } from "./drivers/drizzle.ts"
import { type Client, type Pool, trackClient, trackPool } from "./drivers/pg.ts"
import { type Sql, trackPostgres } from "./drivers/postgres.ts"
import { parserLoading } from "./parser.ts"

export type { TrackOptions }

const OPTIONS = new Set(["watch"])

const hasMethods = (value: unknown, ...names: string[]): boolean =>
  names.every((name) => typeof (value as Record<string, unknown> | undefined)?.[name] === "function")

function trackDriver(client: object, database: TrackedDatabase): object {
  if (typeof client === "function" && hasMethods(client, "unsafe", "batch", "reserve"))
    return trackPostgres(client as Sql, database)
  if (hasMethods(client, "query", "connect") && "totalCount" in client)
    return trackPool(client as unknown as Pool, database)
  if (hasMethods(client, "query", "escapeIdentifier")) return trackClient(client as Client, database)
  throw new InvalidInput(
    "track(client)",
    "needs a client of `postgres` 4, a Pool or Client of `pg`, or a drizzle database on one of them. Give any other library a tracked Pool.",
  )
}

/**
 * Gives a client on which every query adds the tables that it reads to the step around it. A step that read
 * something which cannot be followed is reused only under a `ttl` of its own. A drizzle database is changed in place.
 */
export function track<T extends object>(client: T, options: TrackOptions = {}): T {
  checkOptions(options, "track", OPTIONS)
  if (options.watch !== undefined && typeof options.watch !== "boolean")
    throw new InvalidInput("watch", "must be true or false.")
  void parserLoading()
  follow()
  const tracked = (driver: { [DATABASE]?: TrackedDatabase } | undefined) => {
    const known = driver?.[DATABASE]
    const database = known ?? new TrackedDatabase()
    database.configure(options)
    return known ? driver : trackDriver(driver as object, database)
  }
  if (!hasMethods((client as Partial<Drizzle> | undefined)?.session, "prepareQuery", "transaction"))
    return tracked(client) as T
  trackDrizzle(client as unknown as Drizzle, tracked)
  return client
}
