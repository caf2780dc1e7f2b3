// A step that a task published is its own entry in the per-call cache, and the entry outlasts the recording.
import { Readable } from "node:stream"
import * as Effect from "effect/Effect"
import postgres from "postgres"
import { expect, onTestFinished, test } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { exportStore } from "../../src/transfer/export.ts"
import { importStore } from "../../src/transfer/import.ts"
import { describeStores } from "../support/stores.ts"
import { pause, world } from "../support/tools.ts"

describeStores("a task's entries", (store) => {
  const copiesOf = async (text) =>
    (
      await store.sql(
        "select from reprise._steps where value = $1 union all select from reprise._entries where value = $1",
        [text],
      )
    ).length

  test("hold no second copy of a result", async () => {
    const engine = store.engine()
    const { get, ran } = world(engine, { a: "only once" })
    await engine.withTask("k", () => get("a"))
    expect([await get("a"), ran, await copiesOf('"only once"')]).toEqual(["only once", ["get a"], 1])
  })

  test("outlast their recording when it is replaced, and are still outdated by a write", async () => {
    const engine = store.engine()
    const { get, set, ran } = world(engine, { a: "replaced" })
    for (const path of ["a", "b", "c"]) await engine.withTask("k", () => get(path))
    expect([await get("a"), await copiesOf('"replaced"')]).toEqual(["replaced", 1])
    await set("a", "new")
    expect([await get("a"), ran]).toEqual(["new", ["get a", "get b", "get c", "set a", "get a"]])
  })

  test("take the place of an earlier entry, and give way to a later one", async () => {
    const engine = store.engine()
    const { get, set, ran } = world(engine, { a: 1 })
    const inTask = (key) => engine.withTask(key, () => get("a"))
    const seen = []
    for (const [value, read] of [get, inTask, inTask, get].entries()) {
      await set("a", value)
      seen.push(await read(read === get ? "a" : `task ${value}`), await get("a"))
    }
    expect(seen).toEqual([0, 0, 1, 1, 2, 2, 3, 3])
    expect(ran.filter((call) => call === "get a")).toHaveLength(4)
  })

  test("are dropped when a task that was served them is forgotten", async () => {
    const engine = store.engine()
    const { get, ran } = world(engine)
    for (const key of ["first", "second"]) await engine.withTask(key, () => get("a"))
    await engine.forget("second")
    await engine.withTask("first", () => get("a"))
    expect(ran).toEqual(["get a"])
    await get("a")
    expect(ran).toEqual(["get a", "get a"])
  })

  test("outlast their recording when it is pruned", async () => {
    const engine = store.engine()
    let calls = 0
    const square = engine.tool({ name: "square", kind: "pure" }, (n) => (calls++, n * n))
    await engine.withTask("k", () => square(3), { ttl: "1 millisecond" })
    await expect.poll(async () => (await engine.prune({ olderThan: 0 }), engine.lookup("k"))).toBeUndefined()
    expect([await square(3), calls]).toEqual([9, 1])
  })

  test("from a refresh are not hidden by an earlier read that ends later", async () => {
    const slow = pause()
    let price = "old"
    const priceIn = (engine) =>
      engine.tool({ name: "price", kind: "read" }, async () => {
        const seen = price
        await slow.wait()
        return seen
      })
    const earlier = priceIn(store.engine())()
    await slow.reached
    price = "new"
    await store.sql("select pg_sleep(0.1)")
    const engine = store.engine()
    const get = priceIn(engine)
    await engine.withTask("k", () => get(), { mode: "refresh" })
    slow.resume()
    expect([await earlier, await get()]).toEqual(["old", "new"])
  })

  test("do not come back when the later result that replaced them is pruned", async () => {
    const engine = store.engine()
    let calls = 0
    const get = engine.tool({ name: "get", kind: "read", ttl: "forever" }, () => ++calls)
    await engine.withTask("k", () => get())
    await engine.withSession(() => get(), { mode: "refresh" })
    for (const table of ["_steps", "_entries"])
      await store.sql(
        `update reprise.${table} set read_at = read_at - interval '31 days', drop_at = drop_at - interval '31 days'
        where namespace = $1`,
        [store.namespace],
      )
    await engine.prune()
    expect(await get()).toBe(3)
  })

  test.runIf(store.kind === "postgres")("are forgotten even while a commit is moving them", async () => {
    const engine = store.engine()
    const { get, ran } = world(engine, { a: "moving" })
    for (const key of ["first", "second"]) await engine.withTask(key, () => get("a"))
    const sql = postgres(store.options.databaseUrl, { max: 1 })
    onTestFinished(() => sql.end())
    await sql`begin`
    await sql`select reprise._publish(null, null, array_agg(recording)) from reprise._trajectories
      where namespace = ${store.namespace} and task_key = 'first'`
    let isOver = false
    const forgetting = engine.forget("second").finally(() => (isOver = true))
    const waiters = "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
    await expect.poll(async () => isOver || (await store.sql(waiters)).length > 0).toBe(true)
    await sql`commit`
    await forgetting
    await get("a")
    expect(ran).toEqual(["get a", "get a"])
  })

  /** Exports, and empties the store. The function that it gives imports the file. */
  async function takeOut(engine, options) {
    const lines = []
    const write = (text) => Effect.sync(() => lines.push(Buffer.from(text)))
    await Effect.runPromise(exportStore(coreOf(engine), write, { namespace: store.namespace, ...options }))
    await store.sql("truncate reprise._trajectories, reprise._steps, reprise._entries")
    return () => Effect.runPromise(importStore(coreOf(engine), Readable.from(lines)))
  }

  test("stay when an import brings other results for their calls", async () => {
    const engine = store.engine()
    const { get, data, ran } = world(engine, { a: "ours", b: "ours", c: "theirs" })
    const readBoth = (key) => engine.withTask(key, () => Promise.all([get("a"), get("b")]))
    await readBoth("ours")
    const restoreOurs = await takeOut(engine)
    Object.assign(data, { a: "theirs", b: "theirs" })
    await get("a")
    await readBoth("theirs")
    await engine.withTask("only theirs", () => get("c"))
    const importTheirs = await takeOut(engine)
    await restoreOurs()
    await importTheirs()
    ran.length = 0
    expect([await get("a"), await get("b"), await get("c")]).toEqual(["ours", "ours", "theirs"])
    expect([await readBoth("theirs"), ran]).toEqual([["theirs", "theirs"], []])
  })

  test("are left out of an export by key, which lacks what has replaced them", async () => {
    const engine = store.engine()
    const { get, data } = world(engine, { a: "old" })
    await engine.withTask("k", () => get("a"))
    data.a = "new"
    await engine.withSession(() => get("a"), { mode: "refresh" })
    const importFixture = await takeOut(engine, { keys: ["k"] })
    await importFixture()
    expect([await engine.withTask("k", () => get("a")), await get("a")]).toEqual(["old", "new"])
  })

  test("are a miss if damage has put a separator in them", async () => {
    const engine = store.engine()
    const { get, ran } = world(engine, { a: "whole" })
    await engine.withTask("k", () => get("a"))
    await store.sql("update reprise._steps set value = concat('x', chr(31), 'y') where namespace = $1", [
      store.namespace,
    ])
    expect([await get("a"), await get("a"), ran]).toEqual(["whole", "whole", ["get a", "get a"]])
    await store.sql("update reprise._entries set value = concat('x', chr(31), 'y', chr(30)) where namespace = $1", [
      store.namespace,
    ])
    expect([await get("a"), ran.length]).toEqual(["whole", 3])
  })
})
