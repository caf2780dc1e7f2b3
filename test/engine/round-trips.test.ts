import { expect, onTestFinished, test } from "vitest"
import { startProxy } from "../support/proxy.ts"
import { describePostgres } from "../support/stores.ts"
import { world } from "../support/tools.ts"

describePostgres("round trips", (store) => {
  async function counted() {
    const proxy = await startProxy(store.options.databaseUrl)
    const engine = store.engine({ databaseUrl: proxy.url, connections: 1, lease: "1 hour" })
    onTestFinished(() => proxy.close())
    const { get } = world(engine)
    // Connect and prepare every statement first.
    await engine.withTask("warm", () => get("warm"))
    const count = async (work) => {
      await engine.flush()
      const before = proxy.roundTrips
      await work()
      return proxy.roundTrips - before
    }
    return { proxy, engine, get, count }
  }

  test.each([1, 10, 500])("a whole replay of %i steps takes one, also after unrelated writes", async (length) => {
    const { engine, get, count } = await counted()
    const run = () =>
      engine.withTask("k", async (task) => {
        for (let i = 0; i < length; i++) await get(`items/${i}`)
        await task.step("summary", () => 1)
      })
    await run()
    await engine.invalidate("elsewhere")
    expect(await count(run)).toBe(1)
  })

  test("a per-call hit takes one", async () => {
    const { engine, get, count } = await counted()
    await get("a")
    await engine.invalidate("elsewhere")
    expect(await count(() => get("a"))).toBe(1)
  })

  test("recording reads that have no partition takes one to open and one to commit", async () => {
    const { engine, get, count } = await counted()
    const paths = Array.from({ length: 20 }, (_, index) => `items/${index}`)
    expect(await count(() => engine.withTask("k", () => Promise.all(paths.map((path) => get(path)))))).toBe(2)
  })

  test("a commit takes one", async () => {
    const { proxy, engine, get } = await counted()
    const before = await engine.withTask("k", async () => {
      for (let i = 0; i < 50; i++) await get(`items/${i}`)
      await engine.flush()
      return proxy.roundTrips
    })
    expect(proxy.roundTrips - before).toBe(1)
  })
})
