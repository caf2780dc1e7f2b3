import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { sources, until } from "../support/tools.ts"

describeStores("order", (store) => {
  /** `after` scripts the order: with `{ a: "b" }`, whatever reaches the point "a" waits there until "b" is reached. */
  function shops(after) {
    const engine = store.engine()
    const ran = []
    const reached = new Set()
    const reach = async (point) => {
      reached.add(point)
      if (point in after) await until(() => reached.has(after[point]))
    }
    const list = engine.tool({ name: "list", kind: "read", reads: (shop) => [shop] }, async (shop) => {
      ran.push(shop)
      await reach(shop)
      return `orders of ${shop}`
    })
    return { engine, list, ran, reach }
  }

  test("a race has the same winner when its slow step is listed first", async () => {
    const { engine, list, ran, reach } = shops({ slow: "decided" })
    const run = () =>
      engine.withTask("k", async () => {
        const entrants = [list("slow"), list("first").then(() => list("second"))]
        const winner = await Promise.race(entrants)
        await reach("decided")
        await Promise.all(entrants)
        return winner
      })
    expect([await run(), await run()]).toEqual(["orders of second", "orders of second"])
    expect(ran).toHaveLength(3)
  })

  const branches = ({ engine, list, reach }, identity) =>
    engine.withTask("k", async (task) => {
      const summaries = await Promise.all(
        ["a", "b", "c"].map(async (shop) => {
          const orders = await list(shop)
          const summary = await task.step(
            identity(shop).name,
            async () => (await reach(`model ${shop}`), `summary of ${orders}`),
            identity(shop).options,
          )
          await reach(`done ${shop}`)
          return summary
        }),
      )
      return { summaries, sources: new Set(sources(task)) }
    })
  const summaries = ["summary of orders of a", "summary of orders of b", "summary of orders of c"]

  test.each([
    ["their own names", (shop) => ({ name: shop })],
    ["one name with inputs", (shop) => ({ name: "summary", options: { inputs: shop } })],
  ])("one-offs in parallel branches, under %s, each get their own result", async (_, name) => {
    await branches(shops({ b: "model c", "model c": "model b", "model b": "done c", a: "done b" }), name)
    const again = shops({})
    expect(await branches(again, name)).toEqual({ summaries, sources: new Set(["replay"]) })
    for (const shop of ["c", "b", "a"]) {
      await again.engine.invalidate([shop])
      expect((await branches(shops({ c: "done a" }), name)).summaries).toEqual(summaries)
    }
  })

  test("a one-off after parallel steps is kept when they finish in another order", async () => {
    const { engine, list, reach } = shops({ b: "done a" })
    const run = () =>
      engine.withTask("k", async (task) => {
        await Promise.all([list("a").then(() => reach("done a")), list("b")])
        await task.step("summary", () => Math.random())
        return sources(task)
      })
    await run()
    await engine.invalidate(["a"])
    expect(await run()).toEqual(["live", "replay", "replay"])
  })

  test.each(["recording", "failed attempt"])("a %s's one-off is not handed to a later item of a loop", async (from) => {
    const { engine, list } = shops({})
    const archive = engine.tool({ name: "archive", kind: "write", once: "task", writes: [] }, () => {})
    const summaries = []
    const run = (due) =>
      engine.withTask("k", async (task) => {
        for (const shop of ["a", "b"]) {
          const orders = await list(shop)
          if (shop === due) summaries.push([await task.step("summary", () => orders), task.steps.at(-1).source])
        }
        await archive()
        if (from !== "recording") throw new Error("crash")
      })
    for (const due of ["a", "a", "b"]) await run(due).catch(() => {})
    expect(summaries).toEqual([
      ["orders of a", "live"],
      ["orders of a", from === "recording" ? "replay" : "resumed"],
      ["orders of b", "live"],
    ])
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
