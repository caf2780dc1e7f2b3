import { setTimeout as sleep } from "node:timers/promises"
import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { sources } from "../support/tools.ts"

describeStores("order", (store) => {
  function shops(delays) {
    const engine = store.engine()
    const ran = []
    const list = engine.tool({ name: "list", kind: "read", reads: (shop) => [shop] }, async (shop) => {
      ran.push(shop)
      await sleep(delays[shop] ?? 0)
      return `orders of ${shop}`
    })
    return { engine, list, ran }
  }

  test("a race has the same winner when its slow step is listed first", async () => {
    const { engine, list, ran } = shops({ slow: 60 })
    const run = () =>
      engine.withTask("k", async () => {
        const entrants = [list("slow"), list("first").then(() => list("second"))]
        const winner = await Promise.race(entrants)
        await Promise.all(entrants)
        return winner
      })
    const winner = await run()
    expect(await run()).toBe(winner)
    expect(ran).toHaveLength(3)
  })

  const branches = ({ engine, list, ran }, identity) =>
    engine.withTask("k", async (task) => {
      const summaries = await Promise.all(
        ["a", "b", "c"].map(async (shop) => {
          const orders = await list(shop)
          return task.step(
            identity(shop).name,
            async () => (ran.push("model"), await sleep(50), `summary of ${orders}`),
            identity(shop).options,
          )
        }),
      )
      return { summaries, sources: new Set(sources(task)) }
    })
  const summaries = ["summary of orders of a", "summary of orders of b", "summary of orders of c"]

  test.each([
    ["their own names", (shop) => ({ name: shop })],
    ["one name with inputs", (shop) => ({ name: "summary", options: { inputs: shop } })],
  ])("one-offs in parallel branches, under %s, each get their own result", async (_, name) => {
    await branches(shops({ a: 120, b: 20 }), name)
    const again = shops({ c: 30 })
    expect(await branches(again, name)).toEqual({ summaries, sources: new Set(["replay"]) })
    for (const shop of ["c", "b", "a"]) {
      await again.engine.invalidate([shop])
      expect((await branches(again, name)).summaries).toEqual(summaries)
    }
  })

  test("a one-off after parallel steps is kept when they finish in another order", async () => {
    const { engine, list } = shops({ b: 30 })
    const run = () =>
      engine.withTask("k", async (task) => {
        await Promise.all([list("a"), list("b")])
        await task.step("summary", () => Math.random())
        return sources(task)
      })
    await run()
    await engine.invalidate(["a"])
    expect(await run()).toEqual(["live", "replay", "replay"])
  })

  test("one-offs with equal inputs in a loop replay by occurrence", async () => {
    const engine = store.engine()
    const run = () =>
      engine.withTask("k", async (task) => {
        const ids = []
        for (let i = 0; i < 5; i++) ids.push(await task.step("id", () => Math.random(), { inputs: null }))
        return ids
      })
    const ids = await run()
    expect(new Set(ids).size).toBe(5)
    expect(await run()).toEqual(ids)
  })
})
