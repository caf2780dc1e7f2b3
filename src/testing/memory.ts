// In-memory databases for tests. Making one takes seconds, so an image of an empty one is kept on disk. A database that a
// test has finished with is wiped and used again.

import { randomUUID } from "node:crypto"
import { mkdir, readFile, rename, writeFile } from "node:fs/promises"
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import { PGlite } from "@electric-sql/pglite"
import { vector } from "@electric-sql/pglite-pgvector"
import manifest from "../../package.json" with { type: "json" }
import type { Driver } from "../store/driver.ts"
import { pgliteDriver } from "../store/embedded/pglite.ts"

const options = { extensions: { vector } }
/** Nothing vacuums the catalogue, so each use leaves the next a little slower. */
const MAX_USES = 50

const WIPE = `do $$
declare
  name text;
begin
  for name in select nspname from pg_namespace where nspname !~ '^pg_' and nspname <> 'information_schema' loop
    execute format('drop schema if exists %I cascade', name);
  end loop;
  for name in select rolname from pg_roles where oid >= 16384 loop
    execute format('drop owned by %1$I cascade; drop role %1$I', name);
  end loop;
  create schema public;
  grant usage on schema public to public;
end $$`

function imagePath(): string {
  const nodeModules = join(createRequire(import.meta.url).resolve("@electric-sql/pglite"), "../../../..")
  return join(nodeModules, ".cache/reprise", `pglite-${manifest.dependencies["@electric-sql/pglite"]}.tar`)
}

async function keepImage(db: PGlite, path: string): Promise<void> {
  const draft = `${path}.${randomUUID()}`
  await mkdir(dirname(path), { recursive: true })
  await writeFile(draft, new Uint8Array(await (await db.dumpDataDir("none")).arrayBuffer()))
  await rename(draft, path)
}

async function create(): Promise<PGlite> {
  const path = imagePath()
  try {
    return await PGlite.create({ ...options, loadDataDir: new Blob([await readFile(path)]) })
  } catch {
    const db = await PGlite.create(options)
    // The image only saves time, and node_modules may be read-only.
    await keepImage(db, path).catch(() => {})
    return db
  }
}

interface Instance {
  readonly db: PGlite
  readonly inner: Driver
  /** PGlite's own conversions, which the driver turns off. */
  readonly types: Pick<PGlite, "parsers" | "serializers">
  uses: number
}

function instanceOf(db: PGlite): Instance {
  const types = { parsers: db.parsers, serializers: db.serializers }
  return { db, types, inner: pgliteDriver(db), uses: 0 }
}

const spare: Instance[] = []

export interface MemoryDatabase {
  /** Closing it does nothing: the data lasts until `release`. */
  readonly driver: Driver
  /** The rows of the last statement, with numbers, dates and JSON as such. */
  readonly query: (sql: string, params: readonly unknown[] | undefined) => Promise<unknown[]>
  readonly release: () => Promise<void>
}

export async function emptyDatabase(): Promise<MemoryDatabase> {
  const instance = spare.pop() ?? instanceOf(await create())
  const { db, inner, types } = instance
  // Postgres leaves a timer for its statistics running, which would keep the process alive.
  const stopTimers = () => (db.Module as unknown as { _clear_setitimer: () => void })._clear_setitimer()
  const driver: Driver = {
    ...inner,
    call: (sql, params) => inner.call(sql, params).finally(stopTimers),
    run: (statements) => inner.run(statements).finally(stopTimers),
    script: (sql) => inner.script(sql).finally(stopTimers),
    close: async () => {},
  }
  await driver.script("set timezone = 'UTC'")

  async function query(sql: string, params: readonly unknown[] | undefined): Promise<unknown[]> {
    const result = params ? db.query(sql, [...params], types) : db.exec(sql, types).then((results) => results.at(-1))
    return (await result.finally(stopTimers))?.rows ?? []
  }

  async function release(): Promise<void> {
    if (++instance.uses === MAX_USES) return db.close()
    for (const sql of ["rollback", "discard all", WIPE]) await driver.script(sql)
    spare.push(instance)
  }
  return { driver, query, release: () => release().catch(() => db.close()) }
}
