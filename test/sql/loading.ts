// Reads that get their value from another caller's query. test/orms runs this on DataLoader itself.
import { setImmediate as turn } from "node:timers/promises"
import { taskKeyFor } from "reprise"
import { beforeEach, expect, test } from "vitest"
import { clients, describeClients, ended } from "./support.ts"

export function withRates(store) {
  beforeEach(async () => {
    await store.sql("create table if not exists rates as select n as id, 1 as rate from generate_series(1, 30) n")
    await store.sql("select reprise.watch('rates', 'rates/{id}')")
    await store.sql("update rates set rate = 1")
  })
}

const inList = ({ query }, ids) => query(`select * from rates where id in (${ids.map((_, n) => `$${n + 1}`)})`, ids)
const byKey = ({ query }, id) => query("select * from rates where id = $1", [id])

/** For `describeQueues`. */
export const trackedRates = (store, name) => () => {
  const client = ended(clients[name](store.options.databaseUrl))
  return {
    get: async (id) => (await byKey(client, id))[0].rate,
    set: (id, rate) => store.sql(`update rates set rate = ${rate} where id = ${id}`),
  }
}

export function describeLoading(store, Loader) {
  withRates(store)

  describeClients("through %s", (name) => {
    /**
     * A task reads three rates, with a new loader for each run. It runs twice, and again after the second rate has
     * changed. This gives the last result, and how many batches the second run sent.
     */
    async function afterUpdate({
      batch = inList,
      read = (load, id, _client) => load(id),
      body = (rate, _load) => Promise.all([1, 2, 3].map((id) => rate(id))),
      reads = [],
      ...options
    }) {
      const client = ended(clients[name](store.options.databaseUrl))
      const { tool, withTask } = store.engine()
      let [loader, batches] = [undefined, 0]
      const load = (id) => loader.load(id)
      const rate = tool({ name: "rate", kind: "read", reads }, (id, _use) => read(load, id, client))
      const fetch = async (ids) => {
        batches++
        const rows = (await batch(client, ids)).flat()
        return ids.map((id) => rows.find((row) => row.id === id).rate)
      }
      const run = () => withTask("rates", () => ((loader = new Loader(fetch, options)), body(rate, load)))
      await run()
      batches = 0
      await run()
      const again = batches
      await store.sql("update rates set rate = 2 where id = 2")
      return { rates: await run(), again }
    }
    const perKey = (client, ids) => Promise.all(ids.map((id) => byKey(client, id)))
    const timer = { batchScheduleFn: (dispatch) => setTimeout(() => dispatch()) }
    const cached = async (rate) => {
      const loaded = await Promise.all([rate(1), rate(2), rate(3)])
      await turn()
      return [...loaded, ...(await Promise.all([1, 2, 3].map((id) => rate(id, "cached"))))]
    }

    test.each([
      ["a list", {}],
      ["a query for each key", { batch: perKey }],
      ["a timer", timer],
      ["a second query", { batch: (client, ids) => perKey(client, ids).finally(() => client.query("select 1")) }],
      ["a wait after its list", { batch: async (client, ids) => await turn(await inList(client, ids)) }],
      ["a transaction", { batch: (client, ids) => client.transaction((tx) => perKey(tx, ids)) }],
    ])("a loader with %s keeps its reads fresh and reused, also those from its cache", async (_, loader) => {
      expect(await afterUpdate({ ...loader, body: cached })).toEqual({ rates: [1, 2, 1, 1, 2, 1], again: 0 })
    })

    test.each([
      ["declares other key spaces", { reads: ["other"] }],
      ["queries and then loads", { read: (load, id, client) => byKey(client, 9).then(() => load(id)) }],
      ["loads and then queries", { read: (load, id, client) => load(id).finally(() => byKey(client, 9)) }],
      ["does both at once", { read: async (load, id, client) => (await Promise.all([load(id), byKey(client, 9)]))[0] }],
      ["loads and then waits", { read: (load, id) => load(id).then(turn) }],
      ["loads and then awaits", { read: async (load, id) => await turn(await load(id)) }],
    ])("a read stays fresh and reused if it %s", async (_, step) => {
      expect(await afterUpdate({ ...timer, batch: perKey, ...step })).toEqual({ rates: [1, 2, 1], again: 0 })
    })

    test.each(["ran", "was a hit"])("a read stays fresh if the batch function is a tool that %s", async (how) => {
      const client = ended(clients[name](store.options.databaseUrl))
      const { tool, withTask } = store.engine()
      let loader
      const batch = tool({ name: "batch", kind: "read", reads: [], partition: "shared" }, async (ids) => {
        const rows = await inList(client, ids)
        return ids.map((id) => rows.find((row) => row.id === id).rate)
      })
      const rate = tool({ name: "rate", kind: "read", reads: [] }, (id) => loader.load(id))
      const run = () =>
        withTask("rates", async (task) => {
          loader = new Loader((ids) => batch([...ids]), {})
          return [await Promise.all([1, 2, 3].map((id) => rate(id))), task.cached]
        })
      if (how === "was a hit") await batch([1, 2, 3])
      await run()
      expect(await run()).toEqual([[1, 1, 1], true])
      await store.sql("update rates set rate = 2 where id = 2")
      expect(await run()).toEqual([[1, 2, 1], false])
    })

    test("a read outside any scope stays fresh after a value from the cache", async () => {
      const client = ended(clients[name](store.options.databaseUrl))
      const loader = new Loader((ids) => inList(client, ids), {})
      const { tool } = store.engine()
      const [first, second] = ["first", "second"].map((name) =>
        tool({ name, kind: "read", reads: [] }, async (id) => (await loader.load(id)).rate),
      )
      await first(2).then(() => second(2))
      await store.sql("update rates set rate = 2 where id = 2")
      loader.clear(2)
      expect(await second(2)).toBe(2)
    })

    test("a plan does not fill a loader's cache before the task's own write", async () => {
      const client = ended(clients[name](store.options.databaseUrl))
      const { tool, withTask, flush } = store.engine()
      let loader, fetching
      const approve = tool({ name: "approve", kind: "read", partition: "shared" }, () => client.query("select 1"))
      const raise = tool({ name: "raise", kind: "write", writes: [], once: false }, async (id) => {
        // This is looked up behind any guess, which then has time to get the old rate.
        await approve(id)
        await fetching
        await client.query("update rates set rate = 2 where id = $1", [id])
      })
      const rate = tool({ name: "rate", kind: "read", reads: [], partition: "shared" }, (id) => loader.load(id))
      const fetch = async (ids) =>
        (await client.query("select rate from rates where id = any($1)", [ids])).map(({ rate }) => rate)
      const rates = []
      for (let id = 1; id <= 7; id++) {
        loader = new Loader((ids) => (fetching = fetch(ids)), {})
        rates.push(await withTask(taskKeyFor("raise", id), () => raise(id).then(() => rate(id)), { plan: true }))
        await flush()
      }
      expect(rates).toEqual([2, 2, 2, 2, 2, 2, 2])
    })

    test("a read runs live if the task's body sent the batch", async () => {
      const body = (rate, load) =>
        Promise.all([1, 2, 3].map(load)).then(() => Promise.all([1, 2, 3].map((id) => rate(id))))
      expect((await afterUpdate({ body })).rates).toEqual([1, 2, 1])
      expect(store.warnings).toEqual([expect.stringContaining("Make the batch function the tool")])
    })

    test("a read stays fresh if the body of another task sent the batch", async () => {
      const client = ended(clients[name](store.options.databaseUrl))
      const { tool, withTask } = store.engine()
      const loader = new Loader((ids) => inList(client, ids).then((rows) => rows.toSorted((a, b) => a.id - b.id)), {})
      const rate = tool({ name: "rate", kind: "read", reads: [] }, async (id) => (await loader.load(id)).rate)
      await withTask("first", () => Promise.all([loader.load(1), loader.load(2)]))
      await withTask("second", () => rate(2))
      await store.sql("update rates set rate = 2 where id = 2")
      loader.clear(2)
      expect(await withTask("second", () => rate(2))).toBe(2)
    })

    test("a read runs live if the batch cannot be followed", async () => {
      const batch = ({ query }) => query("select *, now() from rates")
      expect(await afterUpdate({ batch })).toEqual({ rates: [1, 2, 1], again: 1 })
    })
  })
}
