import { AsyncLocalStorage } from "node:async_hooks"
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import { withTransaction } from "reprise"
import * as Reprise from "reprise/effect"
import { expect, test } from "vitest"
import { describePostgres, describeStores } from "../support/stores.ts"
import { latch, startScript, world } from "../support/tools.ts"
import { clients, describeClients, ended } from "./support.ts"

const elsewhere = AsyncLocalStorage.snapshot()
const decline = () => Promise.reject(new Error("declined"))
const declined = (running) =>
  expect(running)
    .rejects.toThrow("declined")
    .then(() => {})

describePostgres("a tracked transaction", (store) => {
  /** An account of 100. The tools use the current transaction if there is one, as with `@Transactional`. */
  async function bank(name, engine = store.engine()) {
    const table = `t_${randomUUID().slice(0, 8)}`
    await store.sql(`create table ${table} (cents int, ref int unique deferrable initially deferred)`)
    await store.sql(`insert into ${table} values (100, 1)`)
    const client = ended(clients[name](store.options.databaseUrl, { watch: true }))
    const current = new AsyncLocalStorage()
    const db = () => current.getStore() ?? client
    const sum = async (on) => (await on.query(`select sum(cents)::int as n from ${table}`))[0].n
    const insert = (cents) => db().query(`insert into ${table} values ($1)`, [cents])
    const once = { kind: "write", once: (cents) => cents, writes: [] }
    return {
      table,
      engine,
      db,
      insert,
      truth: () => sum(client),
      transaction: (body) => db().transaction((tx) => current.run(tx, body)),
      balance: engine.tool({ name: "balance", kind: "read", reads: [], partition: "shared" }, () => sum(db())),
      credit: engine.tool({ name: "credit", ...once, transactional: true }, insert),
      pay: engine.tool({ name: "pay", ...once }, insert),
    }
  }

  describeClients("of %s", (name) => {
    test("reads its own writes, and keeps a rolled-back value from everyone", async () => {
      const { transaction, balance, insert, engine } = await bank(name)
      expect(await balance()).toBe(100)
      const body = async () => {
        await insert(900)
        expect([await balance(), await engine.withTask("inside", () => balance()), await elsewhere(balance)]).toEqual([
          1000, 1000, 100,
        ])
        await decline()
      }
      await declined(transaction(body))
      expect([await balance(), await engine.withTask("inside", () => balance())]).toEqual([100, 100])
    })

    test("keeps an old snapshot to itself", async () => {
      const { transaction, balance, insert, db } = await bank(name)
      await balance()
      await transaction(async () => {
        await db().query("set transaction isolation level repeatable read")
        await db().query("select 1")
        await elsewhere(() => insert(5).then(balance))
        expect(await balance()).toBe(100)
      })
      expect(await balance()).toBe(105)
    })

    test("keeps a write's key spaces outdated until it ends", async () => {
      const { transaction, insert, engine, table } = await bank(name)
      let runs = 0
      const declared = engine.tool({ name: "declared", kind: "read", reads: ["money"] }, async () => {
        runs++
        return (await store.sql(`select sum(cents) as n from ${table}`))[0].n
      })
      const add = engine.tool({ name: "add", kind: "write", once: false, writes: ["money"] }, insert)
      await transaction(async () => {
        await add(50)
        expect(await elsewhere(declared)).toBe(100)
      })
      expect([await declared(), await declared(), runs]).toEqual([150, 150, 2])
    })

    test("frees a transactional write that it rolls back, and leaves any other in doubt", async () => {
      const { transaction, credit, pay, truth } = await bank(name)
      await declined(
        transaction(() =>
          credit(7)
            .then(() => pay(20))
            .then(decline),
        ),
      )
      await transaction(() => credit(7).then(() => credit(7)))
      await transaction(() => credit(7))
      await expect(transaction(() => pay(20))).rejects.toMatchObject({ name: "WriteInDoubt" })
      expect(await truth()).toBe(107)
    })

    test("frees only the writes after the savepoint that it rolls back to", async () => {
      const { transaction, credit, truth } = await bank(name)
      await transaction(async () => {
        await credit(1)
        await declined(
          transaction(() =>
            credit(10)
              .then(() => transaction(() => credit(100)))
              .then(decline),
          ),
        )
        await credit(10)
      })
      for (const cents of [1, 10, 100]) await credit(cents)
      expect(await truth()).toBe(211)
    })

    test("counts a commit that the server refuses, or turns into a rollback, as a rollback", async () => {
      const { transaction, credit, truth, db, table } = await bank(name)
      await expect(
        transaction(() => credit(1).then(() => db().query(`insert into ${table} values (0, 1)`))),
      ).rejects.toThrow()
      await transaction(() =>
        credit(10).then(() =>
          db()
            .query("select 1 / 0")
            .catch(() => {}),
        ),
      ).catch(() => {})
      for (const cents of [1, 10]) await credit(cents)
      expect(await truth()).toBe(111)
    })

    test("that begins and ends inside a write is that write's own affair", async () => {
      const { transaction, insert, engine, truth } = await bank(name)
      const options = { name: "careful", kind: "write", once: () => "key", writes: [], transactional: true }
      const careful = engine.tool(options, () =>
        transaction(() => insert(1).then(() => declined(transaction(decline)))),
      )
      await careful()
      await careful()
      expect(await truth()).toBe(101)
    })
  })

  test("does not free a write that also wrote outside it", async () => {
    const { transaction, engine } = await bank("postgres")
    const options = { name: "leaky", kind: "write", once: () => "key", writes: [], transactional: true }
    const { query } = ended(clients.pg(store.options.databaseUrl))
    const leaky = engine.tool(options, () => query("create table leaked ()"))
    await declined(transaction(() => leaky().then(decline)))
    await expect(leaky()).rejects.toMatchObject({ name: "WriteInDoubt" })
  })

  test("holds a task's write past the end of the task", async () => {
    const { transaction, insert, engine, truth } = await bank("pg")
    const book = engine.tool({ name: "book", kind: "write", once: "task", writes: [], transactional: true }, insert)
    const job = () => engine.withTask("job", () => book(1))
    await declined(transaction(() => job().then(decline)))
    await transaction(job)
    await transaction(job)
    expect(await truth()).toBe(101)
  })

  test("inside a task that fails is not taken for done by the retry", async () => {
    const { transaction, insert, engine, truth } = await bank("postgres")
    const book = engine.tool({ name: "book", kind: "write", once: "task", writes: [], transactional: true }, insert)
    const job = (then) => engine.withTask("job", () => transaction(() => book(1).then(then)))
    await declined(job(decline))
    await engine.withTask("job", () => declined(transaction(() => book(1).then(decline))))
    await job(() => {})
    await job(() => {})
    expect(await truth()).toBe(101)
  })

  test("that a write begins frees that write if it is rolled back and the write fails", async () => {
    const { transaction, insert, engine, truth } = await bank("pg")
    const options = { name: "own", kind: "write", once: () => "key", key: () => 0, writes: [], transactional: true }
    const own = engine.tool(options, (then) => transaction(() => insert(1).then(then)))
    await declined(own(decline))
    await own(() => {})
    await own(() => {})
    expect(await truth()).toBe(101)
  })

  test("is rolled back if its write was claimed by another while its lease had lapsed", async () => {
    const { transaction, credit, truth } = await bank("pg")
    const overtaken = transaction(async () => {
      await credit(1)
      await store.sql("delete from reprise._leases")
      await elsewhere(() => credit(1))
    })
    await expect(overtaken).rejects.toMatchObject({ name: "LeaseLost" })
    expect(await truth()).toBe(101)
  })

  test("makes an equal write elsewhere wait for its end", async () => {
    const { transaction, credit, truth } = await bank("postgres")
    let other
    await declined(transaction(() => credit(1).then(() => ((other = elsewhere(() => credit(1))), decline()))))
    await other
    expect(await truth()).toBe(101)
  })

  test("whose process dies before the commit frees its transactional write alone", async () => {
    const { table, credit, pay, truth } = await bank("postgres")
    const { child, nextLine } = startScript(
      `import postgres from "postgres"
      import { createEngine } from "reprise"
      import { track } from "reprise/sql"
      const { tool } = createEngine({ namespace: "${store.namespace}", lease: "500ms" })
      await track(postgres(process.env.REPRISE_DATABASE_URL)).begin(async (tx) => {
        const once = { kind: "write", once: (cents) => cents, writes: [] }
        const insert = async (cents) => void (await tx\`insert into ${table} values (\${cents})\`)
        await tool({ name: "credit", ...once, transactional: true }, insert)(7)
        await tool({ name: "pay", ...once }, insert)(20)
        console.log("written")
        await new Promise(() => setInterval(() => {}, 1000))
      })`,
      store.env,
    )
    await nextLine()
    child.kill("SIGKILL")
    await credit(7)
    await expect(pay(20)).rejects.toMatchObject({ name: "WriteInDoubt" })
    expect(await truth()).toBe(107)
  })
})

describeStores("withTransaction", (store) => {
  test("runs reads live, stores them for nobody, and keeps writes open until it ends", async () => {
    const engine = store.engine()
    const { get, set, ran, data } = world(engine, { a: 1, b: 1 })
    await get("a")
    await withTransaction(async () => {
      await Promise.all([get("a"), get("b"), get("b")])
      await set("c", 1)
      await elsewhere(() => get("c"))
      data.c = 2
    })
    expect(ran.splice(0)).toEqual(["get a", "get a", "get b", "get b", "set c", "get c"])
    expect([await get("a"), await get("b"), await get("c"), await get("c")]).toEqual([1, 1, 2, 2])
    expect(ran).toEqual(["get b", "get c"])
  })

  test("keeps what invalidate() names outdated until it ends, and remembers no call that was made by hand", async () => {
    const engine = store.engine()
    const { get, data } = world(engine, { a: 1 })
    await engine.withSession(async (session) => {
      await withTransaction(async () => {
        await engine.invalidate("a")
        await session.record("by_hand", [], "uncommitted", { reads: [] })
        await elsewhere(() => get("a"))
        data.a = 2
      })
      expect(await session.check("by_hand", [])).toBeUndefined()
    })
    expect(await get("a")).toBe(2)
  })

  test("inside another is a savepoint", async () => {
    const sent = []
    const options = { name: "add", kind: "write", once: (id) => id, writes: [], transactional: true }
    const add = store.engine().tool(options, async (id) => void sent.push(id))
    await withTransaction(() => add("kept").then(() => declined(withTransaction(() => add("inner").then(decline)))))
    await declined(withTransaction(() => withTransaction(() => add("outer")).then(decline)))
    for (const id of ["kept", "inner", "outer"]) await add(id)
    expect(sent).toEqual(["kept", "inner", "outer", "inner", "outer"])
  })

  test("leaves in doubt a write that is still running when it ends", async () => {
    const started = latch()
    const done = latch()
    const options = { name: "slow", kind: "write", once: () => "key", writes: [], transactional: true }
    const slow = store.engine().tool(options, () => (started.open(), done.opened))
    let running
    await declined(withTransaction(() => ((running = slow()), started.opened.then(decline))))
    done.open()
    await running
    await expect(slow()).rejects.toMatchObject({ name: "WriteInDoubt" })
  })

  test("in Effect commits on success and rolls back on failure", async () => {
    const ran = []
    const options = { name: "add", kind: "write", once: (id) => id, writes: [], transactional: true }
    const add = Reprise.tool(options, (id) => Effect.sync(() => void ran.push(id)))
    const get = Reprise.tool({ name: "get", kind: "read", reads: [] }, () => Effect.sync(() => void ran.push("get")))
    const program = Effect.gen(function* () {
      yield* get()
      yield* Effect.flip(Reprise.withTransaction(Effect.all([add("a"), get(), Effect.fail("declined")])))
      yield* Reprise.withTransaction(add("a"))
      yield* Effect.all([add("a"), get()])
    })
    await Effect.runPromise(Effect.provide(program, Reprise.layer({ ...store.options, namespace: store.namespace })))
    expect(ran).toEqual(["get", "a", "get", "a"])
  })
})
