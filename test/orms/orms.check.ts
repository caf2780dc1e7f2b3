import { AsyncLocalStorage } from "node:async_hooks"
import { PrismaPg } from "@prisma/adapter-pg"
import { PrismaClient } from "@prisma/client"
import DataLoader from "dataloader"
import { Kysely, PostgresDialect } from "kysely"
import pLimit from "p-limit"
import PQueue from "p-queue"
import pg from "pg"
import { withTransaction } from "reprise"
import { track } from "reprise/sql"
import { beforeEach, describe, expect, onTestFinished, test } from "vitest"
import { describeLimiter, describeQueues, toolRates } from "../engine/queueing.ts"
import { describeLoading, trackedRates, withRates } from "../sql/loading.ts"
import { clients, ended, reader } from "../sql/support.ts"
import { startPgBouncer } from "../support/pgbouncer.ts"
import { describePostgres } from "../support/stores.ts"

const libraries = {
  Kysely: {
    open: (pool) => new Kysely({ dialect: new PostgresDialect({ pool }) }),
    list: (db, shop) => db.selectFrom("orders").select("cents").where("shop", "=", shop).orderBy("id").execute(),
    find: (db, id) => db.selectFrom("orders").select("cents").where("id", "=", id).executeTakeFirst(),
    add: (db, row) => db.insertInto("orders").values(row).execute(),
    transaction: (db, body) => db.transaction().execute(body),
  },
  Prisma: {
    open: (pool) => new PrismaClient({ adapter: new PrismaPg(pool) }),
    list: (db, shop) => db.orders.findMany({ select: { cents: true }, where: { shop }, orderBy: { id: "asc" } }),
    find: (db, id) => db.orders.findUnique({ select: { cents: true }, where: { id } }),
    add: (db, data) => db.orders.create({ data }),
    transaction: (db, body) => db.$transaction(body, { timeout: 30_000, maxWait: 30_000 }),
  },
}

describePostgres("DataLoader", (store) => describeLoading(store, DataLoader))

const queues = {
  "p-limit": () => pLimit(1),
  "p-queue"() {
    const queue = new PQueue({ concurrency: 1 })
    return (job) => queue.add(job)
  },
}

describePostgres("a queue of calls", (store) => {
  describeQueues(store, queues, toolRates)
  describeLimiter(store, queues["p-limit"], toolRates)
})

describePostgres("a queue of queries", (store) => {
  withRates(store)
  describeQueues(store, queues, trackedRates(store, "pg"))
})

describePostgres("a tracked pool", (store) => {
  beforeEach(async () => {
    await store.sql("create table if not exists orders (id int primary key, shop text, cents int)")
    await store.sql("select reprise.watch('orders', 'orders/{shop}')")
    await store.sql("truncate orders")
    await store.sql("insert into orders values (1, 'acme', 100), (2, 'globex', 20)")
  })

  describe.each(Object.entries(libraries))("under %s", (_name, { open, list, find, add, transaction }) => {
    const connect = () => open(ended(track(new pg.Pool({ connectionString: store.options.databaseUrl }))))

    test("replays one shop's rows until that shop changes", async () => {
      const db = connect()
      const read = reader(store.engine(), (shop) => list(db, shop))
      await Promise.all([read("acme"), read("globex")])
      await store.sql("update orders set cents = 7 where shop = 'acme'")
      expect(await read("acme")).toMatchObject({ value: [{ cents: 7 }], ran: true })
      expect(await read("globex")).toMatchObject({ value: [{ cents: 20 }], ran: false })
    })

    test("keeps two steps fresh whose queries are sent in the same tick", async () => {
      const db = connect()
      const waiting = []
      const together = () =>
        new Promise((go) => waiting.push(go) % 2 === 0 && waiting.splice(0).forEach((each) => each()))
      const read = reader(store.engine(), (id) => together().then(() => find(db, id)))
      await Promise.all([read(1), read(2)])
      await store.sql("update orders set cents = 0")
      waiting.push = (go) => (go(), 1)
      expect([(await read(1)).value, (await read(2)).value]).toEqual([{ cents: 0 }, { cents: 0 }])
    })

    test("keeps apart the shops of many tasks that run together", async () => {
      const db = connect()
      const read = reader(store.engine(), (shop) => list(db, shop).then(() => list(db, shop)))
      const shops = Array.from({ length: 30 }, (_, n) => `s${n}`)
      const results = await Promise.all(shops.map((shop) => read(shop)))
      expect(results.map(({ reads }) => reads)).toEqual(shops.map((shop) => [`orders/${shop}`]))
    })

    test.each([
      ["alone", (body) => body()],
      ["inside withTransaction", withTransaction],
    ])("has a transaction %s read its own write, and run it again after a rollback", async (_how, around) => {
      const db = connect()
      const engine = store.engine()
      const current = new AsyncLocalStorage()
      const read = reader(engine, () => list(current.getStore() ?? db, "acme"))
      const options = { name: "add", kind: "write", once: (id) => id, writes: [], transactional: true }
      const book = engine.tool(options, (id) =>
        add(current.getStore() ?? db, { id, shop: "acme", cents: 5 }).then(() => id),
      )
      const inside = (body) => around(() => transaction(db, (tx) => current.run(tx, body)))
      await read()
      const declined = inside(async () => {
        await book(3)
        throw new Error(`saw ${(await read()).value.length}`)
      })
      await expect(declined).rejects.toThrow("saw 2")
      expect((await read()).value).toHaveLength(1)
      await inside(() => book(3))
      await book(3)
      expect((await read()).value).toHaveLength(2)
    })
  })

  test.each(["postgres", "pg"])("of %s works behind PgBouncer, as does its store", async (name) => {
    const pooler = await startPgBouncer(store.options.databaseUrl)
    const engine = store.engine({ databaseUrl: pooler.url })
    const client = clients[name](pooler.url, { watch: true })
    onTestFinished(() => Promise.all([client.end(), engine.close()]).then(() => pooler.stop()))
    await client.query(`create table ${name}_rows as select 1 as n`)
    const read = reader(engine, () => client.query(`select n from ${name}_rows`))
    expect([(await read()).ran, (await read()).ran]).toEqual([true, false])
    await client.transaction((tx) => tx.query(`update ${name}_rows set n = 2`))
    expect((await read()).value).toEqual([{ n: 2 }])

    const next = engine.tool({ name: "next", kind: "read", reads: [] }, () =>
      client.query(`select max(n) + 1 as n from ${name}_rows`),
    )
    const add = engine.tool({ name: "add", kind: "write", once: (n) => n, writes: [] }, (n) =>
      client.query(`insert into ${name}_rows values ($1)`, [n]),
    )
    for (let runs = 0; runs < 2; runs++) await engine.withTask("add", async () => add((await next())[0].n))
    expect((await read()).value).toEqual([{ n: 2 }, { n: 3 }])
  })
})
