// A layer that defines tools, built more than once on one engine.
import { Context, Effect, Layer, Schema, Stream } from "effect"
import { Tool, Toolkit } from "effect/ai"
import { wrapTools } from "reprise/agents"
import { Reprise, tool, withTask } from "reprise/effect"
import { expect, test } from "vitest"
import { describeOneStore } from "../support/stores.ts"

class Shop extends Context.Service()("Shop") {}
const ask = Shop.use((call) => call("tea"))

const layers = { sync: (make) => Layer.sync(Shop, make), effect: (make) => Layer.effect(Shop, Effect.sync(make)) }

describeOneStore("a layer's tools", (store) => {
  function setUp(options, layerOf = layers.effect) {
    const [ran, reprise] = [[], Reprise.layerFrom(store.engine())]
    const shopOf = (shop) =>
      layerOf(() => tool({ name: "ask", ...options }, () => Effect.sync(() => (ran.push(shop), shop))))
    const run = (effect) => Effect.runPromise(Effect.provide(effect, reprise))
    return { ran, shopOf, run, inShop: (shop, effect) => run(Effect.provide(effect, shopOf(shop))) }
  }

  test.each(Object.keys(layers))("of Layer.%s keep their cached results to their own build", async (way) => {
    const { ran, inShop } = setUp({ kind: "read" }, layers[way])
    for (const shop of ["acme", "globex", "initech"])
      expect(await inShop(shop, Effect.all([ask, ask]))).toEqual([shop, shop])
    expect(ran).toEqual(["acme", "globex", "initech"])
  })

  test.each([{ kind: "read" }, { kind: "write", once: "task" }])("replay by their task's key: %j", async (options) => {
    const { ran, inShop } = setUp(options)
    for (const shop of ["acme", "globex", "acme", "globex"]) expect(await inShop(shop, withTask(ask, shop))).toBe(shop)
    expect(ran).toEqual(["acme", "globex"])
  })

  test("of a toolkit have their own results when two handlers differ only inside Effect.fn", async () => {
    const price = Tool.make("price", { parameters: Schema.Struct({ id: Schema.String }), success: Schema.Number })
    const toolkit = wrapTools(Toolkit.make(price), { price: { kind: "read" } }, { partition: "shared" })
    const net = toolkit.toLayer({
      price: Effect.fn(function* () {
        return yield* Effect.succeed(100)
      }),
    })
    const gross = toolkit.toLayer({
      price: Effect.fn(function* () {
        return yield* Effect.succeed(119)
      }),
    })
    const call = Effect.flatMap(toolkit, ({ handle }) =>
      Effect.flatMap(handle("price", { id: "tea" }), Stream.runCollect),
    )
    const { run } = setUp()
    const priceIn = async (layer) => (await run(Effect.provide(call, layer))).at(-1).result
    expect([await priceIn(net), await priceIn(gross)]).toEqual([100, 119])
  })

  test("need a partition where two builds meet in one task, or have a business key", async () => {
    const { run, shopOf } = setUp({ kind: "read" })
    const build = (shop) => run(Effect.provide(Shop.use(Effect.succeed), shopOf(shop)))
    const [acme, globex] = [await build("acme"), await build("globex")]
    await expect(run(withTask(Effect.all([acme(), globex()]), "k"))).rejects.toMatchObject({
      name: "PartitionRequired",
    })

    const { inShop } = setUp({ name: "pay", kind: "write", once: (item) => item })
    await inShop("acme", ask)
    await expect(inShop("globex", ask)).rejects.toMatchObject({ name: "PartitionRequired" })
  })
})
