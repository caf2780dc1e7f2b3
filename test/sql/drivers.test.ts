// Programs that work on a driver's own client, and so must work on a tracked one.
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import pg from "pg"
import { track } from "reprise/sql"
import { expect, test } from "vitest"
import { describePostgres } from "../support/stores.ts"
import { ended, newPool, newSql, reader } from "./support.ts"

describePostgres("a tracked client", (store) => {
  const url = () => store.options.databaseUrl
  /** A query with a new text is held back there, until it has been analysed. */
  const inRead = (body) => store.engine().tool({ name: randomUUID(), kind: "read", reads: [], ttl: 0 }, body)()

  async function withClient(body) {
    const client = await ended(track(newPool(url()))).connect()
    return inRead(() => body(client)).finally(() => client.release())
  }

  test("takes a cursor without values", async () => {
    // pg-cursor and pg-query-stream have null there.
    const cursor = Object.assign(new pg.Query("select 1 as n"), { values: null })
    const [result] = await withClient((client) => once(client.query(cursor), "end"))
    expect(result.rows).toEqual([{ n: 1 }])
  })

  test("closes a cursor only after sending it", async () => {
    const events = []
    const cursor = Object.assign(new pg.Query("select 3"), { close: () => void events.push("closed") })
    const { submit } = cursor
    cursor.submit = (connection) => (events.push("sent"), submit.call(cursor, connection))
    await withClient((client) => Promise.all([once(client.query(cursor), "end"), cursor.close()]))
    expect(events).toEqual(["sent", "closed"])
  })

  test.each([
    ["forEach", (sql, _client, next) => sql`select 1`.forEach(next)],
    ["a cursor", (sql, _client, next) => sql`select 1`.cursor(next)],
    ["a Query of pg", (_sql, client, next) => once(client.query(new pg.Query("select 1")).on("row", next), "end")],
  ])("counts a query that is made in the callback of %s", async (_, first) => {
    await store.sql("create table if not exists called_back as select 1 as n")
    await store.sql("select reprise.watch('called_back')")
    const [sql, client] = [track(newSql(url(), { max: 1 })), track(new pg.Client(url()))].map(ended)
    // The sockets belong to no step.
    await Promise.all([sql`select 1`, client.connect()])
    const read = reader(store.engine(), async () => {
      let rows
      await first(sql, client, () => void (rows = sql`table called_back`.execute()))
      return (await rows)[0].n
    })
    const [{ value }, again] = [await read(), await read()]
    await store.sql("update called_back set n = n + 1")
    expect([again.ran, (await read()).value]).toEqual([false, value + 1])
  })

  test("sees the end of a transaction that is sent as a Query of pg", async () => {
    const client = ended(track(new pg.Client(url())))
    await client.connect()
    const send = (text) => once(client.query(new pg.Query(text)), "end")
    let runs = 0
    const write = store
      .engine()
      .tool({ name: "write", kind: "write", once: (id) => id, writes: [] }, () => send("select 1").then(() => ++runs))
    await send("begin")
    const inside = await write(1)
    await send("commit")
    expect([inside, await write(1)]).toEqual([1, 1])
  })

  test("lets a program wrap its `query`", async () => {
    const texts = []
    const rows = await withClient(async (client) => {
      const { query } = client
      client.query = (...args) => (texts.push(args[0]), query.apply(client, args))
      const wrapped = await client.query("select 1 as n")
      client.query = query
      return [...wrapped.rows, ...(await client.query("select 2 as n")).rows]
    })
    expect({ rows, texts }).toEqual({ rows: [{ n: 1 }, { n: 2 }], texts: ["select 1 as n"] })
  })

  test("sends a query as it was when it was made", async () => {
    const { rows } = await withClient((client) => {
      const query = { text: "select $1::int as n", values: [1] }
      const running = client.query(query)
      query.values[0] = 2
      query.text = "select -$1::int as n"
      return running
    })
    expect(rows).toEqual([{ n: 1 }])
  })

  test.each(["set local statement_timeout = 5000", "lock table locked_first"])(
    "sends nothing of its own before `set transaction`, after `%s`",
    async (first) => {
      await store.sql("create table if not exists locked_first (id int)")
      const { rows } = await withClient(async (client) => {
        for (const text of ["begin", first, "set transaction isolation level serializable"]) await client.query(text)
        return client.query("show transaction_isolation").finally(() => client.query("commit"))
      })
      expect(rows).toEqual([{ transaction_isolation: "serializable" }])
    },
  )

  test.each([undefined, { timeout: 5 }])("of postgres finishes its queries before `end(%j)`", async (options) => {
    const sql = track(newSql(url()))
    const answers = await inRead(async () => {
      const running = [sql`select 1 as n`.execute(), sql`select 2 as n`.execute()]
      await sql.end(options)
      return (await Promise.all(running)).flat()
    })
    expect(answers).toEqual([{ n: 1 }, { n: 2 }])
  })

  test("of pg hands out a connection that was asked for before `end()`", async () => {
    const pool = track(newPool(url()))
    const [connecting, ending] = [pool.connect(), pool.end()]
    const client = await connecting
    expect((await client.query("select 1 as n")).rows).toEqual([{ n: 1 }])
    client.release()
    await ending
  })
})
