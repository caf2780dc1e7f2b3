// Changes that no trigger reports: DDL as migration tools write it, a refresh, and the loss of the triggers.
import { randomUUID } from "node:crypto"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { brotliDecompressSync } from "node:zlib"
import postgres from "postgres"
import { createEngine } from "reprise"
import { beforeEach, expect, onTestFinished, test } from "vitest"
import { describePostgres, describeStores, newDatabase } from "../support/stores.ts"
import { root } from "../support/tools.ts"

const tables = {
  plain: "create table orders (id int, shop text, total numeric, mood mood)",
  parted: `create table orders (id int, shop text, total numeric, mood mood) partition by range (id);
    create table low partition of orders for values from (0) to (10);
    create table high partition of orders for values from (10) to (20)`,
}
const watch = "select reprise.watch('orders', 'orders/{shop}')"
const rebuilt = "create table fresh (like orders); insert into fresh values (1, 'acme', 7)"
const swap = `${rebuilt}; alter table orders rename to former; alter table fresh rename to orders`

/** A read of one shop's rows, and how often it has run. */
function reader(engine, sql, table = "orders") {
  const live = async () => JSON.stringify(await sql(`select * from ${table} where shop = 'acme' order by 1`))
  const state = { runs: 0, live }
  const read = engine.tool({ name: table, kind: "read", reads: [`${table}/acme`] }, () => (state.runs++, live()))
  return Object.assign(state, { read })
}

describeStores("a watched table", (store) => {
  const run = async (script) => {
    for (const statement of script.split(";")) await store.sql(statement)
  }
  const status = async () =>
    (await store.sql("select status from reprise.watches where table_name = 'orders'"))[0]?.status
  async function setUp(table = tables.plain) {
    await run(`${table}; insert into orders values (1, 'acme', 1.25, 'ok'); ${watch}`)
    const orders = reader(store.engine(), store.sql)
    await orders.read()
    await orders.read()
    expect(orders.runs).toBe(1)
    return orders
  }
  beforeEach(() =>
    run(`drop schema if exists other cascade; drop schema public cascade; create schema public; create type mood as enum ('ok');
      delete from reprise._watches`),
  )

  test.each([
    ["plain", "alter table orders alter total type int"],
    ["plain", "alter table orders alter total type numeric using total * 2"],
    ["plain", "alter table orders add note text default 'x'"],
    ["plain", "alter table orders drop total"],
    ["plain", "alter table orders rename total to sum"],
    ["plain", "alter type mood rename value 'ok' to 'fine'"],
    ["plain", "alter table orders rename to away; alter table away drop total; alter table away rename to orders"],
    ["plain", `alter table orders disable trigger user; delete from orders; ${watch}`],
    ["plain", `${swap}; ${watch}`],
    ["plain", `select reprise.unwatch('orders'); delete from orders; ${watch}`],
    ["parted", "merge into orders using (select) s on true when matched then update set id = 11"],
    ["parted", "drop table low; create table low partition of orders default"],
    [
      "parted",
      "alter table orders detach partition low; alter table orders attach partition low default; truncate low",
    ],
    [
      "parted",
      "create table more (like orders); insert into more values (30, 'acme'); alter table orders attach partition more default",
    ],
    ["parted", "create table later partition of orders default; insert into later values (30, 'acme')"],
  ])("%s: %s", async (kind, script) => {
    const orders = await setUp(tables[kind])
    const before = await orders.live()
    await run(script)
    expect(await orders.read()).toBe(await orders.live())
    expect(await orders.read()).not.toBe(before)
    expect([orders.runs, await status()]).toEqual([2, "watched"])
    await run("insert into orders (id, shop) values (2, 'zeta')")
    await orders.read()
    expect(orders.runs).toBe(2)
    await run("insert into orders (id, shop) values (3, 'acme')")
    expect(await orders.read()).toBe(await orders.live())
  })

  test.each([
    ["plain", swap],
    ["plain", `${swap}; drop table former`],
    ["plain", `drop table orders; select reprise._settle(); ${tables.plain}`],
    ["plain", "alter table orders disable trigger user"],
    // This leaves the trigger for replication firing on the origin instead.
    ["plain", "alter table orders disable trigger user; alter table orders enable trigger user"],
    ["plain", "create table heir () inherits (orders)"],
    ["parted", "alter table low disable trigger user"],
  ])("runs its readers live until it is watched again: %s: %s", async (kind, script) => {
    const orders = await setUp(tables[kind])
    const other = reader(store.engine(), () => [], "other")
    await other.read()
    await run(script)
    for (const id of [2, 3]) {
      await run(`insert into orders (id, shop) values (${id}, 'acme')`)
      expect(await orders.read()).toBe(await orders.live())
    }
    await orders.read()
    await other.read()
    expect([orders.runs, other.runs, await status()]).toEqual([4, 1, "broken"])
    await run(watch)
    await orders.read()
    await orders.read()
    expect([orders.runs, await status()]).toEqual([5, "watched"])
  })

  test("says why a step runs, and shows its recording as stale", async () => {
    const engine = store.engine()
    await run(`${tables.plain}; ${watch}`)
    const report = () => engine.withTask("k", (task) => orders.read().then(() => task.steps[0].reason))
    const orders = reader(engine, store.sql)
    await report()
    await run("alter table orders disable trigger user")
    const [{ status }] = await store.sql("select status from reprise.trajectories where namespace = $1", [
      store.namespace,
    ])
    expect(status).toBe("stale")
    expect(await report()).toBe("outdated by a change to table orders or its watch (orders)")
    expect(await report()).toBe("outdated by table orders, whose watch is broken: see reprise.watches (orders)")
  })

  test("is broken by a parent that it gains", async () => {
    await setUp()
    await run(
      "create table above (like orders) partition by list (id); alter table above attach partition orders default",
    )
    expect(await store.sql("select status, problem from reprise.watches")).toEqual([
      { status: "broken", problem: "orders can be written through its parent. Watch above" },
    ])
  })

  test("outdates what was read before the watch began, and not again for a second call", async () => {
    await run(tables.plain)
    const orders = reader(store.engine(), store.sql)
    await orders.read()
    await run(`insert into orders values (1, 'acme'); ${watch}`)
    expect(await orders.read()).toBe(await orders.live())
    await run(`${watch}; analyze orders; create table unrelated ()`)
    await orders.read()
    expect(orders.runs).toBe(2)
  })

  test("notices a partition that was attached only while it was read", async () => {
    await run(`${tables.parted}; ${watch}; select reprise._settle(); create table more (like orders)`)
    await run("insert into more values (30, 'acme'); alter table orders attach partition more default")
    const orders = reader(store.engine(), store.sql)
    expect(await orders.read()).toContain("30")
    await run("alter table orders detach partition more")
    expect(await orders.read()).toBe("[]")
  })

  test("is followed under a new name, and can be unwatched once it is gone", async () => {
    await setUp()
    await run("create schema other; alter table orders set schema other; select reprise._settle()")
    expect(await store.sql("select table_schema, status from reprise.watches order by 1")).toEqual([
      { table_schema: "other", status: "watched" },
      { table_schema: "public", status: "missing" },
    ])
    await run("drop table other.orders; select reprise.unwatch('orders'), reprise.unwatch('other.orders')")
    expect(await store.sql("table reprise.watches")).toEqual([])
    await expect(run("select reprise.unwatch('orders')")).rejects.toThrow("does not exist")
  })

  test.each(["'sales'", "'orders', 'sales/{shop}'"])("a refresh outdates the readers of watch(%s)", async (args) => {
    await run(`${tables.plain}; create materialized view sales as select shop, count(*) from orders group by 1`)
    await run(`create unique index on sales (shop); select reprise.watch(${args})`)
    const sales = reader(store.engine(), store.sql, "sales")
    for (const how of ["", "concurrently", "concurrently"]) {
      await run("insert into orders values (1, 'acme')")
      const before = await sales.read()
      await run(`refresh materialized view ${how} sales`)
      expect(await sales.read()).not.toBe(before)
      const { runs } = sales
      await sales.read()
      expect(sales.runs).toBe(runs)
    }
  })

  test("is listed with its template's columns", async () => {
    await run("create table orders (shop text, tenant text, at timestamptz)")
    await run("select reprise.watch('orders', 'eu/orders/{ SHOP }/{day(at, UTC)}', namespace_column => 'tenant')")
    expect(
      await store.sql("select relation, prefix, columns, namespace, namespace_column from reprise.watches"),
    ).toEqual([
      { relation: "orders", prefix: "eu/orders", columns: "{shop,NULL}", namespace: null, namespace_column: "tenant" },
    ])
  })
})

describePostgres("watches and roles", () => {
  /** A database with two plain roles. `as(role)` runs SQL as one of them. */
  async function setUp() {
    const { url, drop } = await newDatabase()
    const [owner, app] = ["owner", "app"].map((name) => `${name}_${randomUUID().slice(0, 8)}`)
    const urlOf = (username) => Object.assign(new URL(url), username && { username }).href
    const as = (role) => async (text) => {
      const sql = postgres(urlOf(role), { max: 1, onnotice() {} })
      return await sql.unsafe(text).finally(() => sql.end())
    }
    await as()(`create role ${owner} login; create role ${app} login; grant create on schema public to ${owner}, ${app};
      grant create on database ${new URL(url).pathname.slice(1)} to ${owner}, ${app}`)
    onTestFinished(drop)
    const engine = createEngine({ databaseUrl: urlOf(owner) })
    onTestFinished(() => engine.close())
    const grant = () =>
      as(owner)(`grant usage on schema reprise to ${app}; grant execute on function reprise._watched() to ${app}`)
    return { owner, app, as, engine, grant }
  }

  test("an application watches a table that the store's owner may not even name", async () => {
    const { app, as, engine, grant } = await setUp()
    await engine.lookup("none")
    await grant()
    await as(app)(
      `create schema shop; set search_path = shop; create type mood as enum ('ok'); ${tables.parted}; ${watch}`,
    )
    const orders = reader(engine, (text) => as(app)(text.replace("orders", "shop.orders")))
    for (const change of [
      "insert into shop.orders values (1, 'acme', 1.5)",
      "alter table shop.orders alter total type int",
    ]) {
      await orders.read()
      await as(app)(change)
      expect(await orders.read()).toBe(await orders.live())
    }
    expect(orders.runs).toBe(3)
    expect([...(await as(app)("select reprise.unwatch('shop.orders')"))]).toEqual([{ unwatch: true }])
  })

  test.each([
    ["plain", "owner", 0],
    ["plain", "app", 0],
    ["parted", "owner", 0],
    ["parted", "app", 1],
  ])("a %s table that the %s watched with schema 1 stays watched", async (kind, who, needlessRuns) => {
    const { as, engine, grant, ...roles } = await setUp()
    await as(roles.owner)(
      brotliDecompressSync(readFileSync(join(root, "test/released/0.1.0/postgres.sql.br"))).toString(),
    )
    await grant()
    const sql = as(roles[who])
    await sql(
      `create type mood as enum ('ok'); ${tables[kind]}; ${watch}; insert into orders values (1, 'acme'), (2, 'zeta')`,
    )
    const orders = reader(engine, sql)
    await orders.read()
    await sql("update orders set total = 1 where shop = 'zeta'")
    await orders.read()
    expect(orders.runs).toBe(1 + needlessRuns)
    await sql("merge into orders using (select) s on shop = 'acme' when matched then update set id = 11")
    expect(await orders.read()).toBe(await orders.live())
    expect([...(await as(roles.owner)("select status from reprise.watches"))]).toEqual([{ status: "watched" }])
  })
})
