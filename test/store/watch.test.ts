import { randomUUID } from "node:crypto"
import postgres from "postgres"
import { beforeEach, expect, onTestFinished, test } from "vitest"
import { samples } from "../support/samples.ts"
import { describePostgres, describeStores } from "../support/stores.ts"
import { world } from "../support/tools.ts"

async function forgetChanges(store) {
  for (const table of ["_pending", "_invalidations"]) await store.sql(`delete from reprise.${table}`)
}

/** Runs statements, and gives what the last one marked as "namespace:space". */
async function marked(store, ...statements) {
  for (const sql of statements.slice(0, -1)) await store.sql(sql)
  await forgetChanges(store)
  await store.sql(statements.at(-1))
  const rows = await store.sql(
    "select distinct coalesce(namespace, '') || ':' || unnest(spaces) as mark from reprise.invalidations",
  )
  return rows.map(({ mark }) => mark.replace(/^:/, "")).sort()
}

function freshOrders(store) {
  beforeEach(async () => {
    await store.sql("drop table if exists orders cascade")
    await store.sql("delete from reprise._watches")
    await store.sql("create table orders (id int primary key, shop text, tenant text, total float8)")
    await store.sql("insert into orders values (1, 'acme', 't1', 1), (2, 'zeta', 't2', 2)")
  })
}

describeStores("watch", (store) => {
  freshOrders(store)
  const byRow = "select reprise.watch('orders', 'orders/{shop}/{id}')"

  test("keeps a report over a table fresh, until unwatch", async () => {
    const engine = store.engine({ namespace: "default" })
    const { get, ran } = world(engine)
    const report = () => engine.withTask("report", async () => [await get("orders/acme"), await get("orders/zeta")])
    await store.sql(byRow)
    await report()
    await store.sql("update orders set total = 9 where id = 1")
    await report()
    await report()
    expect(ran).toEqual(["get orders/acme", "get orders/zeta", "get orders/acme"])
    expect((await engine.lookup("report")).steps[0].reason).toBe("outdated by table orders (orders/acme/1)")
    expect(await store.sql("select reprise.unwatch('orders') as a, reprise.unwatch('orders') as b")).toEqual([
      { a: true, b: false },
    ])
    expect(await marked(store, "delete from orders")).toEqual([])
  })

  test.each([
    ["insert into orders values (3, 'acme')", ["orders/acme/3"]],
    ["update orders set shop = 'new' where id = 1", ["orders/acme/1", "orders/new/1"]],
    ["delete from orders", ["orders/acme/1", "orders/zeta/2"]],
    [
      "insert into orders values (1, 'b'), (3, 'b') on conflict (id) do update set shop = 'b'",
      ["orders/acme/1", "orders/b/1", "orders/b/3"],
    ],
    ["truncate orders", ["orders"]],
    ["update orders set total = 0 where false", []],
    ["insert into orders values (3, null), (4, ''), (5, 'a/b'), (6, '*'), (7, repeat('x', 9000))", ["orders"]],
    ["insert into orders values (3, 'o''neil %s {id} é')", ["orders/o'neil %s {id} é/3"]],
    ["insert into orders select n, n / 2500 from generate_series(3, 2500) n", ["orders/0", "orders/1"]],
    ["insert into orders select n, 'bulk' from generate_series(3, 3000) n", ["orders/bulk"]],
    ["insert into orders select n, greatest(n, 2990) / 2995 from generate_series(3, 3000) n", ["orders/0", "orders/1"]],
    ["insert into orders select n, n from generate_series(3, 300) n", ["orders"]],
  ])("%s", async (statement, spaces) => {
    expect(await marked(store, byRow, statement)).toEqual(spaces)
  })

  test.each([
    ["'orders'", ["orders"]],
    ["'orders', namespace => 'eu'", ["eu:orders"]],
    ["'orders', namespace_column => 'tenant'", ["orders", "t1:orders", "t2:orders"]],
    ["'orders', 'shop-{ SHOP }/', namespace_column => 'tenant'", ["shop-zeta", "t1:shop-acme", "t2:shop-zeta"]],
  ])("watch(%s)", async (args, spaces) => {
    const change = "update orders set tenant = nullif(tenant, 't2')"
    expect(await marked(store, `select reprise.watch(${args})`, change)).toEqual(spaces)
  })

  test("takes quoted names, schemas, and each kind of column as a program prints it", async () => {
    const table = `"My Shop"."Line ""Items"""`
    await store.sql(`create schema "My Shop"`)
    await store.sql("create type mood as enum ('ok')")
    await store.sql("create domain code as char(5)")
    await store.sql(`create table ${table} ("shopId" code, "a b" numeric(9, 2), d date, b bool, m mood)`)
    await store.sql(`select reprise.watch('${table}'), reprise.watch('${table}', '{shopId}/{"a b"}/{d}/{b}/{m}')`)
    expect(await marked(store, `insert into ${table} values ('abcde', 10.25, '2027-01-04', true, 'ok')`)).toEqual([
      'Line "Items"',
      'My Shop.Line "Items"',
      "abcde/10.25/2027-01-04/true/ok",
    ])
  })

  test("a padded value outdates what read it in either spelling", async () => {
    const { get, ran } = world(store.engine())
    await store.sql("create table prices (code char(5), amount numeric(10, 2))")
    await store.sql("select reprise.watch('prices', 'code/{code}'), reprise.watch('prices', 'amount/{amount}')")
    const spaces = ["code/ab", "code/ab   ", "amount/10.5", "amount/10.50"]
    for (const space of spaces) await get(space)
    await store.sql("insert into prices values ('ab', 10.5)")
    for (const space of spaces) await get(space)
    expect(ran.slice(4)).toEqual(spaces.map((space) => `get ${space}`))
  })

  test.each([
    ["uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"]],
    ["int", "7", ["7", "007", "7.0"]],
    ["numeric", "10.5", ["10.5", "10.50"]],
    ["numeric", "0.00000001", [String(0.00000001)]],
    ["numeric", "1e21", [String(1e21)]],
    ["date", "0044-03-15 BC", ["-000043-03-15"]],
    ["text collate anycase", "ACME", ["acme", "Acme"]],
    ["shout", "ACME", ["acme"]],
  ])("a %s column that is given %s outdates the reads of %j", async (type, value, spellings) => {
    if (/anycase|shout/.test(type)) {
      await store.sql(`create collation if not exists anycase
        (provider = icu, locale = '@colStrength=secondary', deterministic = false)`)
      if (type === "shout") await store.sql("create domain shout as text collate anycase")
    }
    await store.sql(`alter table orders add code ${type}`)
    await store.sql("select reprise.watch('orders', 'orders/{code}')")
    const { get, ran } = world(store.engine())
    const readAll = () => Promise.all(spellings.map((spelling) => get(`orders/${spelling}`)))
    await readAll()
    await readAll()
    await store.sql(`insert into orders (id, code) values (3, '${value}')`)
    await readAll()
    expect(ran).toHaveLength(2 * spellings.length)
  })

  test("names the day of a timestamp in a stated time zone, whatever the session's settings", async () => {
    await store.sql("alter table orders add paid timestamptz, add due timestamp(3)")
    await store.sql("select reprise.watch('orders', 'paid/{day(paid, America/New_York)}/{shop}')")
    await store.sql("select reprise.watch('orders', 'due/{day(due)}')")
    const insert = `do $$ begin
      set local timezone = 'Asia/Tokyo';
      set local datestyle = 'German';
      insert into orders values (3, 'a', null, 0, '2027-07-04 03:59Z', '2027-07-04 23:59'), (4, 'a', null, 0, '2027-07-04 04:00Z', 'infinity');
    end $$`
    expect(await marked(store, insert)).toEqual(["due", "due/2027-07-04", "paid/2027-07-03/a", "paid/2027-07-04/a"])
    const change = "update orders set due = null where id = 3"
    expect(await marked(store, "alter table orders alter paid type timestamp", change)).toContain("paid")
  })

  test("a transaction names 100 key spaces, and then their parents", async () => {
    await store.sql("insert into orders select n, 'bulk' from generate_series(3, 300) n")
    const loop = "do $$ begin for n in 3..300 loop update orders set total = 0 where id = n; end loop; end $$"
    const spaces = await marked(store, byRow, loop)
    expect(spaces).toHaveLength(102)
    expect(spaces.filter((space) => !space.startsWith("orders/bulk/"))).toEqual(["orders/bulk"])
  })

  test("notes a change again after the savepoint that noted it was rolled back", async () => {
    const block = `do $$ begin
      update orders set total = 0 where id = 1;
      begin update orders set total = 0 where id = 2; raise 'undo'; exception when others then null; end;
      update orders set total = 0 where id = 2;
    end $$`
    expect(await marked(store, byRow, block)).toEqual(["orders/acme/1", "orders/zeta/2"])
  })

  test("is idempotent, and each template is a watch of its own", async () => {
    await store.sql(`${byRow}, reprise.watch('orders', 'tenants/{tenant}')`)
    expect(await marked(store, byRow, "delete from orders where id = 1")).toEqual(["orders/acme/1", "tenants/t1"])
    expect(await store.sql("select from reprise.invalidations")).toHaveLength(2)
    const unwatch = "select reprise.unwatch('orders', 'tenants/{tenant}')"
    expect(await marked(store, unwatch, "delete from orders")).toEqual(["orders/zeta/2"])
  })

  test("widens, and does not fail, once a column is renamed or retyped", async () => {
    await store.sql("select reprise.watch('orders', 'orders/{shop}/{id}', namespace_column => 'tenant')")
    const change = "update orders set total = 0 where shop = 'acme'"
    expect(await marked(store, "alter table orders alter id type float8", change)).toEqual(["t1:orders/acme"])
    expect(await marked(store, "alter table orders rename tenant to owner", change)).toEqual(["orders"])
    expect(await marked(store, "select reprise._settle()", change)).toEqual(["orders/acme"])
  })

  test("covers partitions: written directly, nested, and made later", async () => {
    const insert = (table, id) => marked(store, `insert into ${table} values (${id})`)
    await store.sql("create table events (id int) partition by range (id)")
    await store.sql("create table events_a partition of events for values from (0) to (10) partition by range (id)")
    await store.sql("create table events_a1 partition of events_a default")
    await store.sql("select reprise.watch('events', 'events/{id}')")
    await store.sql("create table events_b partition of events for values from (10) to (9999)")
    expect(await insert("events", 1)).toEqual(["events/1"])
    expect(await store.sql("select from reprise.invalidations")).toHaveLength(1)
    expect(await insert("events_a", 2)).toEqual(["events/2"])
    expect(await insert("events_a1", 3)).toEqual(["events/3"])
    expect(await insert("events_b", 11)).toEqual(["events/11"])
    expect(await marked(store, "update events set id = 12 where id = 1")).toEqual(["events/1", "events/12"])
    const bulk = "insert into events_b select generate_series(100, 2000)"
    expect(await marked(store, bulk)).toSatisfy((spaces) => spaces.length === 102 && spaces.includes("events"))
    expect(await marked(store, "truncate events_a1")).toEqual(["events"])
    await expect(store.sql("select reprise.watch('events_b')")).rejects.toThrow("Watch events")
    await store.sql("select reprise.unwatch('events')")
    expect(await store.sql("select from pg_trigger where tgrelid::regclass::text like 'events%'")).toEqual([])
  })

  test.each([
    ["'orders', 'orders/{shpo}'", 'no column "shpo"'],
    ["'orders', 'orders/{total}'", 'no column "total" of a text'],
    ["'orders', 'orders/{shop'", "is no template"],
    ["'orders', 'orders/{}'", "is no template"],
    ["'orders', 'orders/${shop}'", "is no template"],
    ["'orders', 'orders/:shop'", "is no template"],
    ["'orders', 'orders/*/{id}'", "is no template"],
    ["'stamps', 's/{at}'", "Name its day"],
    ["'stamps', 's/{day(at)}'", "needs the name of a time zone"],
    ["'stamps', 's/{day(at, +02)}'", "needs the name of a time zone"],
    ["'stamps', 's/{day(at, Europe/Atlantis)}'", "no time zone"],
    ["'stamps', 's/{day(local, UTC)}'", "without time zone"],
    ["'orders', 's/{day(shop, UTC)}'", "of a timestamp type"],
    ["'orders', ''", "1 to 400"],
    ["'orders', namespace => ''", "1 to 200"],
    ["'orders', namespace_column => 'nope'", 'no column "nope"'],
    ["'orders', null, 'a', 'tenant'", "not both"],
    ["'reprise.steps'", "is a view"],
    ["'reprise._marks'", "own tables"],
    ["'missing'", "does not exist"],
    ["null", "is null"],
  ])("refuses watch(%s)", async (args, message) => {
    await store.sql("create table if not exists stamps (at timestamptz, local timestamp)")
    await expect(store.sql(`select reprise.watch(${args})`)).rejects.toThrow(message)
  })
})

describePostgres("watch, in the application's transactions", (store) => {
  freshOrders(store)
  async function connect() {
    const sql = postgres(store.options.databaseUrl, { max: 1 })
    onTestFinished(() => sql.end())
    await sql.unsafe("set lock_timeout = '2s'")
    return (text) => sql.unsafe(text)
  }

  test("takes effect at the commit, for a role with no rights on our schema, and not after a rollback", async () => {
    const role = `app_${randomUUID().slice(0, 8)}`
    await store.sql(`create role ${role}`)
    await store.sql(`grant all on orders to ${role}`)
    await store.sql("select reprise.watch('orders', 'orders/{shop}')")
    const { get, ran } = world(store.engine())
    const app = await connect()
    await app(`set role ${role}`)
    await get("orders/acme")
    await app("begin; delete from orders; rollback")
    await app("begin; update orders set total = 5")
    await get("orders/acme")
    expect(ran).toHaveLength(1)
    await app("commit")
    await get("orders/acme")
    await get("orders/acme")
    expect(ran).toHaveLength(2)
    await store.sql("create table parts (id int) partition by list (id)")
    await app(`reset role; alter table parts owner to ${role}; grant create on schema public to ${role}`)
    await app(`select reprise.watch('parts'); set role ${role}; create table part partition of parts default`)
    await app(`reset role; drop owned by ${role}; drop role ${role}`)
  })

  test("makes serializable transactions neither wait for each other nor fail", async () => {
    await store.sql("select reprise.watch('orders')")
    const apps = [await connect(), await connect()]
    const { get } = world(store.engine())
    for (const app of apps) await app("begin isolation level serializable")
    for (const id of [10, 20]) {
      for (const [n, app] of apps.entries()) await app(`insert into orders values (${id + n})`)
      await get("orders")
      await store.sql("select reprise.watch('orders')")
    }
    for (const app of apps) await app("commit")
    expect(await store.sql("select from orders")).toHaveLength(6)
  })

  test("the manual's samples run", async () => {
    const app = await connect()
    for (const sample of samples("outside-writes.md", "sql")) await app(sample)
    expect(
      await app("select from reprise.invalidations where spaces = '{totals,shops/acme}' and namespace = 'eu'"),
    ).toHaveLength(1)
    expect(await marked(store, "delete from orders")).toEqual([])
  })

  test("sees the writes of a replication session", async () => {
    await store.sql("select reprise.watch('orders', 'orders/{shop}')")
    await forgetChanges(store)
    await (await connect())("set session_replication_role = replica; delete from orders where id = 1")
    expect(await store.sql("select spaces from reprise.invalidations")).toEqual([{ spaces: "{orders/acme}" }])
  })
})
