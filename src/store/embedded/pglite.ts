// PGlite as a driver, made durable: it does not sync by default, and a first start that is killed leaves half a folder.
import * as fs from "node:fs"
import { dirname, join } from "node:path"
import { PGlite, type PGliteOptions, type Transaction } from "@electric-sql/pglite"
import { vector } from "@electric-sql/pglite-pgvector"
import type { Cell, Driver, Statement, Table } from "../driver.ts"

const options = {
  extensions: { vector },
  startParams: [
    ...PGlite.defaultStartParams.filter((param) => param !== "-F"),
    ...["wal_sync_method=fsync", "timezone=UTC", "max_wal_size=64MB", "min_wal_size=32MB"].flatMap((s) => ["-c", s]),
  ],
} satisfies PGliteOptions

function syncPath(path: string): void {
  // Windows cannot open a folder, and has no need to sync one.
  const isFolder = fs.statSync(path).isDirectory()
  if (isFolder && process.platform === "win32") return
  const file = fs.openSync(path, isFolder ? "r" : "r+")
  fs.fsyncSync(file)
  fs.closeSync(file)
}

async function createFolder(folder: string): Promise<void> {
  const draft = `${folder}.draft`
  fs.rmSync(draft, { recursive: true, force: true })
  await (await PGlite.create(draft, options)).close()
  for (const file of fs.readdirSync(draft, { recursive: true, encoding: "utf8" })) syncPath(join(draft, file))
  fs.renameSync(draft, folder)
  syncPath(dirname(folder))
}

interface NodeFs {
  stream_ops: { fsync?: (stream: { nfd?: number }) => number }
}

/** The caller must be the folder's only user. */
export async function openFolder(folder: string): Promise<PGlite> {
  if (!fs.existsSync(folder)) await createFolder(folder)
  const db = await PGlite.create(folder, options)
  // Emscripten's file system drops fsync unless a stream has this operation.
  ;(db.Module as unknown as { NODEFS: NodeFs }).NODEFS.stream_ops.fsync = ({ nfd }) => {
    if (nfd !== undefined) fs.fsyncSync(nfd)
    return 0
  }
  return db
}

export function pgliteDriver(db: PGlite): Driver {
  const asText = (types: object) => Object.fromEntries(Object.keys(types).map((oid) => [oid, (text: string) => text]))
  db.parsers = asText(db.parsers)
  db.serializers = asText(db.serializers)

  const execute = async (on: PGlite | Transaction, { sql, params = [] }: Statement): Promise<Table> => {
    const { fields, rows } = await on.query<Cell[]>(sql, [...params], { rowMode: "array" })
    return { columns: fields.map(({ name, dataTypeID }) => ({ name, type: dataTypeID })), rows }
  }

  return {
    call: async (sql, params) => (await execute(db, { sql, params })).rows.map((row) => row[0] ?? null),
    run: (statements) =>
      db.transaction(async (transaction) => {
        const tables: Table[] = []
        for (const statement of statements) tables.push(await execute(transaction, statement))
        return tables
      }),
    script: async (sql) => {
      await db.exec(sql).catch(async (error: unknown) => {
        await db.exec("rollback")
        throw error
      })
    },
    close: () => db.close(),
  }
}
