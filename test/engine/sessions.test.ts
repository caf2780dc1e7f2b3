import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { world } from "../support/tools.ts"

describeStores("sessions", (store) => {
  test("a repeated read is answered from the first until a write touches it", async () => {
    const engine = store.engine()
    const { get, set, ran } = world(engine, { "a/1": 1 })
    const stats = await engine.withSession(async (session) => {
      await get("a/1")
      await set("b", 1)
      await get("a/1")
      await store.engine().invalidate("a")
      await get("a/1")
      const before = session.stats()
      session.reset()
      return [before, session.stats().calls]
    })
    expect(ran).toEqual(["get a/1", "set b", "get a/1"])
    expect(stats).toMatchObject([{ calls: 4, live: 3, duplicates: 1 }, 0])
  })

  test('"throw" tells the caller of the earlier result, the same on a replay', async () => {
    const engine = store.engine()
    const { get } = world(engine, { a: 1 })
    const run = () =>
      engine.withTask("k", async (task) => [await get("a"), await get("a").catch((error) => error), task.cached], {
        onDuplicate: "throw",
      })
    const duplicate = { _tag: "DuplicateToolCall", tool: "get", args: ["a"], result: 1, at: expect.any(Date) }
    expect(await run()).toMatchObject([1, duplicate, false])
    expect(await run()).toMatchObject([1, duplicate, true])
  })

  test("a callback hears of each repeat, parallel ones and skipped writes too", async () => {
    const engine = store.engine()
    const { get } = world(engine, { a: 1 })
    const ping = engine.tool({ name: "ping", kind: "write", once: "session", writes: [] }, () => "sent")
    const heard = []
    const body = async () => [...(await Promise.all([get("a"), get("a")])), await ping(), await ping()]
    expect(await engine.withSession(body, { onDuplicate: ({ tool }) => heard.push(tool) })).toEqual([
      1,
      1,
      "sent",
      "sent",
    ])
    expect(heard).toEqual(["get", "ping"])
  })

  test("maxRepeats stops a loop, but not a read after a write or an excluded tool", async () => {
    const engine = store.engine()
    const { get, set, ran } = world(engine)
    const poll = (times) => async () => {
      for (let i = 0; i < times; i++) await get("a")
    }
    await engine.withSession(poll(3), { maxRepeats: 2 })
    await expect(engine.withSession(poll(4), { maxRepeats: 2 })).rejects.toMatchObject({ _tag: "TooManyRepeats" })
    await engine.withSession(
      () =>
        poll(3)()
          .then(() => set("a", 1))
          .then(poll(3)),
      { maxRepeats: 2 },
    )
    ran.length = 0
    await engine.withSession(poll(4), { maxRepeats: 2, exclude: ["get"] })
    expect(ran).toHaveLength(4)
  })

  test.each([0, 2])("maxRepeats of %i lets a loop of reads and writes be retried and replayed", async (maxRepeats) => {
    const { tool, withTask } = store.engine()
    const waiting = [1, 2, 3, 4, 5, 6]
    const shipped = []
    const next = tool({ name: "next", kind: "read", reads: ["orders"] }, () => waiting[0] ?? null)
    const ship = tool({ name: "ship", kind: "write", writes: ["orders"], once: "task" }, (_id) =>
      shipped.push(waiting.shift()),
    )
    const drain = (failAt?) =>
      withTask(
        "drain",
        async () => {
          for (let id = await next(); id; id = await next()) {
            if (id === failAt) throw new Error("down")
            await ship(id)
          }
        },
        { maxRepeats },
      )
    await expect(drain(5)).rejects.toThrow("down")
    await drain()
    await drain()
    expect(shipped).toEqual([1, 2, 3, 4, 5, 6])
  })

  test("maxRepeats stops a loop again when it is retried", async () => {
    const engine = store.engine()
    const { get, set } = world(engine)
    const loop = async () => {
      await set("b", 1)
      for (let i = 0; i < 5; i++) await get("a")
    }
    for (let run = 0; run < 4; run++)
      await expect(engine.withTask("loop", loop, { maxRepeats: 2 })).rejects.toMatchObject({ _tag: "TooManyRepeats" })
  })

  test("maxRepeats starts again at a read that another process's write has outdated", async () => {
    const [engine, other] = [store.engine(), store.engine()]
    const { get, ran } = world(engine)
    const body = async () => {
      for (let i = 0; i < 4; i++) await get("a").then(() => other.invalidate("a"))
      for (let i = 0; i < 3; i++) await get("a")
      await expect(get("a")).rejects.toMatchObject({ _tag: "TooManyRepeats" })
    }
    await engine.withSession(body, { maxRepeats: 2 })
    expect(ran).toHaveLength(5)
  })

  test.each([
    ["audit", "withSession needs an object of options."],
    [null, "withSession needs an object of options."],
    [{ signal: new AbortController() }, "signal must be an AbortSignal"],
  ])("the options %o are refused by name", async (options, message) => {
    await expect(store.engine().withSession(() => 1, options)).rejects.toThrow(message)
  })

  test("check and record serve a hand-written loop", async () => {
    const engine = store.engine()
    await engine.withSession(async (session) => {
      expect(await session.check("find", { q: 1 })).toBeUndefined()
      void session.record("find", { q: 1 }, ["x"], { reads: ["items"] })
      expect(await session.check("find", { q: 1 })).toMatchObject({ tool: "find", result: ["x"] })
      await session.record("add", {}, "ok", { writes: ["items/2"] })
      await expect(session.record("add", {}, "ok", { write: ["items"] })).rejects.toThrow("write is not an option")
      expect(await session.check("find", { q: 1 })).toBeUndefined()

      // A write between the check and the record may have come after the read.
      await engine.invalidate("items")
      await session.record("find", { q: 1 }, ["x"], { reads: ["items"] })
      expect(await session.check("find", { q: 1 })).toBeUndefined()
    })
  })

  test("a call that is recorded by hand counts for the task and the tool around it", async () => {
    const engine = store.engine()
    let stock = 1
    const count = async (scope) => (await scope.record("stock", [], stock, { reads: ["stock"] }), stock)
    const outer = engine.tool({ name: "outer", kind: "read", reads: [] }, () => engine.withSession(count))
    const run = () =>
      engine.withTask("k", async (task) => {
        const n = await count(task)
        return [task.cached, await task.step("text", () => `stock is ${n}`), task.steps.at(-1).source]
      })
    await Promise.all([run(), outer()])
    expect(await run()).toEqual([false, "stock is 1", "replay"])
    stock = 0
    expect(await outer()).toBe(1)
    await engine.invalidate("stock")
    expect([await run(), await outer()]).toEqual([[false, "stock is 0", "live"], 0])

    const inStep = () => engine.withTask("loop", (task) => task.step("agent", () => count(task), { inputs: [] }))
    await inStep()
    stock = 5
    await engine.invalidate("stock")
    expect(await inStep()).toBe(5)

    let writes = 0
    const restock = engine.tool({ name: "restock", kind: "pure" }, () =>
      engine.withSession((session) => session.record("add", [], ++writes, { writes: ["stock"] })),
    )
    await restock().then(() => restock())
    expect(writes).toBe(2)
  })

  test("an id continues a session in another engine", async () => {
    const sent = []
    const turn = (id) => {
      const engine = store.engine()
      const { get } = world(engine, { a: 1 })
      const ping = engine.tool({ name: "ping", kind: "write", once: "session", writes: [] }, () => sent.push(id))
      return engine.withSession(async (session) => (await get("a"), await ping(), session.stats().duplicates), { id })
    }
    expect([await turn("chat-1"), await turn("chat-1"), await turn("chat-2")]).toEqual([0, 2, 0])
    expect(sent).toEqual(["chat-1", "chat-2"])
  })
})
