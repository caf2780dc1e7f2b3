// A test engine's store: an empty database, migrated, on the test's clock, and with the fixture in it.
import * as Effect from "effect/Effect"
import { toPromise } from "../promise/bridge.ts"
import { closeEngine, openEngine } from "../runtime/engine.ts"
import type { Driver } from "../store/driver.ts"
import { migrationScript } from "../store/migrate.ts"
import type { Clock } from "./clock.ts"
import { emptyDatabase, type MemoryDatabase } from "./memory.ts"

/** The import needs an engine of its own, because the test's engine waits until the fixture is loaded. */
async function load(driver: Driver, fixture: string): Promise<void> {
  const { importStore } = await import("../transfer/import.ts")
  const loader = openEngine({ retention: "forever" }, async () => driver)
  await toPromise(() => Effect.ensuring(importStore(loader, fixture), closeEngine(loader)))
}

export async function openStore(clock: Clock, fixture: string | undefined): Promise<MemoryDatabase> {
  const start = clock.definition()
  const database = await emptyDatabase()
  try {
    // The routines are known to be sound, and checking them again would take a quarter of the time.
    await database.driver.script(
      `set check_function_bodies = off; ${migrationScript()}${start} reset check_function_bodies`,
    )
    if (fixture !== undefined) await load(database.driver, fixture)
    return database
  } catch (error) {
    await database.release()
    throw error
  }
}
