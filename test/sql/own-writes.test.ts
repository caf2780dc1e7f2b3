import { AsyncLocalStorage } from "node:async_hooks"
import { randomUUID } from "node:crypto"
import { once as emitted } from "node:events"
import * as Effect from "effect/Effect"
import pg from "pg"
import * as Reprise from "reprise/effect"
import { track } from "reprise/sql"
import { describe, expect, onTestFinished, test } from "vitest"
import { describePostgres } from "../support/stores.ts"
import { clients, describeClients, ended, newPool, newSql } from "./support.ts"

const elsewhere = AsyncLocalStorage.snapshot()

describePostgres("a once write to a watched table", (store) => {
  const url = () => store.options.databaseUrl

  async function newTable(template = "", partitioning = "") {
    const table = `t_${randomUUID().slice(0, 8)}`
    await store.sql(`create table ${table} (id int, shop text default 'a') ${partitioning}`)
    if (partitioning) await store.sql(`create table ${table}_all partition of ${table} default`)
    await store.sql(`select reprise.watch('${table}', '${table}${template}')`)
    // Each watch that stayed would make every later test slower.
    onTestFinished(() => store.sql(`select reprise.unwatch('${table}')`))
    const ids = async () => (await store.sql(`select id from ${table} order by id`)).map(({ id }) => id)
    const next = `select coalesce(max(id), 0) + 1 as id from ${table}`
    return { table, ids, next, insert: `insert into ${table} (id) values ($1)` }
  }

  /** A task that reads the next id and inserts it. `around` may put the write in a transaction. */
  function numbering(client, next, write, { once = (id) => id, around = (call) => call(), ...readOptions } = {}) {
    const { tool, withTask, forget } = store.engine()
    const read = tool(
      { name: "next", kind: "read", reads: [], partition: "shared", ...readOptions },
      async () => (await client.query(next))[0].id,
    )
    const add = tool({ name: "add", kind: "write", once, writes: [] }, (id) => write(id).then(() => {}))
    const body = async () => {
      const id = await read()
      await around(() => add(id))
      return id
    }
    return { read, body, withTask, forget, run: (key = "job") => withTask(key, body) }
  }

  describeClients("through %s", (name) => {
    const open = () => ended(clients[name](url()))

    test.each(["alone", "with a transaction inside", "inside a transaction", "without a key"])(
      "leaves its task's earlier reads standing, and no other's: %s",
      async (how) => {
        const { ids, next, insert } = await newTable("/{id}")
        const client = open()
        let db = client
        const write = (id) =>
          how === "with a transaction inside" ? db.transaction((tx) => tx.query(insert, [id])) : db.query(insert, [id])
        const { run, read } = numbering(client, next, write, {
          once: how === "without a key" ? "task" : undefined,
          around:
            how === "inside a transaction" ? (call) => client.transaction((tx) => ((db = tx), call())) : undefined,
        })
        expect([await run(), await run(), await read(), await run(), await run("other")]).toEqual([1, 1, 2, 1, 2])
        expect(await ids()).toEqual([1, 2])
      },
    )

    test.each(["", "/{shop}"])(
      "does not hide other code's change in its transaction, under 't%s'",
      async (template) => {
        const { table, next } = await newTable(template)
        const client = open()
        const { tool, withTask } = store.engine()
        const read = tool({ name: "next", kind: "read", reads: [] }, async () => (await client.query(next))[0].id)
        let db
        const add = tool({ name: "add", kind: "write", once: "task", writes: [] }, async () => {
          // From its second statement on, a transaction keeps account of what it has marked.
          for (const id of [1, 2]) await db.query(`insert into ${table} values (${id})`)
        })
        await withTask("job", async () => {
          await read()
          await client.transaction(async (tx) => {
            db = tx
            await add()
            await elsewhere(() => tx.query(`insert into ${table} values (7)`))
          })
        })
        expect(await withTask("job", () => read())).toBe(8)
      },
    )
  })

  test.each([
    ["many rows of a partitioned table", "insert into T select $1::int from generate_series(1, 150)"],
    ["a text that ends with a comment", "insert into T values ($1); -- done"],
    ["a function", "select add_to('T', $1)"],
    ["reprise.invalidate()", "select reprise.invalidate('T'), $1::int"],
  ])("is known in %s", async (_, text) => {
    const { table, next } = await newTable("/{id}", "partition by range (id)")
    await store.sql(`create or replace function add_to(t text, id int) returns void language plpgsql
      as $$ begin execute format('insert into %I values (%s)', t, id); end $$`)
    const client = ended(clients.pg(url()))
    let writes = 0
    const { run } = numbering(client, next, (id) => (writes++, client.query(text.replace("T", table), [id])))
    expect([await run(), await run(), writes]).toEqual([1, 1, 1])
  })

  test("may be a prepared statement, a template or a batch, and leaves none behind on the server", async () => {
    const { table, ids, next, insert } = await newTable()
    const [sql, pool] = [newSql(url(), { max: 1 }), newPool(url(), { max: 1 })].map((each) => ended(track(each)))
    const add = (id) => sql`insert into ${sql(table)} values (${id})`
    const ways = [
      (id) => pool.query({ name: "add", text: insert, values: [id] }),
      (id) => new Promise((done) => pool.query({ name: "add", text: insert }, [id], done)),
      add,
      (id) => sql.batch([add(id)]),
      (id) => pool.query({ name: "add", values: [id] }),
      async (id) => {
        const client = await pool.connect()
        await emitted(client.query(new pg.Query(insert, [id])), "end").finally(() => client.release())
      },
    ]
    const { run } = numbering({ query: (text) => sql.unsafe(text) }, next, (id) => ways[id - 1](id))
    for (const id of [1, 2, 3, 4, 5, 6]) expect([await run(`job ${id}`), await run(`job ${id}`)]).toEqual([id, id])
    expect(await ids()).toEqual([1, 2, 3, 4, 5, 6])
    expect([...(await sql`select name from pg_prepared_statements where statement like 'insert%'`)]).toEqual([])
  })

  test.each(Object.keys(clients))("is known in Effect, through %s", async (name) => {
    const { ids, next, insert } = await newTable()
    const client = ended(clients[name](url()))
    const later = (query) => Effect.andThen(Effect.sleep(1), Effect.promise(query))
    const read = Reprise.tool({ name: `next ${name}`, kind: "read", reads: [] }, () => later(() => client.query(next)))
    const add = Reprise.tool({ name: `add ${name}`, kind: "write", once: (id) => id, writes: [] }, (id) =>
      later(() => (id % 2 ? client.query(insert, [id]) : client.transaction((tx) => tx.query(insert, [id])))),
    )
    const job = (key) =>
      Reprise.withTask(
        Effect.flatMap(read(), ([{ id }]) => add(id)),
        key,
      )
    const layer = Reprise.layer({ ...store.options, namespace: store.namespace })
    await Effect.runPromise(Effect.provide(Effect.all(["a", "a", "b", "b"].map(job)), layer))
    expect(await ids()).toEqual([1, 2])
  })

  test("is not made a second time because a view was replaced before its task first ran", async () => {
    const { table, ids, next, insert } = await newTable()
    const replace = () => store.sql(`create or replace view ${table}_next as ${next}`)
    const client = ended(clients.pg(url()))
    await replace()
    const { run } = numbering(client, `table ${table}_next`, (id) => client.query(insert, [id]), {
      partition: undefined,
    })
    await run("first")
    await replace()
    await run()
    await expect(run()).rejects.toMatchObject({ name: "IdempotencyConflict" })
    expect(await ids()).toEqual([1, 2])
  })

  describe.each(["postgres", "pg"])("in a transaction of %s", (name) => {
    const refusal = { name: "IdempotencyConflict", message: expect.stringContaining("inside a transaction") }

    async function numbered(readOptions = {}) {
      const { table, ids, next, insert } = await newTable("/{id}")
      const client = ended(clients[name](url()))
      const { tool, withTask } = store.engine()
      let db
      const read = tool(
        { name: "next", kind: "read", reads: [], ...readOptions },
        async () => (await db.query(next))[0].id,
      )
      const add = tool({ name: "add", kind: "write", once: (id) => id, writes: [] }, (id) => db.query(insert, [id]))
      const body = () =>
        client.transaction(async (tx) => {
          db = tx
          await tx.query(`lock table ${table}`)
          await add(await read())
        })
      const fail = () => withTask("job", () => body().then(() => Promise.reject(new Error("later")))).catch(() => {})
      const earlier = { "a run": () => withTask("job", body), "a failed run": fail }
      return { table, ids, body, withTask, earlier, run: () => withTask("job", body) }
    }

    describe.each(["a run", "a failed run"])("after %s", (how) => {
      test("is not made a second time from a read in that transaction, also after the refusal was caught", async () => {
        const { earlier, run, body, withTask, ids } = await numbered()
        await earlier[how]()
        await expect(run()).rejects.toMatchObject(refusal)
        await withTask("job", () => body().catch(() => {}))
        await expect(run()).rejects.toMatchObject(refusal)
        expect(await ids()).toEqual([1])
      })

      test("may follow from someone else's change", async () => {
        const changed = await numbered()
        await changed.earlier[how]()
        await store.sql(`insert into ${changed.table} values (5)`)
        await changed.run()
        expect(await changed.ids()).toEqual([1, 5, 6])
      })

      test("may follow from a read with `ttl: 0`", async () => {
        const { earlier, run, ids } = await numbered({ ttl: 0 })
        await earlier[how]()
        await run()
        expect(await ids()).toEqual([1, 2])
      })
    })

    test("is not made a second time from a view of one shop, when another shop has changed", async () => {
      const { table, ids, insert } = await newTable("/{shop}")
      await store.sql(`create view ${table}_a as select id from ${table} where shop = 'a'`)
      const client = ended(clients[name](url()))
      let db
      const next = `select coalesce(max(id), 0) + 1 as id from ${table}_a`
      const { withTask, body } = numbering({ query: (text) => db.query(text) }, next, (id) => db.query(insert, [id]))
      const run = () => withTask("job", () => client.transaction((tx) => ((db = tx), body())))
      await run()
      await store.sql(`insert into ${table} values (9, 'b')`)
      await expect(run()).rejects.toMatchObject(refusal)
      expect([await ids(), store.warnings]).toEqual([[1, 9], []])
    })

    describe.each([
      ["written", "delete from T where false"],
      ["locked", "lock table T"],
    ])("that has %s", (_, first) => {
      /** `T_a` is a view of one shop. `outer` may put a step around the transaction. */
      async function after(next, { outer = (_task, body) => body(), ...readOptions } = {}) {
        const { table, ids, insert } = await newTable("/{shop}")
        await store.sql(`create view ${table}_a as select id from ${table} where shop = 'a'`)
        await store.sql(`create function ${table}_last() returns int language sql stable
          as 'select max(id) from ${table}'`)
        const client = ended(clients[name](url()))
        let db
        const query = (text) => db.query(text.replace("T", table))
        const { withTask, body } = numbering({ query }, next, (id) => db.query(insert, [id]), readOptions)
        const transaction = () => client.transaction((tx) => ((db = tx), query(first).then(body)))
        const run = (then?) => withTask("job", (task) => outer(task, transaction).then(then))
        return { table, ids, run }
      }
      const fromView = "select coalesce(max(id), 0) + 1 as id from T_a"
      const step = (options) => (task, body) => task.step("number", body, { inputs: 1, ...options })

      test.each([
        ["a view", fromView, {}],
        ["a view, under a ttl", fromView, { ttl: "1 hour" }],
        ["a view, inside a step", fromView, { outer: step({}) }],
        ["a view, inside a step that always runs", fromView, { outer: step({ ttl: 0 }) }],
        ["a function", "select coalesce(T_last(), 0) + 1 as id", {}],
      ])("is not made a second time from %s", async (_, next, options) => {
        const { run, ids } = await after(next, options)
        await run()
        await expect(run()).rejects.toMatchObject(refusal)
        expect(await ids()).toEqual([1])
      })

      test("is not made a second time from a view by a retry", async () => {
        const { run, ids } = await after(fromView)
        await expect(run(() => Promise.reject(new Error("later")))).rejects.toThrow("later")
        await expect(run()).rejects.toMatchObject(refusal)
        expect(await ids()).toEqual([1])
      })

      test("is not made a second time from one shop's rows, when another shop has changed", async () => {
        const { run, ids, table } = await after("select coalesce(max(id), 0) + 1 as id from T where shop = 'a'")
        await run()
        await store.sql(`insert into ${table} values (9, 'b')`)
        await expect(run()).rejects.toMatchObject(refusal)
        expect(await ids()).toEqual([1, 9])
      })
    })

    test("is not made a second time from what a deferred trigger wrote", async () => {
      const [first, second] = [await newTable(), await newTable()]
      await store.sql(`create function ${first.table}() returns trigger language plpgsql
          as $$ begin insert into ${second.table} values (new.id); return null; end $$`)
      await store.sql(`create constraint trigger copy after insert on ${first.table} initially deferred
          for each row execute function ${first.table}()`)
      const client = ended(clients[name](url()))
      let db
      const { run } = numbering(client, second.next, (id) => db.query(first.insert, [id]), {
        around: (call) => client.transaction((tx) => ((db = tx), call())),
      })
      await run()
      await expect(run()).rejects.toMatchObject(refusal)
      expect(await first.ids()).toEqual([1])
    })
  })

  describe("after a read that cannot be followed", () => {
    async function numbered(readOptions?) {
      const { table, ids, next, insert } = await newTable()
      const client = ended(clients.pg(url()))
      const text = `${next} where now() is not null`
      return { table, ids, ...numbering(client, text, (id) => client.query(insert, [id]), readOptions) }
    }
    const refusal = { name: "IdempotencyConflict", message: expect.stringContaining("`ttl: 0`") }

    test("is not made a second time", async () => {
      const { ids, run } = await numbered()
      await run()
      await expect(run()).rejects.toMatchObject(refusal)
      expect(await ids()).toEqual([1])
    })

    test("is a new act under a new key, if the table has no watch", async () => {
      const { table, run } = await numbered()
      await store.sql(`select reprise.unwatch('${table}')`)
      expect([await run(), await run()]).toEqual([1, 2])
    })

    test("may follow from someone else's change", async () => {
      const { table, run } = await numbered()
      await run()
      await store.sql(`insert into ${table} values (5)`)
      expect(await run()).toBe(6)
    })

    test("may follow from a read with `ttl: 0`", async () => {
      const { run } = await numbered({ ttl: 0 })
      expect([await run(), await run()]).toEqual([1, 2])
    })
  })

  describe("through an untracked client", () => {
    async function numbered(options?) {
      const { ids, next, insert } = await newTable("/{id}")
      const untracked = ended(newSql(url()))
      const write = (id) => untracked.unsafe(insert, [id])
      const job = numbering(ended(clients.pg(url())), next, write, options)
      await job.run()
      return { ...job, ids, write }
    }
    const refusal = { name: "IdempotencyConflict", message: expect.stringContaining("through a tracked client") }

    test("is not made a second time, also after the refusal was caught, until the task is forgotten", async () => {
      const { run, read, withTask, body, forget, ids } = await numbered()
      await expect(run()).rejects.toMatchObject(refusal)
      expect(await withTask("job", () => body().catch(() => read()))).toBe(2)
      await expect(run()).rejects.toMatchObject(refusal)
      await expect(withTask("job", () => withTask("inner", body))).rejects.toMatchObject(refusal)
      expect(await ids()).toEqual([1])
      await forget("job")
      expect(await run()).toBe(2)
    })

    test("lets a new write follow from a later change", async () => {
      const { run, write, ids } = await numbered()
      await write(5)
      await run()
      expect(await ids()).toEqual([1, 5, 6])
    })

    test("lets a new write follow from a read that would have run anyway", async () => {
      const { run } = await numbered({ ttl: 0 })
      expect(await run()).toBe(2)
    })
  })
})
