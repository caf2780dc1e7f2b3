// Whose queries a read has read: those that it waited for, and no others.
import { setImmediate as turn } from "node:timers/promises"
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Request from "effect/Request"
import * as RequestResolver from "effect/RequestResolver"
import * as Reprise from "reprise/effect"
import { expect, test } from "vitest"
import { describeLimiter, describeQueues, ownLimiter, ownQueues } from "../engine/queueing.ts"
import { describePostgres } from "../support/stores.ts"
import { describeLoading, trackedRates, withRates } from "./loading.ts"
import { clients, describeClients, ended, reader } from "./support.ts"

/** It batches and caches as DataLoader does. */
class Loader {
  #cache = new Map()
  #batch

  constructor(fetch, { batchScheduleFn = (dispatch) => Promise.resolve().then(() => process.nextTick(dispatch)) }) {
    Object.assign(this, { fetch, schedule: batchScheduleFn })
  }

  load(key) {
    const { keys, callbacks, hits } = (this.#batch ??= this.#open())
    const cached = this.#cache.get(key)
    if (cached) return new Promise((resolve) => hits.push(() => resolve(cached)))
    keys.push(key)
    return this.#cache.set(key, new Promise((resolve) => callbacks.push(resolve))).get(key)
  }

  clear(key) {
    this.#cache.delete(key)
  }

  #open() {
    const batch = { keys: [], callbacks: [], hits: [] }
    this.schedule(async () => {
      this.#batch = undefined
      const values = batch.keys.length > 0 ? await this.fetch(batch.keys) : []
      for (const hit of batch.hits) hit()
      values.forEach((value, index) => batch.callbacks[index](value))
    })
    return batch
  }
}

describePostgres("a read that loads", (store) => {
  describeLoading(store, Loader)

  test("is kept fresh through a resolver of Effect's", async () => {
    const { query } = ended(clients.pg(store.options.databaseUrl))
    const Rate = Request.tagged("Rate")
    const resolver = RequestResolver.make((entries) =>
      Effect.map(
        Effect.promise(() =>
          query("select * from rates where id = any($1)", [entries.map(({ request }) => request.id)]),
        ),
        (rows) =>
          entries.forEach((entry) =>
            entry.completeUnsafe(Exit.succeed(rows.find(({ id }) => id === entry.request.id).rate)),
          ),
      ),
    )
    const rate = Reprise.tool({ name: "resolved", kind: "read", reads: [] }, (id) =>
      Effect.request(Rate({ id }), resolver),
    )
    const job = Reprise.withTask(
      Effect.forEach([1, 2, 3], (id) => rate(id), { concurrency: "unbounded" }),
      "job",
    )
    const update = Effect.promise(() => store.sql("update rates set rate = 2 where id = 2"))
    const layer = Reprise.layer({ ...store.options, namespace: store.namespace })
    expect((await Effect.runPromise(Effect.provide(Effect.all([job, update, job]), layer)))[2]).toEqual([1, 2, 1])
  })
})

describePostgres("a read that queues its query", (store) => {
  withRates(store)
  describeClients("through %s", (name) => {
    describeQueues(store, ownQueues, trackedRates(store, name))
    describeLimiter(store, ownLimiter, trackedRates(store, name))
  })
})

describePostgres("a read that uses no loader", (store) => {
  withRates(store)
  const ids = Array.from({ length: 30 }, (_, n) => n + 1)
  const rowsOf = ({ reads }) => reads.filter((space) => space.startsWith("rates"))

  describeClients("through %s", (name) => {
    const open = () => ended(clients[name](store.options.databaseUrl))
    const select = ({ query }, id) => query("select rate from rates where id = $1", [id])

    test.each([
      ["a query", select],
      [
        "a list and then a wait",
        ({ query }, id) => query("select from rates where id in ($1, $2)", [id, id]).then(turn),
      ],
      ["two queries", (client, id) => select(client, id).then(() => select(client, id))],
      ["a transaction", (client, id) => client.transaction((tx) => select(tx, id))],
    ])("reads only its own row while many tasks send %s", async (_, run) => {
      const client = open()
      const engine = store.engine()
      const inner = engine.tool({ name: "inner", kind: "read", reads: [], partition: "shared" }, (id) =>
        run(client, id),
      )
      const rate = reader(engine, (id) => Promise.all([inner(id), run(client, id)]))
      const results = await Promise.all(ids.map((id) => rate(id)))
      expect(results.map(rowsOf)).toEqual(ids.map((id) => [`rates/${id}`]))
      expect(store.warnings).toEqual([])
    })

    test("reads the row of only one other task after it has waited in a queue", async () => {
      const client = open()
      let last = Promise.resolve()
      const rate = reader(store.engine(), (id) => (last = last.then(() => select(client, id))))
      const results = await Promise.all(ids.map((id) => rate(id)))
      expect(results.map((result) => rowsOf(result)[0])).toEqual(ids.map((id) => `rates/${id}`))
      expect(Math.max(...results.map((result) => rowsOf(result).length))).toBe(2)
    })

    test("does not keep the tasks before it in a queue alive", async () => {
      const client = open()
      const { tool, withTask } = store.engine()
      let last = Promise.resolve()
      const rate = tool(
        { name: "rate", kind: "read", reads: [] },
        ({ id }) => (last = last.then(() => select(client, id))),
      )
      const kept = []
      for (const id of ids) {
        const argument = { id }
        kept.push(new WeakRef(argument))
        await withTask(`job ${id}`, () => rate(argument))
      }
      await turn()
      setFlagsFromString("--expose-gc")
      runInNewContext("gc")()
      // Sockets and timers keep the context of the first few.
      expect(kept.filter((argument) => argument.deref()).length).toBeLessThan(10)
      expect(await last).toHaveLength(1)
    })

    test("reads nothing of the queries before it, beside it, or at start-up", async () => {
      const client = open()
      const { tool, withTask, lookup } = store.engine()
      const ready = select(client, 1)
      await ready
      const rate = tool({ name: "rate", kind: "read", reads: [] }, (id) => select(client, id))
      const plain = tool({ name: "plain", kind: "read", reads: [] }, async (how) => {
        await ready
        return how === "waits" ? turn(1) : Promise.resolve(1)
      })
      await withTask("job", async () => {
        await client.query("select from rates where id in (1, 2)")
        await plain("after the body's query")
        await rate(1)
        await Promise.all([plain("after a read"), plain("waits"), rate(2), select(client, 3)])
      })
      const { steps } = await lookup("job")
      expect([steps.filter(({ tool }) => tool === "plain").map(rowsOf), store.warnings]).toEqual([[[], [], []], []])
    })

    test("stays fresh if it waits for a call that another read has made", async () => {
      const client = open()
      const { tool, withTask } = store.engine()
      let shared
      const rate = tool({ name: "rate", kind: "read", reads: [] }, async () => (await select(client, 1))[0].rate)
      const price = tool({ name: "price", kind: "read", reads: [] }, async (n) => n * (await (shared ??= rate())))
      const run = () => withTask("job", () => ((shared = undefined), Promise.all([price(1), price(2)])))
      await run()
      await store.sql("update rates set rate = 10 where id = 1")
      expect(await run()).toEqual([10, 20])
    })

    test("reads nothing of the calls beside it when they all wait for one result", async () => {
      const client = open()
      const { tool, withTask, lookup } = store.engine()
      let base
      const rate = tool({ name: "rate", kind: "read", reads: [] }, (id) => select(client, id))
      const price = tool({ name: "price", kind: "read", reads: [] }, (id) => base.then(() => select(client, id)))
      const all = tool({ name: "all", kind: "read", reads: [] }, async () => {
        base = rate(1)
        for (const id of [2, 3, 4]) await price(id)
      })
      await withTask("job", () => all())
      const prices = (await lookup("job")).steps.filter(({ tool }) => tool === "price")
      expect(prices.map((step) => rowsOf(step).sort())).toEqual([2, 3, 4].map((id) => ["rates/1", `rates/${id}`]))
    })

    test("takes on the `ttl` of a tool whose result it waits for, and not its doubts", async () => {
      const client = open()
      const { tool, withTask } = store.engine()
      const now = tool({ name: "now", kind: "read", reads: [], ttl: "1 hour" }, () => client.query("select now()"))
      const body = async (task) => {
        const time = now()
        await task.step("show", () => time.then(String), { inputs: 1 })
        return task.steps.map(({ source }) => source)
      }
      await withTask("job", body)
      expect(await withTask("job", body)).toEqual(["replay", "replay"])
    })
  })
})
