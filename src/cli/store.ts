// From a command's flags to an engine. Loads the engine, so import it from an action, lazily.

import { existsSync } from "node:fs"
import { join } from "node:path"
import type * as Effect from "effect/Effect"
import type { Engine as Core } from "../engine/index.ts"
import { toPromise } from "../promise/bridge.ts"
import { coreOf, createEngine, type Engine } from "../promise/engine.ts"
import type { EngineOptions } from "../runtime/options.ts"
import { locate } from "../store/location.ts"
import { NotRecorded, SchemaMismatch } from "../values/errors.ts"
import { inNamespace } from "../values/text.ts"
import type { StoreFlags } from "./options.ts"
import { note } from "./output.ts"

export const engineOptions = ({ databaseUrl, dataDir, namespace }: StoreFlags): EngineOptions => ({
  databaseUrl,
  dataDir,
  ...inNamespace(namespace),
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

/** The embedded store's folder, if that is what the flags name and nothing has used it yet. */
export function unusedFolder(flags: StoreFlags): string | undefined {
  const location = locate(flags)
  return "folder" in location && !existsSync(join(location.folder, "embedded")) ? location.folder : undefined
}

const noStore = (place: string) =>
  new NotRecorded({
    message: `There is no store in ${place}. Name yours with --data-dir or --database-url, or make one with \`reprise migrate\`.`,
  })

/** For a command that needs an existing store. It makes no folder and changes no schema. */
export async function withExistingStore<A>(flags: StoreFlags, work: (engine: Engine) => Promise<A>): Promise<A> {
  const folder = unusedFolder(flags)
  if (folder) throw noStore(folder)
  return withEngine(flags, work, { migrate: false }).catch((error: unknown) => {
    throw error instanceof SchemaMismatch && error.found === 0 ? noStore("this database") : error
  })
}

/** Runs one of the engine's own operations on an existing store. */
export const onStore = <A>(
  flags: StoreFlags,
  operation: (engine: Core) => Effect.Effect<A, unknown>,
  signal?: AbortSignal,
): Promise<A> => withExistingStore(flags, (engine) => toPromise(() => operation(coreOf(engine)), signal))
