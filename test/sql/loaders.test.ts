// Reads that get their value from another caller's query, as they do through DataLoader.
import { setTimeout as sleep } from "node:timers/promises"
import { beforeEach, describe, expect, test } from "vitest"
import { describePostgres } from "../support/stores.ts"
import { latch } from "../support/tools.ts"
import { clients, ended } from "./support.ts"

describePostgres("a read that sends no query", (store) => {
  beforeEach(async () => {
    await store.sql("create table if not exists rates as select n as id, 1 as rate from generate_series(1, 2) n")
    await store.sql("select reprise.watch('rates', 'rates/{id}')")
    await store.sql("update rates set rate = 1")
  })

  describe.each(Object.keys(clients))("beside %s", (name) => {
    /** Gives what a task returns before and after an update. `start` makes a run's `load`. */
    async function aroundUpdate(start) {
      const { query } = ended(clients[name](store.options.databaseUrl))
      const { tool, withTask } = store.engine()
      let load
      const rate = tool({ name: "rate", kind: "read", reads: [] }, (id) => load(id))
      const run = () =>
        withTask("rates", async () => {
          load = await start(query)
          return Promise.all([rate(1), rate(2)])
        })
      const before = await run()
      await store.sql("update rates set rate = 2")
      return [before, await run()]
    }
    const fresh = [
      [1, 1],
      [2, 2],
    ]

    test.each([
      [
        "a query for each key",
        (query) => Promise.all([1, 2].map((id) => query("select * from rates where id = $1", [id]))),
      ],
      ["keys in the text", (query) => query("select * from rates where id in (1, 2)")],
      ["a second query", (query) => query("select 1 in ($1, $2)", [1, 2]).then(() => query("select * from rates"))],
    ])("is not stale after a batch with %s", async (_, batch) => {
      const start = (query) => {
        const gathered = latch()
        let rows
        return async (id) => {
          if (id === 2) gathered.open()
          rows ??= gathered.opened.then(() => batch(query))
          return (await rows).flat().find((row) => row.id === id).rate
        }
      }
      expect(await aroundUpdate(start)).toEqual(fresh)
    })

    test("is not stale after a value from the loader's cache", async () => {
      const start = async (query) => {
        const rows = await query("select * from rates where id in ($1, $2)", [1, 2])
        return (id) => new Promise((done) => process.nextTick(done, rows.find((row) => row.id === id).rate))
      }
      expect(await aroundUpdate(start)).toEqual(fresh)
    })

    test("is reused if it waited for something of its own", async () => {
      const { query } = ended(clients[name](store.options.databaseUrl))
      const { tool, withTask } = store.engine()
      let runs = 0
      const [asked, answered] = [latch(), latch()]
      const ask = tool({ name: "ask", kind: "read", reads: [] }, async () => {
        asked.open()
        await answered.opened
        return sleep(1, ++runs)
      })
      const run = () =>
        withTask("ask", async () => {
          await query("select * from rates where id in ($1, $2)", [1, 2])
          const meanwhile = asked.opened.then(() => query("select * from rates")).then(answered.open)
          return (await Promise.all([ask(), meanwhile]))[0]
        })
      expect([await run(), await run(), store.warnings]).toEqual([1, 1, []])
    })
  })
})
