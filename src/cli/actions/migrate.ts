// `reprise migrate`.
import { coreOf } from "../../promise/engine.ts"
import { toStoreError } from "../../store/database.ts"
import { ensureSchema, migrationScript, schemaVersion, storedVersion } from "../../store/migrate.ts"
import { SchemaMismatch } from "../../values/errors.ts"
import type { JsonFlag, StoreFlags } from "../options.ts"
import { print, printJson } from "../output.ts"
import { withProgress } from "../progress.ts"
import { unusedFolder, withEngine } from "../store.ts"

interface Flags extends StoreFlags, JsonFlag {
  readonly check?: boolean
  readonly print?: boolean
}

/** Answers with the version that it found. */
const checkOrMigrate = (flags: Flags): Promise<number> =>
  withEngine(flags, async (engine) => {
    const driver = await coreOf(engine).store.database.driver()
    const found = await storedVersion(driver)
    if (!flags.check) await ensureSchema(driver, true)
    return found
  }).catch((error: unknown) => Promise.reject(toStoreError(error)))

export async function migrate(flags: Flags): Promise<void> {
  if (flags.print) return void process.stdout.write(migrationScript())
  const found = flags.check && unusedFolder(flags) ? 0 : await withProgress("Migrating", () => checkOrMigrate(flags))
  const version = flags.check ? found : schemaVersion
  if (flags.json) printJson({ found, version, expected: schemaVersion })
  if (version !== schemaVersion) throw new SchemaMismatch(found, schemaVersion)
  if (flags.json) return
  print(found === version ? `The schema is current, at version ${version}.` : `Migrated to version ${version}.`)
}
