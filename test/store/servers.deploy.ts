// The guarantees on the servers that people really run. Every test has clusters of its own, with default durability.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import postgres from "postgres"
import { createEngine } from "reprise"
import { backfill } from "reprise/schedule"
import { expect, onTestFinished, test, vi } from "vitest"
import { migrationScript } from "../../src/store/migrate.ts"
import { startCluster } from "../support/cluster.ts"
import { startPgBouncer } from "../support/pgbouncer.ts"
import { startProxy } from "../support/proxy.ts"
import { samples } from "../support/samples.ts"
import { sources, world } from "../support/tools.ts"

async function server(options) {
  const cluster = await startCluster(options)
  onTestFinished(() => cluster.destroy())
  return cluster
}

function client(url) {
  const sql = postgres(url, { max: 1, onnotice() {} })
  onTestFinished(() => sql.end({ timeout: 0 }))
  return (text) => sql.unsafe(text)
}

const as = (role, url) => url.replace("postgres@", `${role}@`)
const range = (length) => Array.from({ length }, (_, i) => i)

/** Engines that share nothing but their store, and the world that their tools act on. */
function fleet(options, { size = 4, data = {}, sent = [] } = {}) {
  const ran = []
  const warnings = []
  const workers = range(size).map(() => {
    const engine = createEngine({ ...options, onWarning: (message) => warnings.push(message) })
    onTestFinished(() => engine.close())
    const send = engine.tool({ name: "send", kind: "write", once: (id) => id, writes: ["mail"] }, async (id) => {
      sent.push(id)
      if (id === "doubtful") throw new Error("timeout")
      return `sent ${id}`
    })
    return { engine, send, ...world(engine, data, ran) }
  })
  return { workers, data, sent, ran, warnings }
}

/** All workers at once: one live run a task, one effect a write, no read from before a write, and no degraded call. */
async function guaranteesHold({ workers, sent, ran, warnings }, tag = "") {
  const everyone = (work) => Promise.all(workers.flatMap((worker) => range(3).map(() => work(worker))))
  for (const round of range(10)) {
    const id = `${tag}${round}`
    await everyone(({ engine }) => engine.withTask(id, (task) => task.step("model", () => ran.push(`model ${id}`))))
    expect(ran.filter((call) => call === `model ${id}`)).toHaveLength(1)
    expect(new Set(await everyone(({ send }) => send(id)))).toEqual(new Set([`sent ${id}`]))
    expect(sent.filter((each) => each === id)).toHaveLength(1)

    const read = ({ engine, get }) => Promise.all([get("a"), engine.withTask("report", () => get("a"))])
    await Promise.all([everyone(read), workers[round % workers.length].set("a", id), workers[0].engine.prune()])
    expect(new Set((await everyone(read)).flat())).toEqual(new Set([id]))
  }
  for (const { engine } of workers) await engine.flush()
  expect(await workers[0].engine.withTask("report", (task) => task.cached)).toBe(true)
  expect((await workers[0].engine.stats()).total.calls).toBeGreaterThan(0)
  expect(warnings).toEqual([])
}

const errorsIn = (cluster) =>
  readFileSync(join(cluster.home, "log"), "utf8")
    .split("\n")
    .filter((line) => /ERROR|WARNING/.test(line) && !line.includes(`"reprise._migrations" does not exist`))

test.each([
  ["read committed", "PgBouncer"],
  ["serializable", "PgBouncer"],
  ["serializable", "no pooler"],
  ["repeatable read", "no pooler"],
])("a default isolation of %s, with %s", async (isolation, pooler) => {
  const cluster = await server({ settings: { default_transaction_isolation: isolation } })
  const bouncer = pooler === "PgBouncer" ? await startPgBouncer(cluster.url) : undefined
  onTestFinished(() => bouncer?.stop())
  const { url } = bouncer ?? cluster
  await guaranteesHold(fleet({ databaseUrl: url }))
  expect(errorsIn(cluster)).toEqual([])

  const proxy = await startProxy(url)
  onTestFinished(() => proxy.close())
  const [{ engine, get }] = fleet({ databaseUrl: proxy.url, connections: 1 }, { size: 1 }).workers
  const replay = () => engine.withTask("report", () => get("a"))
  await replay()
  await engine.flush()
  const before = proxy.roundTrips
  await replay()
  expect(proxy.roundTrips - before).toBe(1)
})

test("behind PgBouncer, a new engine's first burst succeeds, also with long statements", async () => {
  const cluster = await server({ settings: { fsync: "off" } })
  const bouncer = await startPgBouncer(cluster.url)
  onTestFinished(() => bouncer.stop())
  for (const round of range(6)) {
    const { workers, warnings, sent } = fleet({ databaseUrl: bouncer.url }, { size: 1 })
    const [{ engine, get, send }] = workers
    const padding = "x".repeat(round % 2 ? 200_000 : 0)
    const job = (id) => engine.withTask(id, async () => [await get(id), await send(id + padding)])
    await Promise.all(range(30).map((i) => job(`${round}-${i}`)))
    await engine.close()
    expect([sent.length, warnings]).toEqual([30, []])
  }
})

test("a role that owns nothing but the schema migrates and works", async () => {
  const cluster = await server()
  await client(cluster.url)("create role plain login; create schema reprise authorization plain")
  await guaranteesHold(fleet({ databaseUrl: as("plain", cluster.url) }))
})

test("the manual's roles: migrations apart, workers with the least grants, an analyst and an application", async () => {
  const cluster = await server()
  const [roles, application] = samples("deployment.md", "sql")
  const [analyst] = samples("sql.md", "sql")
  const admin = client(cluster.url)
  await admin(roles)
  const options = { databaseUrl: as("reprise_worker", cluster.url), migrate: false }
  for (const migrate of [false, true])
    await expect(fleet({ ...options, migrate }).workers[0].get("a")).rejects.toMatchObject({ _tag: "SchemaMismatch" })
  await client(as("reprise_owner", cluster.url))(migrationScript())
  const workers = fleet(options)
  await guaranteesHold(workers)

  await backfill({ engine: workers.workers[0].engine, name: "daily", cron: "@daily", from: "2020-01-01" }, () => {})
  await admin("create role analyst login; create role app login; create table a (id int); alter table a owner to app")
  await admin(analyst + application)
  const app = client(as("app", cluster.url))
  await app("select reprise.watch('a')")
  const look = client(as("analyst", cluster.url))
  const views = await admin(
    "select viewname from pg_views where schemaname = 'reprise' and not starts_with(viewname, '_')",
  )
  const filled = []
  for (const { viewname } of views) if ((await look(`table reprise.${viewname}`)).length > 0) filled.push(viewname)
  expect(filled).toEqual(
    expect.arrayContaining("trajectories steps runs receipts invalidations watches tool_stats slots".split(" ")),
  )
  for (const sql of ["table reprise._steps", "select reprise.invalidate('*')", "select reprise._forget('')"])
    await expect(look(sql)).rejects.toMatchObject({ code: "42501" })

  for (const change of ["insert into a values (1)", "select reprise.invalidate('a')"]) {
    workers.data.a = change
    await app(change)
    expect(await workers.workers[0].get("a")).toBe(change)
  }
})

/** Leaves a valid recording, outdated ones, a receipt and a write in doubt. Gives the check that all are as they were. */
async function history({ workers: [{ engine, get, set, send }], data }, sql) {
  await engine.lookup("none")
  await sql("create table watched (id int); select reprise.watch('watched')")
  for (const path of ["valid", "written", "watched"]) await engine.withTask(path, () => get(path))
  await set("written", 1)
  await send("first")
  await send("doubtful").catch(() => {})
  // This mark is still open when the store moves.
  await sql("insert into watched values (1)")

  return async ({ workers: [{ engine, get, send }], sent }, sql) => {
    const run = (path) => engine.withTask(path, async (task) => [await get(path), ...sources(task)])
    expect([await run("valid"), await run("written"), await run("watched"), await run("watched")]).toEqual([
      [undefined, "replay"],
      [1, "live"],
      [undefined, "live"],
      [undefined, "replay"],
    ])
    expect(await send("first")).toBe("sent first")
    await expect(send("doubtful")).rejects.toMatchObject({ _tag: "WriteInDoubt" })
    expect(sent.filter((id) => id === "first" || id === "doubtful")).toHaveLength(2)
    data.watched = 2
    await sql("delete from watched")
    expect(await run("watched")).toEqual([2, "live"])
  }
}

const reach = ({ port }) => ["-h", "127.0.0.1", "-p", String(port), "-U", "postgres"]

test("pg_dump, and a restore into a new cluster", async () => {
  const [old, restored] = [await server(), await server()]
  const before = fleet({ databaseUrl: old.url })
  await guaranteesHold(before, "old")
  const isAsItWas = await history(before, client(old.url))
  const dump = join(old.home, "dump")
  old.run("pg_dump", ...reach(old), "-Fc", "-f", dump, "postgres")
  old.run("pg_restore", ...reach(restored), "--exit-on-error", "-d", "postgres", dump)

  const after = fleet({ databaseUrl: restored.url }, before)
  await isAsItWas(after, client(restored.url))
  await guaranteesHold(after, "new")
})

test("promoting a synchronous standby under load, with no restart of the workers", async () => {
  const primary = await server()
  const standby = await server({
    init: ({ run, data }) => run("pg_basebackup", ...reach(primary), "-D", data, "-R", "-c", "fast"),
  })
  const sql = client(primary.url)
  await sql("alter system set synchronous_standby_names = '*'")
  await sql("select pg_reload_conf()")
  const inSync = async () => (await sql("select from pg_stat_replication where sync_state = 'sync'")).length
  await vi.waitUntil(inSync, { timeout: 30_000 })

  const databaseUrl = `postgres://postgres@127.0.0.1:${standby.port},127.0.0.1:${primary.port}/postgres`
  const running = fleet({ databaseUrl, lease: "2 seconds" })
  const isAsItWas = await history(running, sql)
  // An engine that is pointed at the standby alone trusts nothing that it holds.
  const misled = fleet({ databaseUrl: standby.url }, { size: 1 })
  await misled.workers[0].get("valid")
  expect(misled).toMatchObject({ ran: ["get valid"], warnings: [expect.stringContaining("standby")] })

  const acknowledged = []
  const recorded = []
  const stale = []
  let isOver = false
  const load = running.workers.map(async ({ engine, send, set }, n) => {
    const { get } = running.workers[(n + 1) % 4]
    for (let i = 0; !isOver; i++) {
      const id = `${n}-${i}`
      try {
        const task = await engine.withTask(id, (task) => task)
        if ((await task.ended).recorded) recorded.push(id)
        await send(id)
        acknowledged.push(id)
        await set(`counter/${n}`, i)
        if ((await get(`counter/${n}`)) !== i) stale.push(id)
      } catch (error) {
        if (error._tag !== "StoreUnavailable") throw error
        await sleep(20)
      }
    }
  })
  const progress = (more) => {
    const goal = acknowledged.length + more
    return vi.waitUntil(() => acknowledged.length >= goal, { timeout: 60_000 })
  }
  await progress(100)
  primary.stop("immediate")
  await sleep(500)
  standby.run("pg_ctl", "-D", standby.data, "-w", "promote")
  await progress(100)
  isOver = true
  await Promise.all(load)

  const after = fleet({ databaseUrl }, running)
  const [{ engine, send }] = after.workers
  for (const id of acknowledged) await send(id)
  for (const id of recorded) expect(await engine.lookup(id), id).toBeDefined()
  expect(stale).toEqual([])
  expect(new Set(running.sent).size).toBe(running.sent.length)
  await isAsItWas(running, client(standby.url))
  running.warnings.length = 0
  await guaranteesHold(running, "promoted")
})
