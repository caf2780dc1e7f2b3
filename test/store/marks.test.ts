// Marks under load, after a restore, and as each tenant is shown them.
import fc from "fast-check"
import postgres from "postgres"
import { beforeEach, expect, onTestFinished, test } from "vitest"
import { probesFor } from "../../src/values/spaces.ts"
import { describePostgres, describeStores } from "../support/stores.ts"
import { slow, world } from "../support/tools.ts"
import { rowCounts } from "./time.ts"

const updates = (count, after = "") =>
  `do $$ begin for n in 1..${count} loop update orders set total = n where id = n % 200; ${after} end loop; end $$`

function watchedOrders(store) {
  beforeEach(async () => {
    await store.sql("drop table if exists orders")
    await store.sql(
      "create table orders as select id, 'shop' || id % 5 as shop, 0 as total from generate_series(0, 199) id",
    )
    await store.sql("select reprise.watch('orders', 'orders/{shop}/{id}')")
  })
}

describePostgres("the look that serves a hit", (store) => {
  const space = fc.constantFrom("*", "a", "a/1", "a/2", "a/1/x", "b", 'b/"é\\')
  const write = fc.record({ namespace: fc.constantFrom("n", "other", ""), space, act: fc.constantFrom(null, "own") })
  const read = fc.tuple(space, fc.nat(4))

  test.each(["as they were written", "as an export of chosen tasks brings them"])(
    "finds what a full probe finds, in marks %s",
    async (how) => {
      const found = new Set()
      const cases = fc.tuple(fc.array(write, { maxLength: 4 }), fc.array(read, { minLength: 1, maxLength: 3 }))
      for (const [index, [writes, reads]] of fc.sample(cases, { seed: 1, numRuns: 80 }).entries()) {
        const [{ clock }] = await store.sql("select reprise._clock()::int as clock")
        for (const [n, { namespace, space, act }] of writes.entries())
          await store.sql("select reprise._mark($1, $2, array[$3], 'a write', $4, false)", [
            `${how} ${index} ${n}`,
            namespace,
            space,
            act,
          ])
        if (how.includes("export")) {
          await store.sql("delete from reprise._marks where tag = '>'")
          await store.sql("select reprise._mark_roots()")
        }
        const { json, stamp } = probesFor(reads.map(([space, later]) => [space, clock + later]))
        const [{ quick, full }] = await store.sql(
          `select o.marks as quick, reprise._probe('n', $1, '{"own":1}') as full
          from reprise._top, reprise._mark_keys('n', $1, $2), reprise._outdating('n', $1, keys, $2, '{"own":1}', top) o`,
          [json, stamp],
        )
        expect(quick, JSON.stringify({ writes, reads })).toBe(full)
        found.add(full !== null)
      }
      expect(found).toEqual(new Set([true, false]))
    },
  )
})

describeStores("a result that replaces one with other key spaces", (store) => {
  test.each(["a task", "the per-call cache"])("is outdated by a write to its own, in %s", async (where) => {
    const engine = store.engine()
    let space
    let runs = 0
    const read = engine.tool({ name: "read", kind: "read", reads: () => [space] }, () => ++runs)
    const run = () => (where === "a task" ? engine.withTask("job", () => read()) : read())
    const answers = []
    for (space of ["a", "b", "c"]) {
      answers.push(await run(), await run())
      await engine.invalidate(space)
    }
    expect(answers).toEqual([1, 1, 2, 2, 3, 3])
  })
})

describeStores("a reason", (store) => {
  watchedOrders(store)
  async function reasons(namespace, spaces, change, isSettled) {
    const engine = store.engine({ namespace })
    const { get } = world(engine)
    const run = () =>
      engine.withTask(spaces.join(), async (task) => {
        await Promise.all(spaces.map((space) => get(space)))
        return task.steps.map(({ reason }) => / \((.*)\)$/.exec(reason)?.[1])
      })
    await run()
    await store.sql(change)
    if (isSettled) await store.sql("select reprise._settle()")
    return await run()
  }

  test.each([false, true])(
    "names the key space that matched, and no other tenant's (settled: %s)",
    async (isSettled) => {
      const change = "update orders set total = 1 where id < 5"
      expect(await reasons("shop4", ["orders", "orders/shop4", "orders/shop3/3/lines"], change, isSettled)).toEqual([
        "orders",
        "orders/shop4/4",
        "orders/shop3/3",
      ])
      expect(await reasons("default", ["orders"], change, isSettled)).toEqual(["orders"])
      const own = "select reprise.invalidate('{a,b,c,d,e/1}'::text[], 'shop1')"
      expect(await reasons("shop1", ["e"], own, isSettled)).toEqual(["e/1"])
    },
  )
})

describePostgres("marks", (store) => {
  watchedOrders(store)
  function connect() {
    const sql = postgres(store.options.databaseUrl, { max: 1, onnotice() {} })
    onTestFinished(() => sql.end())
    return (text) => sql.unsafe(text)
  }

  /** How many index entries of the store a hit on this key space reads. */
  async function entriesRead(space) {
    const sql = connect()
    const [{ clock }] = await sql("select reprise._clock()::int as clock")
    await sql(
      `begin; set local enable_seqscan = off; set local enable_sort = off; set local plan_cache_mode = force_generic_plan`,
    )
    const [{ marks }] = await sql(
      `select reprise._status(top), reprise._probe('n', '${probesFor([[space, clock]]).json}', null, top) as marks from reprise._top`,
    )
    const [{ read }] = await sql(`select sum(pg_stat_get_xact_tuples_returned(oid))::int as read from pg_class
      where relnamespace = 'reprise'::regnamespace`)
    await sql("rollback")
    expect(marks).toBeNull()
    return read
  }

  test("of an open transaction are not read by a hit, and count from its commit", async () => {
    const { get, ran } = world(store.engine())
    await get("orders/shop1")
    const app = connect()
    await app(`begin; ${updates(1000)}; select reprise.invalidate('other/' || n) from generate_series(1, 2000) n`)
    // These move the bookmark past the open transaction.
    for (const space of ["a", "b"]) await store.engine().invalidate(space)
    expect(await entriesRead("orders/shop1")).toBeLessThan(30)
    await app("commit")
    await get("orders/shop1")
    await get("orders/shop1")
    expect(ran).toHaveLength(2)
  })

  test("that vacuum may not remove are not read by a hit", slow, async () => {
    const { set } = world(store.engine())
    await connect()("begin isolation level repeatable read; select 1")
    await connect()(updates(1500, "commit;"))
    await Promise.all(Array.from({ length: 300 }, (_, n) => set("users", n)))
    await store.sql("select reprise._settle()")
    await set("users", 0)
    for (const space of ["rates", "orders/shop1", "users"]) expect(await entriesRead(space)).toBeLessThan(60)
  })

  test("follow the number of key spaces while no engine runs", slow, async () => {
    await connect()(updates(12_000, "commit;"))
    const counts = await rowCounts(store.sql)
    // Each write has one chance in 512 of settling the others, so 8,000 in a row do not all pass it up.
    expect(counts._pending).toBeLessThan(8000)
    expect(await store.sql("select from reprise._marks where tag like '_orders/%/%'")).toHaveLength(2 * 200)
    expect(await store.sql("select from reprise._invalidations where source = 'table orders'")).toHaveLength(1000)
  })

  test("that serializable transactions have piled up are all settled before one read", async () => {
    const app = connect()
    await app("set default_transaction_isolation = serializable")
    await app(updates(2500, "commit;"))
    expect((await rowCounts(store.sql))._pending).toBeGreaterThanOrEqual(2500)
    const { get, ran } = world(store.engine())
    await get("orders")
    await get("orders")
    expect([ran.length, (await rowCounts(store.sql))._pending]).toEqual([1, 0])
  })

  test("of one large transaction are settled in batches, and count until the last", async () => {
    const { get, ran } = world(store.engine())
    await get("many/30")
    await store.sql("select reprise._settle()")
    await connect()(`begin isolation level repeatable read;
      select reprise.invalidate('many/' || n) from generate_series(1, 30) n; commit`)
    expect(await store.sql("select reprise._settle_batch(10) as more")).toEqual([{ more: true }])
    expect((await rowCounts(store.sql))._pending).toBe(20)
    await get("many/30")
    await get("many/30")
    expect([ran.length, (await rowCounts(store.sql))._pending]).toEqual([2, 0])
  })

  test("are still found after a restore on a server whose transaction ids are far behind", async () => {
    await store.sql("select reprise.unwatch('orders')")
    const { get, ran } = world(store.engine())
    await get("a")
    await store.sql("insert into reprise._ticks values (reprise._clock() + 1, '4000000000', '4000000000', '{}')")
    for (const runs of [2, 3]) {
      await store.sql("select reprise.invalidate('a')")
      await get("a")
      await get("a")
      expect(ran).toHaveLength(runs)
    }
  })
})
