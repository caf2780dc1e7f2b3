import { setImmediate as turn } from "node:timers/promises"
import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { describeLimiter, describeQueues, ownLimiter, ownQueues, toolRates } from "./queueing.ts"

describeStores("a read that queues its call of another", (store) => {
  describeQueues(store, ownQueues, toolRates)
  describeLimiter(store, ownLimiter, toolRates)

  test.each(Object.keys(ownQueues))("runs live, and says why, if %s is too long to follow", async (name) => {
    const engine = store.engine()
    const { get, set } = toolRates(engine)
    const add = ownQueues[name]()
    const price = engine.tool({ name: "price", kind: "read", reads: [] }, (id) => add(() => get(id)))
    const run = () => engine.withTask("job", () => Promise.all(Array.from({ length: 150 }, (_, id) => price(id))))
    await run()
    await set(149, 2)
    expect((await run()).at(-1)).toBe(2)
    expect(store.warnings).toEqual([expect.stringContaining("AsyncResource.bind")])
  })

  test("is not reused if it has caught the failure of a call that the queue made elsewhere", async () => {
    const { tool, withTask } = store.engine()
    const add = ownQueues["a queue"]()
    let isDown = true
    const rate = tool({ name: "rate", kind: "read", reads: [] }, async (id) => {
      if ((await turn(id)) === 3 && isDown) throw new Error("down")
      return 1
    })
    const price = tool({ name: "price", kind: "read", reads: [] }, (id) => add(() => rate(id).catch(() => 0)))
    const run = () => withTask("job", () => Promise.all([1, 2, 3].map((id) => price(id))))
    expect(await run()).toEqual([1, 1, 0])
    isDown = false
    expect(await run()).toEqual([1, 1, 1])
  })
})
