// PGlite as a durable driver. By itself it neither syncs nor checkpoints, and a first start that is killed leaves half a folder.
import * as fs from "node:fs"
import { dirname, join } from "node:path"
import { type Extension, PGlite, type PGliteOptions, type Transaction } from "@electric-sql/pglite"
import { vector } from "@electric-sql/pglite-pgvector"
import type { Cell, Driver, Statement, Table } from "../driver.ts"
import { handOver } from "./ownership.ts"

const options = {
  extensions: { vector },
  startParams: [
    ...PGlite.defaultStartParams.filter((param) => param !== "-F"),
    ...[
      "wal_sync_method=fsync",
      "reprise.minor_commit=on",
      "timezone=UTC",
      "max_wal_size=64MB",
      "min_wal_size=32MB",
    ].flatMap((s) => ["-c", s]),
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
  fs.mkdirSync(draft, { mode: 0o700 })
  handOver(draft)
  await (await PGlite.create(draft, options)).close()
  for (const file of fs.readdirSync(draft, { recursive: true, encoding: "utf8" }).sort()) {
    handOver(join(draft, file))
    syncPath(join(draft, file))
  }
  fs.renameSync(draft, folder)
  syncPath(dirname(folder))
}

/** Postgres needs these although they may be empty, and archives, object stores and git drop empty folders. */
const OFTEN_EMPTY = `pg_commit_ts pg_dynshmem pg_logical pg_logical/mappings pg_logical/snapshots pg_multixact
  pg_multixact/members pg_multixact/offsets pg_notify pg_replslot pg_serial pg_snapshots pg_stat pg_stat_tmp pg_subtrans
  pg_tblspc pg_twophase pg_wal/archive_status pg_wal/summaries`.split(/\s+/)

function restoreEmptyFolders(folder: string): void {
  for (const path of OFTEN_EMPTY.map((name) => join(folder, name))) {
    if (fs.existsSync(path)) continue
    fs.mkdirSync(path, { mode: 0o700 })
    handOver(path)
  }
}

/** The parts of Emscripten's module that PGlite leaves untyped. */
interface Runtime {
  NODEFS: {
    realPath(node: unknown): string
    node_ops: { mknod: (...args: unknown[]) => unknown }
    stream_ops: { fsync?: (stream: { nfd?: number; node: unknown }) => number }
  }
  _PostgresMainLoopOnce: () => void
}

/**
 * Patches Emscripten's file system. It ignores fsync unless a stream has that operation, and new files have to be given to
 * the folder's user. Both patches go in before the start, because recovery also syncs and makes files.
 */
const durable: Extension = {
  name: "durable",
  setup: (_db, emscriptenOpts: { preRun: unknown[] }) => {
    const patch = ({ NODEFS }: Runtime) => {
      NODEFS.stream_ops.fsync = ({ nfd, node }) => {
        if (nfd === undefined) syncPath(NODEFS.realPath(node))
        else fs.fsyncSync(nfd)
        return 0
      }
      const { mknod } = NODEFS.node_ops
      NODEFS.node_ops.mknod = (...args) => {
        const node = mknod(...args)
        handOver(NODEFS.realPath(node))
        return node
      }
    }
    return Promise.resolve({ emscriptenOpts: { ...emscriptenOpts, preRun: [...emscriptenOpts.preRun, patch] } })
  },
}

/** The exit status with which PGlite unwinds from an ordinary SQL error. */
const SQL_ERROR = 100

/** The caller must be the folder's only user. `onCrash` must end the thread, as a server's crash ends its process. */
export async function openFolder(folder: string, onCrash: (cause: unknown) => never): Promise<PGlite> {
  if (!fs.existsSync(folder)) await createFolder(folder)
  restoreEmptyFolders(folder)
  const db = await PGlite.create(folder, { ...options, extensions: { ...options.extensions, durable } })
  // PGlite swallows a panic or a trap, and then spins, or answers from a database that is no longer sound.
  const runtime = db.Module as unknown as Runtime
  const step = runtime._PostgresMainLoopOnce
  runtime._PostgresMainLoopOnce = () => {
    try {
      step()
    } catch (error) {
      if ((error as { status?: unknown }).status !== SQL_ERROR) onCrash(error)
      throw error
    }
  }
  return db
}

/** Without a checkpointer process, the write-ahead log would grow for as long as the folder is open. */
export async function checkpointIfDue(driver: Driver): Promise<void> {
  const due =
    "select 'yes' from pg_control_checkpoint() where pg_current_wal_insert_lsn() - redo_lsn > 32 * 1024 * 1024"
  if ((await driver.call(due, [])).length > 0) await driver.script("checkpoint")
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
    call: async (sql, params) => (await execute(db, { sql, params })).rows.flat(),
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
