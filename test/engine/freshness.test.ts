import postgres from "postgres"
import { expect, onTestFinished, test } from "vitest"
import { movableClock } from "../support/clock.ts"
import { describePostgres, describeStores } from "../support/stores.ts"
import { pause, runScript, sources, startScript, world } from "../support/tools.ts"

describeStores("freshness", (store) => {
  function pausedRead() {
    const engine = store.engine()
    const state = { value: "old", calls: 0 }
    const first = pause()
    const read = engine.tool({ name: "read", kind: "read", reads: ["orders/acme"] }, async () => {
      const { value } = state
      state.calls++
      await first.wait()
      return value
    })
    return { engine, state, first, read }
  }

  test.each(["alone", "in a task"])(
    "a read that was in flight during another process's write is not kept (%s)",
    async (where) => {
      const { engine, state, first, read } = pausedRead()
      const run = () => (where === "alone" ? read() : engine.withTask("k", () => read()))
      const slow = run()
      await first.reached
      state.value = "new"
      await runScript(
        `import { invalidate } from "reprise"; await invalidate(["orders"], { namespace: "${store.namespace}" })`,
        store.env,
      )
      first.resume()
      expect([await slow, await run(), await run(), state.calls]).toEqual(["old", "new", "new", 2])
    },
  )

  test("a caller does not join a read that a write has overtaken", async () => {
    const { state, first, read } = pausedRead()
    const slow = read()
    await first.reached
    state.value = "new"
    await store.engine().invalidate("orders/acme/17")
    expect(await read()).toBe("new")
    first.resume()
    expect([await slow, await read(), state.calls]).toEqual(["old", "new", 2])
  })

  test("a read during a write that then takes effect and throws is not kept", async () => {
    const { get, data } = world(store.engine(), { a: "old" })
    const writing = pause()
    const write = store.engine().tool({ name: "write", kind: "write", once: false, writes: ["a"] }, async () => {
      await writing.wait()
      data.a = "new"
      throw new Error("timeout")
    })
    const failing = write()
    await writing.reached
    expect(await get("a")).toBe("old")
    writing.resume()
    await expect(failing).rejects.toThrow("timeout")
    expect(await get("a")).toBe("new")
  })

  test("a write whose process is killed outdates its key spaces, and caching comes back after its lease", async () => {
    const { get, data, ran } = world(store.engine(), { a: "old" })
    await get("a")
    const writer = startScript(
      `import { createEngine } from "reprise"
       const { tool } = createEngine({ namespace: "${store.namespace}", lease: "300ms" })
       await tool({ name: "w", kind: "write", once: false, writes: ["a"] }, () => new Promise(() => (console.log("in"), process.stdin.resume())))()`,
      store.env,
    )
    await writer.nextLine()
    writer.child.kill("SIGKILL")
    data.a = "new"
    expect(await get("a")).toBe("new")
    const advance = movableClock(store)
    await advance(400)
    await get("a")
    ran.length = 0
    expect([await get("a"), ran]).toEqual(["new", []])
  })

  test("a replay sees this engine's write at once, and another's after a live step or a second", async () => {
    const engine = store.engine()
    const { get, data } = world(engine, { a: 0 })
    const tick = engine.tool({ name: "tick", kind: "read", ttl: 0, reads: [] }, () => 1)
    const other = store.engine()
    const advance = movableClock(store)
    const interludes = [
      () => engine.invalidate("a"),
      () => other.invalidate("a").then(() => tick()),
      () => other.invalidate("a").then(() => advance(1050)),
    ]
    for (const [key, interlude] of interludes.entries()) {
      await engine.withTask(`k${key}`, () => get("a"))
      const seen = await engine.withTask(`k${key}`, async () => {
        data.a++
        await interlude()
        return get("a")
      })
      expect(seen).toBe(key + 1)
    }
  })

  test("key spaces overlap by whole segments, and an undeclared tool overlaps all", async () => {
    const engine = store.engine()
    const { get } = world(engine)
    const anything = engine.tool({ name: "anything", kind: "read" }, () => 1)
    const paths = ["orders", "orders/a_c", "orders/a_c/1", "orders/abc", "orders/a_cd", "users"]
    const run = () =>
      engine.withTask(
        "k",
        async (task) => (await Promise.all([...paths.map((path) => get(path)), anything()]), sources(task)),
      )
    await run()
    await engine.invalidate(["orders/a_c/*"])
    expect(await run()).toEqual(["live", "live", "live", "replay", "replay", "replay", "live"])
    await engine.tool({ name: "undeclared", kind: "write", once: false }, () => {})()
    expect(new Set(await run())).toEqual(new Set(["live"]))
  })
})

describePostgres("reprise.invalidate()", (store) => {
  test("takes effect exactly when its transaction commits", async () => {
    const { get, data, ran } = world(store.engine(), { a: "old", b: 0 })
    const sql = postgres(store.options.databaseUrl)
    onTestFinished(() => sql.end())
    await sql.begin(async (transaction) => {
      await transaction`select reprise.invalidate('a')`
      // Later marks move the clock past anything that the open transaction could have drawn.
      await store.engine().invalidate("b")
      expect([await get("a"), await get("a"), ran.length]).toEqual(["old", "old", 1])
    })
    data.a = "new"
    expect([await get("a"), await get("a"), ran.length]).toEqual(["new", "new", 2])

    await sql.begin((transaction) => transaction`select reprise.invalidate('a')`.then(() => transaction.rollback()))
    await sql`select reprise.invalidate('a', 'another tenant')`
    expect([await get("a"), ran.length]).toEqual(["new", 2])
  })
})
