// From a command's flags to an engine. Loads the engine, so import it from an action, lazily.
import { existsSync } from "node:fs"
import type { EngineOptions } from "../engine/options.ts"
import { createEngine, type Engine } from "../promise/engine.ts"
import { locate } from "../store/location.ts"
import { NotRecorded } from "../values/errors.ts"
import type { StoreFlags } from "./options.ts"
import { note } from "./output.ts"

export const engineOptions = ({ databaseUrl, dataDir, namespace }: StoreFlags): EngineOptions => ({
  databaseUrl,
  dataDir,
  namespace,
  onWarning: (message) => note(`warning: ${message}`),
})

/** Runs `work` on the store that the flags name, which is made if need be, and closes it. */
export async function withEngine<A>(
  flags: StoreFlags,
  work: (engine: Engine) => Promise<A>,
  options: EngineOptions = {},
): Promise<A> {
  const engine = createEngine({ ...engineOptions(flags), ...options })
  try {
    return await work(engine)
  } finally {
    await engine.close()
  }
}

/** For a command that has no business with a new store: it makes no folder and changes no schema. */
export function withExistingStore<A>(flags: StoreFlags, work: (engine: Engine) => Promise<A>): Promise<A> {
  const location = locate(flags)
  if ("folder" in location && !existsSync(location.folder))
    throw new NotRecorded({
      message: `There is no store in ${location.folder}. Name yours with --data-dir or --database-url, or run a job first.`,
    })
  return withEngine(flags, work, { migrate: false })
}
