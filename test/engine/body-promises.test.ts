// A step that waits for a call which a task's body has made, or code outside any scope.
import { setImmediate as turn } from "node:timers/promises"
import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { ownQueues, toolRates } from "./queueing.ts"

const firstOfTwo = async (get) => [await get(1), await get(9)][0]
const liveIn = (task) => task.steps.filter(({ source }) => source === "live").map(({ tool }) => tool)

describeStores("a read that waits for its body's call", (store) => {
  test.each(
    Object.entries({
      "the call's own promise": (get) => get(1),
      "a promise that follows from it": (get) => get(1).finally(() => {}),
      "a function that waits before and after it": async (get) => await turn(await get(await turn(1))),
      "a function that uses it and then waits": (get) => {
        const rate = get(1)
        return (async () => await turn(await rate))()
      },
      "an inner task": (get, { withTask }) => withTask("inner", () => firstOfTwo(get)),
      "a session": (get, { withSession }) => withSession(() => firstOfTwo(get)),
    }),
  )("stays fresh and reused through %s", async (_, share) => {
    const engine = store.engine()
    const { get, set } = toolRates(engine)
    let shared
    const price = engine.tool({ name: "price", kind: "read", reads: [] }, async (amount) => amount * (await shared))
    const run = (amount) =>
      engine.withTask("job", async (task) => {
        await get(8)
        shared = share(get, engine)
        return [await Promise.all([shared, price(amount)]), task.cached]
      })
    await run(10)
    expect(await run(10)).toEqual([[1, 10], true])
    await set(1, 2)
    expect(await run(10)).toEqual([[2, 20], false])
    // This time the body's call is replayed, and only the step that waits for it runs.
    await run(100)
    await set(1, 3)
    expect(await run(100)).toEqual([[3, 300], false])
  })

  test("stays fresh if a replayed result reaches it after a wait", async () => {
    const engine = store.engine()
    const { get, set } = toolRates(engine)
    let shared
    const price = engine.tool({ name: "price", kind: "read", reads: [] }, async (amount) => amount * (await shared))
    const run = (amount) =>
      engine.withTask("job", async () => {
        const rate = get(1)
        await (shared = (async () => await turn(await rate))())
        return price(amount)
      })
    await run(1)
    await run(10)
    await set(1, 2)
    expect(await run(10)).toBe(20)
  })

  test("stays fresh if another read has started the inner task that it waits for", async () => {
    const engine = store.engine()
    const { get, set } = toolRates(engine)
    let shared
    const rate = () => (shared ??= engine.withTask("inner", () => firstOfTwo(get)))
    const price = engine.tool({ name: "price", kind: "read", reads: [] }, async (amount) => amount * (await rate()))
    const run = () => ((shared = undefined), engine.withTask("job", () => Promise.all([price(1), price(10)])))
    await run()
    await set(1, 2)
    expect(await run()).toEqual([2, 20])
  })

  test("stays fresh if the call was made outside any scope", async () => {
    const { tool, withTask, invalidate } = store.engine()
    let [current, answer, shared] = [1]
    const rate = tool({ name: "rate", kind: "read", reads: ["rates"] }, () => answer.promise.then(() => current))
    const price = tool({ name: "price", kind: "read", reads: [] }, () => (answer.resolve(), shared))
    const run = () => {
      answer = {}
      answer.promise = new Promise((resolve) => (answer.resolve = resolve))
      shared = rate().finally(() => {})
      return withTask("job", () => price()).finally(() => (answer.resolve(), shared))
    }
    await run()
    current = 2
    await invalidate("rates")
    expect(await run()).toBe(2)
  })

  test("stays fresh in a queue that the body has started", async () => {
    const engine = store.engine()
    const { get, set } = toolRates(engine)
    const add = ownQueues["a queue"]()
    let release
    const price = engine.tool({ name: "price", kind: "read", reads: [] }, () =>
      add(async () => await turn(await get(1)), release()),
    )
    const run = () =>
      engine.withTask("job", () => {
        void add(() => new Promise((resolve) => (release = resolve)))
        return price().finally(release)
      })
    await run()
    await set(1, 2)
    expect(await run()).toBe(2)
  })
})

describeStores("a read takes on nothing from its body", (store) => {
  test("by streaming to it", async () => {
    const engine = store.engine()
    const { get, set } = toolRates(engine)
    const ids = engine.tool({ name: "ids", kind: "read", reads: [], stream: true }, async function* () {
      for (const id of [1, 2, 3]) yield await turn(id)
    })
    const run = () =>
      engine.withTask("job", async (task) => {
        for await (const id of await ids()) await get(id)
        return liveIn(task)
      })
    await run()
    await set(2, 2)
    expect(await run()).toEqual(["rate"])
  })

  test("through a promise that was pending while other steps were replayed", async () => {
    const { tool, withTask, invalidate } = store.engine()
    let token, giveToken
    const reads = (id) => [`rates/${id}`]
    const rate = tool({ name: "rate", kind: "read", reads }, () => (void turn().then(giveToken), token))
    const run = () =>
      withTask("job", async (task) => {
        token = new Promise((resolve) => (giveToken = resolve)).then(() => turn("token"))
        await Promise.all(Array.from({ length: 150 }, (_, id) => rate(id)))
        return liveIn(task).length
      })
    await run()
    await invalidate("rates/149")
    expect([await run(), await run()]).toEqual([1, 0])
  })

  test("through a connection whose read loop the body has started", async () => {
    const { tool, withTask, invalidate } = store.engine()
    let [waiting, isOpen] = [[], false]
    const readLoop = async () => {
      for (isOpen = true; isOpen; await turn()) waiting.shift()?.()
    }
    const reads = (id) => [`rates/${id}`]
    const rate = tool({ name: "rate", kind: "read", reads }, () => new Promise((resolve) => waiting.push(resolve)))
    const run = () =>
      withTask("job", async (task) => {
        const loop = readLoop()
        await Promise.all([1, 2, 3, 4].map((id) => rate(id)))
        isOpen = false
        await loop
        return liveIn(task)
      })
    await run()
    await invalidate("rates/1")
    expect(await run()).toEqual(["rate"])
  })
})
