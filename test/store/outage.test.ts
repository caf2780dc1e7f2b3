import postgres from "postgres"
import { describe, expect, onTestFinished, test, vi } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { freePort } from "../support/cluster.ts"
import { startProxy } from "../support/proxy.ts"
import { describePostgres, sqlOn } from "../support/stores.ts"
import { eventually, pause, sources, startScript, until, world } from "../support/tools.ts"

const unavailable = { _tag: "StoreUnavailable", writeRan: false }

describePostgres("an outage", (store) => {
  /** An engine behind a relay, and a healthy one on the same data. */
  async function setUp(options = {}) {
    const proxy = await startProxy(store.options.databaseUrl)
    onTestFinished(() => proxy.close())
    const engine = store.engine({ databaseUrl: proxy.url, timeout: "1 second", ...options })
    const here = world(engine, { a: 1 })
    const once = (on) =>
      on.tool({ name: "send", kind: "write", once: (id) => id, writes: ["a"] }, async (id) => {
        await here.during?.()
        here.ran.push(`send ${id}`)
        here.data.a++
        return "sent"
      })
    const other = store.engine()
    const fail = (state) => {
      proxy.state = state
      if (state === "refusing") proxy.cut()
    }
    const mend = () => {
      proxy.state = "up"
      proxy.cut()
    }
    const there = { ...world(other, here.data), send: once(other), engine: other }
    return { proxy, engine, here, send: once(engine), there, fail, mend }
  }

  async function holdLock(...tables) {
    const sql = postgres(store.options.databaseUrl, { max: 1 })
    onTestFinished(() => sql.end())
    await sql.unsafe(`begin; lock table ${tables.map((table) => `reprise.${table}`).join()}`)
    return () => sql.unsafe("commit")
  }

  describe.each(["refusing", "silent"])("with a server that is %s", (state) => {
    test.each(["before", "after"])("%s the first connection: reads run live, writes do not run", async (when) => {
      const { engine, here, send, there, fail, mend } = await setUp()
      await there.engine.withTask("k", () => there.get("a"))
      if (when === "after") await engine.lookup("k")
      fail(state)
      const task = () => engine.withTask("k", async (task) => [await here.get("a"), ...sources(task)])
      expect(await task()).toEqual([1, "live"])
      // At one timeout each, these would outlast the test.
      for (let i = 0; i < 200; i++) await engine.withSession(() => here.get("a"))
      expect(here.ran).toHaveLength(201)
      await expect(here.set("a", 2)).rejects.toMatchObject(unavailable)
      await expect(send(1)).rejects.toMatchObject(unavailable)
      await expect(engine.lookup("k")).rejects.toMatchObject(unavailable)
      await expect(sqlOn(engine, "select 1")).rejects.toThrow()
      expect(here.data.a).toBe(1)
      expect(await engine.tool({ name: "log", kind: "write", once: false, writes: [] }, () => "ran")()).toBe("ran")
      expect(store.warnings).toEqual([expect.stringContaining("Reads and tasks run live")])

      mend()
      await eventually(async () => expect(await task()).toEqual([1, "replay"]))
      expect([await send(1), await there.send(1), await there.get("a")]).toEqual(["sent", "sent", 2])
    })

    test("a write that ran as it began keeps its receipt and its invalidation", async () => {
      const { here, send, there, fail, mend } = await setUp()
      await there.get("a")
      here.during = () => fail(state)
      const sending = send(1)
      await eventually(() => expect(here.ran).toEqual(["send 1"]))
      expect(await there.get("a")).toBe(2)
      mend()
      expect([await sending, await there.send(1)]).toEqual(["sent", "sent"])
      expect(here.data.a).toBe(2)
    })

    test("a failed invalidate() is stored later with no further call", async () => {
      const { engine, here, there, fail, mend } = await setUp()
      await there.get("a")
      fail(state)
      here.data.a = 2
      await expect(engine.invalidate("a")).rejects.toMatchObject({ _tag: "StoreUnavailable" })
      expect(await here.get("a")).toBe(2)
      mend()
      await eventually(async () => expect(await there.get("a")).toBe(2))
    })

    test("a task that it cuts off returns its result, publishes nothing, and frees its key", async () => {
      const { engine, here, there, fail } = await setUp({ lease: "500 ms" })
      expect(await engine.withTask("k", async () => [await here.get("a"), fail(state)][0])).toBe(1)
      expect(await there.engine.withTask("k", async (task) => (await there.get("a"), sources(task)))).toEqual(["live"])
    })

    test("a script exits by itself, and says what it could not store", async () => {
      const { proxy, fail } = await setUp()
      fail(state)
      const { exited } = startScript(`
        import { createEngine } from "reprise"
        for (const n of [1, 2]) {
          const engine = createEngine({ databaseUrl: "${proxy.url}", timeout: "400 ms" })
          console.log(await engine.withTask("k", () => n), await engine.invalidate("a").catch((error) => error._tag))
        }`)
      expect(await exited).toMatchObject({
        code: 0,
        stdout: "1 StoreUnavailable\n2 StoreUnavailable\n",
        stderr: expect.stringContaining("could not be stored"),
      })
    })
  })

  test("nothing listens at the address", async () => {
    const { get, set } = world(store.engine({ databaseUrl: `postgres://u:hush@127.0.0.1:${await freePort()}/d` }), {
      a: 1,
    })
    expect(await get("a")).toBe(1)
    await expect(set("a", 2)).rejects.toMatchObject({ ...unavailable, code: "ECONNREFUSED" })
    expect(store.warnings.join()).not.toContain("hush")
  })

  test("a statement that times out does not crash the process when its cancel request fails too", async () => {
    const { proxy, fail } = await setUp()
    const { child, nextLine, exited } = startScript(`
      import { once } from "node:events"
      import { createEngine } from "reprise"
      const engine = createEngine({ databaseUrl: "${proxy.url}", timeout: "1 second" })
      await engine.lookup("k")
      console.log("connected")
      await once(process.stdin, "data")
      console.log(await engine.lookup("k").catch((error) => error._tag))
      await once(process.stdin, "end")`)
    await nextLine()
    fail("silent")
    const { relayed } = proxy
    child.stdin.write("ask")
    // The cancel request has a connection of its own, which the process gives up.
    await until(() => proxy.relayed > relayed && proxy.isIdle())
    child.stdin.end()
    expect(await exited).toMatchObject({ code: 0, stdout: "connected\nStoreUnavailable\n" })
  })

  test("a queue that is moving is not taken for one", async () => {
    const { database } = coreOf((await setUp({ connections: 1, timeout: "500 ms" })).engine).store
    await database.call("select 'warm'", [])
    const burst = Array.from({ length: 25 }, () => database.call("select 'ok' from pg_sleep(0.1)", []))
    expect((await Promise.all(burst)).flat()).toEqual(Array(25).fill("ok"))
  })

  test("a cut connection alone is not noticed", async () => {
    const { proxy, here, send } = await setUp()
    for (let i = 0; i < 5; i++) {
      await send(i)
      proxy.cut()
      expect(await here.get("a")).toBe(i + 2)
      proxy.cut()
    }
    expect(store.warnings).toEqual([])
  })

  test("a server that is too slow is treated as down", async () => {
    const { here } = await setUp()
    await here.get("a")
    const unlock = await holdLock("_ticks", "_leases")
    expect(await here.get("a")).toBe(1)
    await expect(here.set("a", 2)).rejects.toMatchObject(unavailable)
    expect(here.ran).toEqual(["get a", "get a"])
    await unlock()
    await here.set("a", 2)
    expect(await here.get("a")).toBe(2)
  })

  test("a claim whose answer was lost is taken back, not left in doubt", async () => {
    const { here, send, there, fail, mend } = await setUp({ timeout: "1500 ms" })
    await send(0)
    const unlock = await holdLock("_receipts")
    const sending = send(1).catch((error) => error)
    await eventually(async () =>
      expect(
        await store.sql("select from pg_locks where not granted and relation = 'reprise._receipts'::regclass"),
      ).not.toEqual([]),
    )
    fail("silent")
    await unlock()
    expect(await sending).toMatchObject(unavailable)
    mend()
    expect(await there.send(1)).toBe("sent")
    expect(here.ran).toEqual(["send 0", "send 1"])
  })

  test("a write that outlasts its lease does not return before its invalidation is stored", async () => {
    const { engine, here, there, fail, mend } = await setUp({ lease: "200 ms" })
    const { wait, reached, resume } = pause()
    const slow = engine.tool({ name: "slow", kind: "write", once: false, writes: ["a"] }, async () => {
      await wait()
      here.data.a = 2
    })
    const writing = slow().then(() => there.get("a"))
    await reached
    fail("refusing")
    // Its announcement lapses, so the old value is cached again.
    await eventually(async () => {
      await there.get("a")
      const before = there.ran.length
      await there.get("a")
      expect(there.ran).toHaveLength(before)
    })
    const retries = vi.spyOn(coreOf(engine).store.database, "repay")
    resume()
    await until(() => retries.mock.calls.length > 1)
    mend()
    expect(await writing).toBe(2)
  })

  test("a write whose process dies during it has still outdated what it declared", async () => {
    const { proxy, here, there, fail } = await setUp()
    await there.get("a")
    const { child, nextLine } = startScript(`
      import { createEngine } from "reprise"
      const engine = createEngine({ databaseUrl: "${proxy.url}", namespace: "${store.namespace}" })
      await engine.tool({ name: "w", kind: "write", once: false, writes: ["a"] }, () => {
        console.log("running")
        return new Promise(() => process.stdin.resume())
      })()`)
    await nextLine()
    fail("refusing")
    here.data.a = 2
    child.kill("SIGKILL")
    expect(await there.get("a")).toBe(2)
  })
})
