// Queues, limiters and kept promises inside tools. test/orms runs this on p-queue and p-limit themselves.
import { AsyncResource } from "node:async_hooks"
import { setImmediate as turn } from "node:timers/promises"
import { expect, test } from "vitest"

/** `queues` makes a function that runs jobs one at a time. `rates` gives `get(id)`, and `set(id, rate)` as an outside write. */
export function describeQueues(store, queues, rates) {
  const ids = [1, 2, 3, 4]
  const jobs = {
    reads: (get, id) => get(id),
    "reads and then waits": async (get, id) => await turn(await get(id)),
    "waits and then reads": (get, id) => turn(id).then(get),
    "reads and then calls back": (get, id) =>
      new Promise((resolve) => void get(id).then((rate) => setImmediate(resolve, rate))),
    "reads twice": async (get, id) => turn((await get(id)) * (await get(9))),
  }

  /** The results of a program after each of its rates has been raised, one after the other. */
  async function afterEachUpdate(run, set) {
    const results = []
    await run()
    for (const id of ids) {
      await set(id, 2)
      results.push(await run())
    }
    return results
  }
  const raised = ids.map((last) => ids.map((id) => (id <= last ? 2 : 1)))

  function setUp(read) {
    const engine = store.engine()
    const { get, set } = rates(engine)
    const price = engine.tool({ name: "price", kind: "read", reads: [] }, (id, _use) => read(get, id))
    return { ...engine, price, set }
  }

  for (const [name, makeQueue] of Object.entries(queues)) {
    test.each(Object.entries(jobs))(`a read stays fresh if its job in ${name} %s`, async (_, job) => {
      const add = makeQueue()
      const { withTask, price, set } = setUp((get, id) => add(() => job(get, id)))
      const run = () => withTask("job", () => Promise.all(ids.map((id) => price(id))))
      expect(await afterEachUpdate(run, set)).toEqual(raised)
    })

    test(`a read stays fresh if ${name} serves several tasks, and the first is still running`, async () => {
      const add = makeQueue()
      let queued
      const { withTask, price, set } = setUp(async (get, id) => {
        const rate = add(() => get(id).then(turn))
        if (queued.push(rate) === 1) await rate.then(() => Promise.all(queued))
        return (await rate) * (await get(9))
      })
      const run = () => ((queued = []), Promise.all(ids.map((id) => withTask(`job ${id}`, () => price(id)))))
      expect(await afterEachUpdate(run, set)).toEqual(raised)
    })

    test.each(["task.bind", "AsyncResource.bind"])(`with %s, a read in ${name} is reused`, async (how) => {
      const add = makeQueue()
      let bind
      const { withTask, price, set } = setUp((get, id) => add(bind(() => jobs["reads and then waits"](get, id))))
      const run = () =>
        withTask("job", async (task) => {
          bind = how === "task.bind" ? task.bind : (job) => AsyncResource.bind(job)
          const prices = await Promise.all(ids.map((id) => price(id)))
          return [prices, task.steps.filter(({ tool }) => tool === "price").map(({ source }) => source)]
        })
      await run()
      await set(4, 2)
      expect(await run()).toEqual([
        [1, 1, 1, 2],
        ["replay", "replay", "replay", "live"],
      ])
      expect(store.warnings).toEqual([])
    })
  }

  test.each(Object.entries(jobs))(
    "a read stays fresh and reused if it awaits a kept promise that %s",
    async (_, job) => {
      let kept
      const { withTask, price, set } = setUp((get, id) => (kept[id] ??= job(get, id)))
      const run = () =>
        withTask("job", async (task) => {
          kept = {}
          for (const id of ids) await price(id)
          return [await Promise.all(ids.map((id) => price(id, "kept"))), task.cached]
        })
      expect(await afterEachUpdate(run, set)).toEqual(raised.map((prices) => [prices, false]))
      expect(await run()).toEqual([[2, 2, 2, 2], true])
    },
  )

  test("a read stays fresh through kept promises that await each other", async () => {
    let kept
    const product = (get, id) =>
      (kept[id] ??= (async () => (id > 1 ? await product(get, id - 1) : 1) * (await turn(await get(id))))())
    const { withTask, price, set } = setUp(product)
    const run = () =>
      withTask("job", async () => {
        kept = {}
        for (const id of ids) await price(id)
        return price(4, "kept")
      })
    expect(await afterEachUpdate(run, set)).toEqual([2, 4, 8, 16])
  })

  test("a kept promise passes on nothing that was read before it was made", async () => {
    let connected
    const { withTask, price, set } = setUp(async (get, id) => {
      const rate = await get(id)
      await turn()
      await (connected ??= turn())
      return rate
    })
    const run = () =>
      withTask("job", async (task) => {
        for (const id of ids) await price(id)
        return task.steps.filter(({ tool, source }) => tool === "price" && source === "live").length
      })
    await run()
    await set(1, 2)
    expect(await run()).toBe(1)
  })
}

/** `limit` makes a function that runs jobs one at a time, each in its caller's async context. */
export function describeLimiter(store, limit, rates) {
  test("a write outdates only one more read than it should behind a limiter", async () => {
    const engine = store.engine()
    const { get, set } = rates(engine)
    const add = limit()
    const ran = []
    const price = engine.tool({ name: "price", kind: "read", reads: [] }, (id) =>
      add(async () => (ran.push(id), await turn(await get(id)))),
    )
    const run = () => engine.withTask("job", () => Promise.all([1, 2, 3, 4, 5, 6].map((id) => price(id))))
    await run()
    await set(2, 2)
    ran.length = 0
    expect([await run(), ran]).toEqual([
      [1, 2, 1, 1, 1, 1],
      [2, 3],
    ])
  })
}

export function ownLimiter() {
  const waiting = []
  return async (job) => {
    await new Promise((start) => waiting.push(start) === 1 && start())
    try {
      return await job()
    } finally {
      waiting.shift()
      waiting[0]?.()
    }
  }
}

/** The first two start each job in the async context of the job before, as p-queue does. */
export const ownQueues = {
  "a queue"() {
    const waiting = []
    const next = async () => {
      const [job, resolve] = waiting[0]
      resolve(await job())
      waiting.shift()
      if (waiting.length > 0) queueMicrotask(() => void next())
    }
    return (job) => new Promise((resolve) => waiting.push([job, resolve]) === 1 && void next())
  },
  "a queue that tidies up before it answers"() {
    const add = ownQueues["a queue"]()
    return (job) => new Promise((resolve) => void add(async () => resolve(await turn(await job()))))
  },
  "a chain of promises"() {
    let last = Promise.resolve()
    return (job) => (last = last.then(job))
  },
}

/** For `describeQueues`: rates that a tool reads. */
export const toolRates = ({ tool, invalidate }) => {
  const rates = {}
  return {
    get: tool({ name: "rate", kind: "read", reads: (id) => [`rates/${id}`] }, (id) => turn(rates[id] ?? 1)),
    set: (id, rate) => ((rates[id] = rate), invalidate(`rates/${id}`)),
  }
}
