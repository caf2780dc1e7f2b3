import { AsyncResource } from "node:async_hooks"
import { randomUUID } from "node:crypto"
import { eq } from "drizzle-orm"
import { drizzle as onPg } from "drizzle-orm/node-postgres"
import { integer, pgTable, text } from "drizzle-orm/pg-core"
import { drizzle } from "drizzle-orm/postgres-js"
import * as Effect from "effect/Effect"
import * as Reprise from "reprise/effect"
import { track } from "reprise/sql"
import { beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { serveOn } from "../http/support.ts"
import { describePostgres, newDatabase } from "../support/stores.ts"
import { latch } from "../support/tools.ts"
import { clients, describeClients, ended, newPool, newSql, reader } from "./support.ts"

const SCHEMA = `
  create table orders (id int, shop text, cents int, day date, ref uuid, is_paid boolean);
  create table shops (id text, rate int);
  create table loose (n int);
  create sequence counter;
  insert into orders values (1, 'acme', 100), (2, 'globex', 20);
  insert into shops values ('acme', 2), ('globex', 3);
  insert into loose values (1);
  create view priced as select o.shop, o.cents * s.rate as cents from orders o join shops s on s.id = o.shop;
  create function rate_of(shop text) returns int language plpgsql stable as 'begin return (select rate from shops where id = shop); end';
  create function rate(orders) returns int language sql stable as 'select rate_of($1.shop)';
  create function add_rate(int, text) returns int language sql stable as 'select $1 + rate_of($2)';
  create operator +@ (leftarg = int, rightarg = text, function = add_rate);
  create aggregate rates(text) (sfunc = add_rate, stype = int, initcond = '0');
  create function raise_rate() returns int language sql as $$ update shops set rate = rate + 1 where id = 'globex' returning rate $$;
  create function unmarked() returns int language sql as 'select 1';
  create function built() returns int language plpgsql stable as $$ declare n int; begin execute 'select 1' into n; return n; end $$;
  create function since(day date default current_date) returns date language sql stable as 'select day';
  select reprise.watch('orders', 'orders/{shop}/{id}'), reprise.watch('shops', 'shops/{id}');
  create table typed (day date, ref uuid, is_paid boolean, n bigint);
  select reprise.watch('typed', 'typed/{day}/{ref}/{is_paid}/{n}')`

describePostgres("a tracked client", (store) => {
  let admin
  const url = () => store.options.databaseUrl
  const open = (name = "postgres", options?) => ended(clients[name](url(), options))
  const run = (statements) => admin.unsafe(statements)
  beforeAll(async () => {
    admin = newSql(url(), { max: 1 })
    await run(SCHEMA)
    return () => admin.end()
  })

  /** Whether each of two calls ran, then the value after `change`, then whether a further call ran. */
  async function story(read, change) {
    const ran = [(await read()).ran, (await read()).ran]
    await run(change)
    return [...ran, Object.values((await read()).value[0])[0], (await read()).ran]
  }

  test.each(Object.keys(clients))("of %s replays one shop's figure until that shop changes", async (name) => {
    const { query } = open(name)
    const total = reader(store.engine(), (shop) =>
      query("select sum(cents)::int as n from priced where shop = $1", [shop]),
    )
    await run("update orders set cents = 100 where shop = 'acme'")
    await Promise.all([total("acme"), total("globex")])
    await run("update orders set cents = 7 where shop = 'acme'")
    expect(await total("acme")).toMatchObject({ value: [{ n: 14 }], ran: true })
    expect(await total("globex")).toMatchObject({ value: [{ n: 60 }], ran: false })
  })

  const ref = randomUUID()
  test.each([
    ["select from orders where shop = $1 and id = 7", ["acme"], ["orders/acme/7"]],
    ["select from orders where id = 7", [], ["orders"]],
    ["select from orders where shop = any($1)", [["a", "b"]], ["orders/a", "orders/b"]],
    ["select from orders where shop = 'a' or shop in ('b')", [], ["orders/a", "orders/b"]],
    ["select from orders where shop = 'a' or id = 1", [], ["orders"]],
    ["select from orders where shop = $1", ["a/b"], ["orders"]],
    ["select from orders where shop = 'acme'::varchar(2)", [], ["orders"]],
    ["select from orders where shop = 'a' and id = $1", ["007"], ["orders/a"]],
    ["select from orders where ref = $1 and shop = $1::text", [ref.toUpperCase()], ["orders"]],
    ["select from orders a, orders b where a.shop = 'a'", [], ["orders", "orders/a"]],
    ["select from orders o (shop, id) where shop = 1", [], ["orders"]],
    ["select from orders o left join shops s on s.id = o.shop and o.shop = 'a'", [], ["orders", "shops/a"]],
    [
      "select (select 1 from shops s where s.id = o.shop) from orders o where o.shop = 'a'",
      [],
      ["orders/a", "shops/a"],
    ],
    ["select from (select shop from orders limit 1) o where shop = 'a'", [], ["orders"]],
    ["with orders as (select from shops) select from orders", [], ["shops"]],
    ["with orders as (select from orders) select from orders", [], ["orders"]],
    ["select o.rate from orders o where shop = 'a'", [], ["orders/a", "shops"]],
    ["select 1 +@ 'acme'", [], ["shops"]],
    ["select rates('acme')", [], ["shops"]],
    [
      "select to_char(day, 'YYYY'), date_trunc('month', day) from typed where day = $1",
      ["2027-01-04"],
      ["typed/2027-01-04"],
    ],
    ["select from typed where day = '2027-1-4'", [], ["typed"]],
    [
      "select from typed where day = '2027-01-04' and ref = $1 and is_paid = $2 and n = $3",
      [ref.toUpperCase(), false, 5n],
      [`typed/2027-01-04/${ref}/false/5`],
    ],
  ])("finds what is read by %s", async (text, values, spaces) => {
    const { query } = open()
    const read = reader(store.engine(), () => query(text, values))
    const { reads } = await read()
    expect(reads.sort()).toEqual(spaces)
    expect((await read()).ran).toBe(false)
  })

  test.each([
    ["select * from loose", "select reprise.watch('public.loose')"],
    ["select now()", "now()"],
    ["select current_date", "current_date"],
    ["select 'today'::date", "'today'"],
    ["select $1::text::date", "clock", ["Yesterday"]],
    ["select age(day) from typed", "age()"],
    ["select since()", "current_date in the function public.since"],
    ["select random()", "random()"],
    ["select current_user", "current_user"],
    ["select current_setting('app.shop', true)", "current_setting()"],
    ["select unmarked()", "volatile function public.unmarked()"],
    ["select built()", "dynamic SQL"],
    ["select last_value from counter", "sequence public.counter"],
    ["select count(*) from pg_tables", "system table"],
    ["select from orders tablesample bernoulli (50)", "sample"],
    ["select from orders for update", "locks rows"],
    ["with gone as (delete from loose where false returning n) select * from gone", "other than a select"],
  ])("reuses %s only under a ttl", async (text, cause, values = []) => {
    const { query } = open()
    const engine = store.engine()
    const plain = reader(engine, () => query(text, values))
    await plain()
    expect(await plain()).toMatchObject({ ran: true, reason: expect.stringContaining(cause) })
    const timed = reader(engine, () => query(text, values), { ttl: "1 hour" })
    expect([(await timed()).ran, (await timed()).ran]).toEqual([true, false])
  })

  describe("for a role without special rights", () => {
    const role = `owner_${randomUUID().slice(0, 8)}`
    const databaseUrl = () => Object.assign(new URL(url()), { username: role, pathname: `reprise_test_${role}` }).href
    beforeAll(async () => {
      await run(`create role ${role} login`)
      await run(`create database reprise_test_${role} owner ${role}`)
      return () => run(`drop database reprise_test_${role} with (force)`).then(() => run(`drop role ${role}`))
    })

    test.each([
      ["a view", "select n from v", "create or replace view v as select n from b"],
      [
        "a function",
        "select f()",
        "create or replace function f() returns int language sql stable as 'select n from b'",
      ],
      ["a policy", "select coalesce(max(n), 2) from a", "alter policy p on a using (n = (select n from b))"],
      ["a table that is swapped", "select n from a", "drop table a cascade; alter table b rename to a", "a"],
      ["a view that hides a table", "select n from a", `create schema ${role}; create view a as table b`],
    ])("follows a change to %s, and then the tables behind it", async (_what, text, change, behind = "b") => {
      const owner = ended(newSql(databaseUrl(), { max: 1 }))
      const client = ended(clients.pg(databaseUrl(), { watch: true }))
      await owner.unsafe(`drop table if exists a, b cascade;
        create table a as select 1 as n; create table b as select 2 as n; create view v as select n from a;
        create or replace function f() returns int language sql stable as 'select n from a';
        alter table a enable row level security, force row level security; create policy p on a using (true)`)
      const engine = store.engine({ databaseUrl: databaseUrl() })
      const read = reader(engine, async () => Object.values((await client.query(text))[0])[0])
      const twice = async () =>
        [await read(), await read()].map(({ value, ran }) => `${value} ${ran ? "live" : "reused"}`)
      expect(await twice()).toEqual(["1 live", "1 reused"])
      await owner.unsafe(change)
      expect(await twice()).toEqual(["2 live", "2 reused"])
      await owner.unsafe(`update ${behind} set n = 1`)
      expect(await twice()).toEqual(["1 live", "1 reused"])
    })
  })

  test("starts reusing when a table is watched, and stops when it is not", async () => {
    await run("create table later as select 1 as n")
    const { query } = open()
    const read = reader(store.engine(), (_call) => query("select n from later"))
    await read()
    await run("select reprise.watch('later')")
    expect([(await read()).ran, (await read()).ran]).toEqual([true, false])
    await run("select reprise.unwatch('later')")
    await read("new")
    await run("update later set n = 2")
    expect((await read("new")).value).toEqual([{ n: 2 }])
  })

  test("counts a watch for one namespace only where it reports every row that is read", async () => {
    await run(`create table tenanted as select '${store.namespace}' as tenant, 1 as n;
      select reprise.watch('tenanted', namespace_column => 'tenant'), reprise.watch('tenanted', namespace => 'other')`)
    const { query } = open()
    const engine = store.engine()
    const own = reader(engine, () => query("select n from tenanted where tenant = $1", [store.namespace]))
    const all = reader(engine, () => query("select n from tenanted"))
    expect(await story(own, "update tenanted set n = 2")).toEqual([true, false, 2, false])
    expect(await story(all, "update tenanted set n = 3")).toEqual([true, true, 3, true])
  })

  test("does not trust the store's watches for a table of the same name in another database", async () => {
    const other = await newDatabase()
    const client = clients.postgres(other.url)
    onTestFinished(() => client.end().then(other.drop))
    await client.query("create table shops as select 1 as n")
    const read = reader(store.engine(), () => client.query("select n from shops"))
    await read()
    expect(await read()).toMatchObject({ ran: true, reason: expect.stringMatching(/shops.*another database/) })
  })

  test("resolves names by the client's search path, and reuses nothing once a query has changed it", async () => {
    await run(`create schema eu; create table eu.shops as select 9 as rate; select reprise.watch('eu.shops', 'eu')`)
    const sql = ended(track(newSql(url(), { max: 1, connection: { search_path: "eu" } })))
    const read = reader(store.engine(), () => sql`select min(rate) from shops`)
    expect(await story(read, "update eu.shops set rate = 8")).toEqual([true, false, 8, false])
    await sql`set statement_timeout = 5000`
    expect((await read()).ran).toBe(false)
    await sql`set search_path = public`
    expect([await read(), await read()]).toMatchObject(Array(2).fill({ value: [{ min: 2 }], ran: true }))
    await sql`reset search_path`
    expect((await read()).value[0]).toEqual({ min: 8 })
  })

  test("makes up for a wrong declaration, through a lazy query that the tool returns unawaited", async () => {
    const db = track(drizzle(ended(newSql(url()))))
    const orders = pgTable("orders", { shop: text(), cents: integer() })
    const select = () => db.select({ cents: orders.cents }).from(orders).where(eq(orders.shop, "acme"))
    const read = reader(store.engine(), select, { reads: ["orderItems"] })
    expect(await story(read, "update orders set cents = 999 where shop = 'acme'")).toEqual([true, false, 999, false])
  })

  test.each([
    ["postgres", () => drizzle(ended(newSql(url())))],
    ["pg", () => onPg(ended(newPool(url())))],
  ])("follows a statement that drizzle on %s prepared before it was tracked", async (_, open) => {
    const db = open()
    const orders = pgTable("orders", { shop: text(), cents: integer() })
    const statement = db.select({ cents: orders.cents }).from(orders).where(eq(orders.shop, "acme")).prepare("cents")
    track(db)
    await run("update orders set cents = 1 where shop = 'acme'")
    const read = reader(store.engine(), () => statement.execute())
    expect(await story(read, "update orders set cents = 8 where shop = 'acme'")).toEqual([true, false, 8, false])
  })

  test("gives each of a busy pool's callbacks to the step that made it", async () => {
    const pool = ended(track(newPool(url(), { max: 1 })))
    const read = reader(
      store.engine(),
      (shop) =>
        new Promise((resolve) =>
          pool.query("select 1", () => pool.query("select from orders where shop = $1", [shop], () => resolve(1))),
        ),
    )
    const results = await Promise.all(["a", "b", "c"].map((shop) => read(shop)))
    expect(results.map(({ reads }) => reads.filter((space) => space.startsWith("orders")))).toEqual([
      ["orders/a"],
      ["orders/b"],
      ["orders/c"],
    ])
  })

  test("follows fragments, batches, cursors and a transaction inside the tool", async () => {
    const sql = ended(track(newSql(url())))
    const read = reader(store.engine(), async () => {
      await sql.batch([sql`select from ${sql("orders")} where ${sql`shop = ${"a"}`}`])
      for await (const _ of sql`select from shops where id = 'b'`.cursor());
      await sql.begin("isolation level repeatable read", (tx) => [tx`select from orders where shop = 'c'`])
    })
    expect((await read()).reads).toEqual(expect.arrayContaining(["orders/a", "shops/b", "orders/c"]))
    expect((await read()).ran).toBe(false)
  })

  test.each(Object.keys(clients))("of %s tells each step that waits for a loader's batch", async (name) => {
    const { query } = open(name)
    // As with DataLoader, the first caller sends the query for both.
    const [keys, gathered] = [[], latch()]
    let batch
    const load = async (id) => {
      if (keys.push(id) === 2) gathered.open()
      batch ??= gathered.opened.then(() => query("select id, rate from shops where id in ($1, $2)", keys))
      return (await batch).find((row) => row.id === id).rate
    }
    const rate = reader(store.engine(), async (id) => (await query("select from orders where shop = 'x'"), load(id)))
    await Promise.all([rate("acme"), rate("globex")])
    batch = Promise.resolve([{ id: keys[1], rate: 9 }])
    expect((await rate(keys[1])).ran).toBe(false)
    await run(`update shops set rate = rate where id = '${keys[1]}'`)
    expect((await rate(keys[1])).value).toBe(9)
  })

  test.each(Object.keys(clients))("of %s keeps apart the lists of steps that run together", async (name) => {
    const { query } = open(name)
    const rate = reader(store.engine(), (id) => query("select rate from shops where id in ($1, $2)", [id, id]))
    const ids = Array.from({ length: 30 }, (_, n) => `s${n}`)
    const results = await Promise.all(ids.map((id) => rate(id)))
    expect(results.map(({ reads }) => reads.filter((space) => space.startsWith("shops")))).toEqual(
      ids.map((id) => [`shops/${id}`]),
    )
  })

  test.each([
    ["a function", (schema) => `select enter('${schema}')`],
    ["a do block", (schema) => `do $$ begin set search_path = ${schema}; end $$`],
  ])("follows a search path that is set by %s", async (_, enter) => {
    await run(`create schema if not exists other; create table if not exists other.shops as select 'acme' as id, 1 as rate;
      select reprise.watch('other.shops', 'elsewhere');
      create or replace function enter(path text) returns text language sql as $$ select set_config('search_path', path, false) $$`)
    const [sql, pool] = [newSql(url(), { max: 1 }), newPool(url(), { max: 1 })].map((each) => ended(track(each)))
    for (const query of [(text) => sql.unsafe(text), async (text) => (await pool.query(text)).rows]) {
      const rate = reader(store.engine(), (_tenant) => query("select rate from shops where id = 'acme'"))
      await rate("public")
      await query(enter("other"))
      const before = (await rate("other")).value[0].rate
      expect(await story(() => rate("other"), "update other.shops set rate = rate + 1")).toEqual([
        false,
        false,
        before + 1,
        false,
      ])
    }
  })

  test("reads the whole table where a template's column is citext", async () => {
    await run(`create extension citext; create table people as select 'Ann'::citext as name, 1 as age;
      select reprise.watch('people', 'people/{name}')`)
    const { query } = open()
    const age = reader(store.engine(), () => query("select age from people where name = $1", ["ann"]))
    expect(await story(age, "update people set age = 2")).toEqual([true, false, 2, false])
  })

  test("warns of a table without a watch, but leaves a missing table to the query's own error", async () => {
    const { query } = open()
    const read = reader(store.engine(), (table) => query(`select from ${table}`))
    await expect(read("nowhere")).rejects.toThrow("does not exist")
    expect(store.warnings).toEqual([])
    await read("loose")
    expect(store.warnings).toEqual([expect.stringContaining("loose, which has no watch")])
  })

  test("tells an Effect tool what it read", async () => {
    const sql = ended(track(newSql(url())))
    let runs = 0
    const rate = Reprise.tool({ name: "rate", kind: "read", reads: [] }, () =>
      Effect.andThen(
        Effect.sleep(1),
        Effect.promise(() => (runs++, sql`select rate from shops where id = 'globex'`)),
      ),
    )
    const update = Effect.promise(() => run("update shops set rate = 4 where id = 'globex'"))
    const layer = Reprise.layer({ ...store.options, namespace: store.namespace })
    const [, , , last] = await Effect.runPromise(Effect.provide(Effect.all([rate(), rate(), update, rate()]), layer))
    expect([runs, last[0].rate]).toEqual([2, 4])
  })

  describeClients("of %s, used by a task's body", (name) => {
    const update = "update shops set rate = rate + 1 where id = 'globex'"
    const select = "select rate from shops where id = 'globex'"

    test.each([
      ["an update", ({ query }) => query(update)],
      ["a function that writes", ({ query }) => query("select raise_rate()")],
      ["a transaction", ({ transaction }, during) => transaction((tx) => tx.query(update).then(during))],
    ])("is not replayed a read from before %s", async (_, write) => {
      const client = open(name)
      const { tool, withTask } = store.engine()
      const rate = tool({ name: "rate", kind: "read", reads: [] }, () => client.query(select))
      const other = tool({ name: "other", kind: "read", reads: ["other"] }, () => 1)
      await withTask("job", () => other().then(() => rate()))
      await withTask("job", async (task) => {
        // A replayed step looks at the marks before the commit, and that look must not stand after it.
        const besideIt = AsyncResource.bind(() => other())
        expect(task.cached).toBe(true)
        await write(client, besideIt)
        expect(task.cached).toBe(false)
        expect(await rate()).toEqual([...(await run(select))])
      })
    })
  })

  test("goes on replaying what a task's own query has not changed, and gives a cursor all of its rows", async () => {
    const sql = ended(track(newSql(url())))
    const { tool, withTask } = store.engine()
    const rate = tool({ name: "rate", kind: "read", reads: [] }, () => sql`select rate from shops`)
    const job = () =>
      withTask("job", async (task) => {
        await sql`update loose set n = n`
        const seen = []
        for await (const [{ n }] of sql`select generate_series(1, 3) as n`.cursor()) seen.push(n)
        await rate()
        return [seen, task.steps[0].source]
      })
    await job()
    expect(await job()).toEqual([[1, 2, 3], "replay"])
  })

  test("tells an Effect task of a write in its body", async () => {
    const sql = ended(track(newSql(url())))
    const rate = Reprise.tool({ name: "own_rate", kind: "read", reads: [] }, () =>
      Effect.promise(() => sql`select rate from shops where id = 'globex'`),
    )
    const set = (to) => Effect.promise(() => sql`update shops set rate = ${to} where id = 'globex'`)
    const job = (to) => Reprise.withTask(Effect.andThen(Effect.andThen(Effect.sleep(1), set(to)), rate()), "job")
    const layer = Reprise.layer({ ...store.options, namespace: store.namespace })
    const results = await Effect.runPromise(Effect.provide(Effect.all([job(5), job(6)]), layer))
    expect(results.map(([row]) => row.rate)).toEqual([5, 6])
  })

  test("follows the JSON aggregates that ORMs load relations with", async () => {
    const { query } = open()
    const read = reader(store.engine(), () =>
      query(
        "select json_agg(rate) as a, jsonb_agg(s) as b, json_object_agg(id, rate) as c from shops s where id = 'acme'",
      ),
    )
    expect(await story(read, "update shops set rate = 12 where id = 'acme'")).toEqual([true, false, [12], false])
  })

  test("may be tracked again, with watches", async () => {
    await run("create table again as select 1 as n")
    const sql = ended(track(newSql(url())))
    const pool = ended(track(newPool(url())))
    expect(track(pool)).toBe(pool)
    const db = track(drizzle(sql), { watch: true })
    const read = reader(store.engine(), () => db.select().from(pgTable("again", { n: integer() })))
    expect(await story(read, "update again set n = 2")).toEqual([true, false, 2, false])
  })

  test("refuses a query in a read of reprise/client, which would be stored without its tables", async () => {
    const { query } = open()
    const { tool } = (await serveOn(store)).client()
    const read = (name, ttl?) => tool({ name, kind: "read", reads: [], ttl }, () => query("select 1 as n"))()
    await expect(read("remote")).rejects.toThrow(/used a tracked client/)
    expect(await read("timed", "1 minute")).toEqual([{ n: 1 }])
  })

  test("refuses what it cannot track", () => {
    expect(() => track({})).toThrow(/needs a client of `postgres`/)
    expect(() => track(admin, { wach: true })).toThrow(/wach is not an option/)
  })
})
