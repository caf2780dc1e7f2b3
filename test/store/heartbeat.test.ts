// A living holder keeps what it holds, however busy its main thread is. One that is frozen or cut off does not.
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { build } from "esbuild"
import { expect, onTestFinished, test, vi } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { serveOn, TOKEN } from "../http/support.ts"
import { startProxy } from "../support/proxy.ts"
import { describeOneStore, describePostgres, describeStores, tempFolder } from "../support/stores.ts"
import { root, slow, startScript } from "../support/tools.ts"

const LEASE = "2 seconds"
const LONGER_THAN_THE_LEASE = 3000

/** `block` says so, and then holds the main thread until the test ends the process's input. */
const program = (store, body, options = {}) => `
  import { readFileSync } from "node:fs"
  import { createEngine } from "reprise"
  const engine = createEngine(${JSON.stringify({ namespace: store.namespace, version: "1", lease: LEASE, ...options })})
  const block = () => void (console.log("blocked"), readFileSync(0))
  ${body}`

const BLOCKS_THEN_SENDS = `
  const send = engine.tool({ name: "send", kind: "write", once: "task" }, () => console.log("sent"))
  await engine.withTask("k", () => (block(), send()))`

async function blocked(store, source) {
  const holder = startScript(source, store.env)
  expect(await holder.nextLine()).toBe("blocked")
  return { ...holder, unblock: () => (holder.child.stdin.end(), holder.exited) }
}

const takeOver = (store, waitMs) =>
  store
    .engine()
    .withTask("k", () => "taken", { wait: `${waitMs} ms` })
    .catch((error) => error._tag)

describeStores("a holder whose main thread is blocked", (store) => {
  test("keeps its task, and exits by itself afterwards", async () => {
    const holder = await blocked(store, program(store, BLOCKS_THEN_SENDS))
    expect(await takeOver(store, LONGER_THAN_THE_LEASE)).toBe("TaskBusy")
    expect(await holder.unblock()).toMatchObject({ code: 0, stdout: "blocked\nsent\n" })
  })
})

describeOneStore("a holder whose main thread is blocked", (store) => {
  test("keeps a task and a write whose answers it has not read yet", slow, async () => {
    // Each first call blocks as soon as it has its lease, while the answer for the second is waiting.
    const body = `
      await engine.lookup("connect")
      const first = (id) => void (id === "first" && block())
      const send = engine.tool({ name: "send", kind: "write", once: (id) => id }, first)
      const both = (start) => Promise.all(["first", "k"].map(start))`
    const holders = []
    for (const start of ["send(id)", "engine.withTask(id, () => first(id))"])
      holders.push(await blocked(store, program(store, `${body}; await both((id) => ${start})`, { connections: 2 })))
    expect(await takeOver(store, LONGER_THAN_THE_LEASE)).toBe("TaskBusy")
    const states = await store.sql("select state from reprise.receipts where namespace = $1", [store.namespace])
    expect(states).toEqual([{ state: "running" }, { state: "running" }])
    for (const holder of holders) expect(await holder.unblock()).toMatchObject({ code: 0 })
  })

  test("keeps its slot of a schedule", slow, async () => {
    const body = `
      const { backfill } = await import("reprise/schedule")
      const [slot] = await backfill({ engine, name: "job", cron: "@daily", from: "2020-01-01", lease: "${LEASE}" }, block)
      console.log(slot.status)`
    const holder = await blocked(store, program(store, body))
    await sleep(LONGER_THAN_THE_LEASE)
    const held = "select free_at > now() as held from reprise._slots where namespace = $1"
    expect(await store.sql(held, [store.namespace])).toEqual([{ held: true }])
    expect(await holder.unblock()).toMatchObject({ code: 0, stdout: "blocked\ndone\n" })
  })

  test("keeps its task on an HTTP server", slow, async () => {
    const { url } = await serveOn(store)
    const body = `
      const { createClient } = await import("reprise/client")
      const client = createClient({ url: "${url}", token: "${TOKEN}", timeout: "${LEASE}" })
      const send = client.tool({ name: "send", kind: "write", once: "task" }, () => console.log("sent"))
      await client.withTask("k", () => (block(), send()))`
    const holder = await blocked(store, program(store, body))
    expect(await takeOver(store, LONGER_THAN_THE_LEASE)).toBe("TaskBusy")
    expect(await holder.unblock()).toMatchObject({ code: 0, stdout: "blocked\nsent\n" })
  })
})

describePostgres("the backup heartbeat", (store) => {
  const leaseEnd = async () => (await store.sql("select max(until)::text as until from reprise._leases"))[0].until
  async function renewal() {
    const before = await leaseEnd()
    await vi.waitUntil(async () => (await leaseEnd()) !== before, { timeout: 20_000 })
  }

  test.each(["frozen", "cut off"])("does not keep the task of a holder that is %s", slow, async (fate) => {
    const proxy = await startProxy(store.options.databaseUrl)
    onTestFinished(() => proxy.close())
    const holder = await blocked(store, program(store, BLOCKS_THEN_SENDS, { databaseUrl: proxy.url, lease: "1s" }))
    await renewal()
    if (fate === "frozen") holder.child.kill("SIGSTOP")
    else proxy.state = "silent"
    expect(await takeOver(store, 5000)).toBe("taken")
  })

  test("renews past a queue of statements, within the connections that a role is allowed", slow, async () => {
    const role = `few_${store.namespace.slice(-8)}`
    await store.sql(`create role ${role} login connection limit 3 in role pg_read_all_data, pg_write_all_data`)
    await store.sql(`grant execute on all functions in schema reprise to ${role}`)
    onTestFinished(() => store.sql(`drop owned by ${role}`).then(() => store.sql(`drop role ${role}`)))
    const databaseUrl = Object.assign(new URL(store.options.databaseUrl), { username: role }).href
    const engine = store.engine({ databaseUrl, connections: 3, lease: LEASE })
    await engine.withTask("k", async () => {
      const { database, leases } = coreOf(engine).store
      await store.sql("insert into reprise._leases values ('w', 'w', now() + interval '2 seconds')")
      leases.keep("w", "w", performance.now())
      const burst = Array.from({ length: 140 }, () => database.call("select pg_sleep(0.05)::text", []))
      expect(await takeOver(store, LONGER_THAN_THE_LEASE)).toBe("TaskBusy")
      expect(leases.drop("w")).toBe(true)
      await Promise.all(burst)
    })
  })

  test("opens no connection while the main thread keeps up", slow, async () => {
    const databaseUrl = `${store.options.databaseUrl}?application_name=${store.namespace}`
    await store.engine({ databaseUrl, connections: 2, lease: "4 seconds" }).withTask("k", async () => {
      await renewal()
      await renewal()
      const open = await store.sql("select from pg_stat_activity where application_name = $1", [store.namespace])
      expect(open).toHaveLength(1)
    })
  })

  test("works in a bundle of one file, far from any node_modules", async () => {
    const outfile = join(tempFolder(), "bundle.mjs")
    const stdin = { contents: program(store, BLOCKS_THEN_SENDS), resolveDir: root }
    await build({ stdin, outfile, bundle: true, format: "esm", platform: "node", logLevel: "error" })
    const holder = await blocked(store, `import ${JSON.stringify(outfile)}`)
    await renewal()
    expect(await holder.unblock()).toMatchObject({ code: 0, stdout: "blocked\nsent\n" })
  })
})
