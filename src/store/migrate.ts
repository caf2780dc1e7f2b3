// The migrator: one script, one transaction, under a lock, with its ledger in our own schema.
//
// Tables change through the numbered migrations. Functions and views are kept whole in migrations/routines/ and are
// applied again after every migration, so a change to one of them needs a new migration too, even an empty one.
import tables from "../../migrations/0000_tables.sql"
import after2 from "../../migrations/0001_after.sql"
import before2 from "../../migrations/0001_before.sql"
import tables2 from "../../migrations/0001_tables.sql"
import audits from "../../migrations/routines/audits.sql"
import cache from "../../migrations/routines/cache.sql"
import clock from "../../migrations/routines/clock.sql"
import leases from "../../migrations/routines/leases.sql"
import marks from "../../migrations/routines/marks.sql"
import outside from "../../migrations/routines/outside.sql"
import plans from "../../migrations/routines/plans.sql"
import probes from "../../migrations/routines/probes.sql"
import reports from "../../migrations/routines/reports.sql"
import resolutions from "../../migrations/routines/resolutions.sql"
import retention from "../../migrations/routines/retention.sql"
import runs from "../../migrations/routines/runs.sql"
import schedule from "../../migrations/routines/schedule.sql"
import semantic from "../../migrations/routines/semantic.sql"
import settle from "../../migrations/routines/settle.sql"
import storage from "../../migrations/routines/storage.sql"
import tasks from "../../migrations/routines/tasks.sql"
import tracked from "../../migrations/routines/tracked.sql"
import views from "../../migrations/routines/views.sql"
import watch from "../../migrations/routines/watch.sql"
import watchState from "../../migrations/routines/watch-state.sql"
import watchTemplates from "../../migrations/routines/watch-templates.sql"
import watchTrigger from "../../migrations/routines/watch-trigger.sql"
import writes from "../../migrations/routines/writes.sql"
import { SchemaMismatch } from "../values/errors.ts"
import { codeOf, type Driver } from "./driver.ts"

/** One for each schema version. Hand-written steps stand before and after the changes that drizzle generates. */
const migrations = [tables, [before2, tables2, after2].join("\n")]

const routines = [
  storage,
  clock,
  marks,
  outside,
  settle,
  watchTemplates,
  watchState,
  watchTrigger,
  tracked,
  probes,
  cache,
  leases,
  tasks,
  writes,
  resolutions,
  retention,
  semantic,
  // Views come after the functions that they call.
  views,
  runs,
  watch,
  reports,
  schedule,
  plans,
  audits,
]

export const schemaVersion: number = migrations.length

const applyOnce = (version: number, sql: string) => `
  if not exists (select from reprise._migrations where version >= ${version}) then
    execute $migration$\n${sql}\n$migration$;
    insert into reprise._migrations (version) values (${version});
  end if;`

/** Safe to run on any older schema, on a current one, and from many processes at once. */
export const migrationScript = (): string => `begin isolation level read committed;
select pg_advisory_xact_lock(8243118303933133157);
do $migrate$
begin
  if to_regnamespace('reprise') is null then create schema reprise; end if;
  if to_regclass('reprise._migrations') is null then
    create table reprise._migrations (version integer primary key, applied_at timestamptz not null default now());
  end if;${migrations
    .map((sql, index) => {
      const statements = [sql.replace(`CREATE SCHEMA "reprise";`, ""), ...(index + 1 === schemaVersion ? routines : [])]
      return applyOnce(index + 1, statements.join("\n"))
    })
    .join("")}
end $migrate$;
commit;
`

const UNDEFINED_TABLE = "42P01"
const INSUFFICIENT_PRIVILEGE = "42501"

/** 0 for a database that Reprise has never used. */
export async function storedVersion(driver: Driver): Promise<number> {
  try {
    return Number((await driver.call("select max(version)::text from reprise._migrations", []))[0])
  } catch (error) {
    if (codeOf(error) === UNDEFINED_TABLE) return 0
    throw error
  }
}

export async function ensureSchema(driver: Driver, migrate: boolean): Promise<void> {
  let found = await storedVersion(driver)
  if (found < schemaVersion && migrate) {
    await driver.script(migrationScript()).catch((error: unknown) => {
      if (codeOf(error) !== INSUFFICIENT_PRIVILEGE) throw error
    })
    found = await storedVersion(driver)
  }
  if (found !== schemaVersion) throw new SchemaMismatch(found, schemaVersion)
}
