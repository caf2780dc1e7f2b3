// A store of its own for each suite, and a namespace of its own for each test.
// REPRISE_TEST_STORE=postgres or embedded runs the suites on one kind alone.

import { randomUUID } from "node:crypto"
import { cpSync, existsSync, mkdtempSync } from "node:fs"
import { join } from "node:path"
import { createEngine } from "reprise"
import { afterAll, afterEach, beforeAll, beforeEach, describe } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { createDatabase } from "./database.ts"
import { slow } from "./tools.ts"

export const serverUrl = process.env.REPRISE_TEST_DATABASE_URL
const only = process.env.REPRISE_TEST_STORE

export const tempFolder = () => mkdtempSync(join(process.env.REPRISE_TEST_HOME, "t-"))

/** An empty database, with no schema yet. */
export const newDatabase = () => createDatabase(serverUrl)

/** A database that holds an empty store. Copying one is quicker than migrating. */
export const newMigratedDatabase = () => createDatabase(serverUrl, process.env.REPRISE_TEST_TEMPLATE)

/** A folder that has been through its first start, which saves several seconds. */
export function newFolder() {
  const folder = tempFolder()
  const template = join(process.env.REPRISE_TEST_HOME, "template")
  if (existsSync(template)) cpSync(template, folder, { recursive: true })
  return folder
}

const parsers = {
  16: (t) => t === "t",
  20: Number,
  21: Number,
  23: Number,
  701: Number,
  1700: Number,
  114: JSON.parse,
  3802: JSON.parse,
  1184: (t) => new Date(t),
}

/** Runs SQL on an engine's store. */
export async function sqlOn(engine, sql, params = []) {
  const [{ columns, rows }] = await coreOf(engine).store.database.run([{ sql, params }])
  const parse = (cell, type) => (cell !== null && parsers[type] ? parsers[type](cell) : cell)
  return rows.map((row) => Object.fromEntries(columns.map(({ name, type }, i) => [name, parse(row[i], type)])))
}

function suite(kind, define) {
  let database
  let anchor
  let engines = []
  const store = {
    kind,
    /** What `createEngine` needs to reach it, and the same as environment variables. */
    options: {},
    env: {},
    namespace: "",
    warnings: [],
    /** A new engine in this test's namespace, closed after the test. It shares no memory with the others. */
    engine(options = {}) {
      const onWarning = (message) => store.warnings.push(message)
      const engine = createEngine({ ...store.options, namespace: store.namespace, onWarning, ...options })
      engines.push(engine)
      return engine
    },
    sql: (sql, params) => sqlOn(anchor, sql, params),
  }

  beforeAll(async () => {
    database = kind === "postgres" ? await newMigratedDatabase() : undefined
    store.options = database ? { databaseUrl: database.url } : { dataDir: newFolder() }
    store.env = database ? { REPRISE_DATABASE_URL: database.url } : { REPRISE_DATA_DIR: store.options.dataDir }
    anchor = createEngine(store.options)
    await anchor.lookup("none")
  })
  beforeEach(() => {
    store.namespace = `test-${randomUUID().slice(0, 8)}`
    store.warnings = []
  })
  afterEach(async () => {
    await Promise.all(engines.map((engine) => engine.close()))
    engines = []
  })
  afterAll(async () => {
    await anchor?.close()
    await database?.drop()
  })
  define(store)
}

const hasPostgres = Boolean(serverUrl) && only !== "embedded"

export const describePostgres = (name, define) =>
  describe.skipIf(!hasPostgres)(`${name} (postgres)`, () => suite("postgres", define))

export const describeEmbedded = (name, define, options = {}) =>
  describe.skipIf(only === "postgres")(`${name} (embedded)`, options, () => suite("embedded", define))

/** Both stores run the same SQL, so the second run of a suite is left to `npm run test:slow`. */
export function describeStores(name, define) {
  describePostgres(name, define)
  describeEmbedded(name, define, hasPostgres ? slow : {})
}

/** For what does not depend on the kind of store: Postgres where there is one, else the embedded store. */
export const describeOneStore = hasPostgres ? describePostgres : describeEmbedded
