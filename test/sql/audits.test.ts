// An audit or a plan runs a read that nobody has asked to run, so its queries must not write.
import { once } from "node:events"
import pg from "pg"
import { track } from "reprise/sql"
import { beforeAll, beforeEach, expect, onTestFinished, test } from "vitest"
import { describePostgres, newDatabase } from "../support/stores.ts"
import { clients, describeClients, ended, newSql } from "./support.ts"

const SCHEMA = `
  create sequence visits;
  create table rates as select 1 as rate;
  create function visit() returns bigint language sql as $$ select nextval('visits') $$;
  create view visited as select visit();
  create function built() returns bigint language plpgsql stable
    as $$ declare n bigint; begin execute 'select visit()' into n; return n; end $$`
const AUDIT = { mode: "audit" }

describePostgres("an audit of a tracked read", (store) => {
  const open = (name = "pg") => ended(clients[name](store.options.databaseUrl))
  beforeAll(async () => {
    const admin = newSql(store.options.databaseUrl)
    await admin.unsafe(SCHEMA).finally(() => admin.end())
  })
  beforeEach(async () => {
    await store.sql("alter sequence visits restart")
  })

  /** Runs a task of one read, and then audits it. It gives both results. */
  async function audited(run, options = {}) {
    const { tool, withTask } = store.engine()
    const read = tool({ name: "read", kind: "read", reads: [], ttl: "1 hour", ...options }, run)
    return [await withTask("job", () => read()), await withTask("job", () => read(), AUDIT)]
  }
  const visits = async (query = store.sql) => Number((await query("select last_value from visits"))[0].last_value)

  describeClients("through %s", (name) => {
    test.each(["select visit()", "table visited", "select nextval('visits')", "select built()"])(
      "does not repeat what `%s` wrote",
      async (text) => {
        const { query } = open(name)
        const [first, second] = await audited(() => query(text))
        expect([second, await visits(), store.warnings]).toEqual([first, 1, []])
      },
    )
  })

  test.each([undefined, 0])("is given the recorded result of one that may write, under the ttl %s", async (ttl) => {
    const { query } = open()
    const [first, second] = await audited(() => query("select visit()"), { ttl })
    expect([second, await visits()]).toEqual([first, 1])
  })

  test("refuses one that may write and was never recorded", async () => {
    const { query } = open()
    const { tool, withTask } = store.engine()
    const read = tool({ name: "read", kind: "read", reads: [] }, () => query("select visit()"))
    await expect(withTask("job", () => read(), AUDIT)).rejects.toThrow("may write")
    expect(await store.sql("select is_called from visits")).toEqual([{ is_called: false }])
  })

  test("does not repeat a write in a sample of the hits", async () => {
    const { query } = open()
    const engine = store.engine({ audit: 1 })
    let runs = 0
    const read = engine.tool({ name: "read", kind: "read", ttl: "1 hour" }, () => (runs++, query("select visit()")))
    expect(await read()).toEqual(await read())
    await engine.flush()
    expect([runs, await visits()]).toEqual([2, 1])
  })

  test("does not repeat a write that is sent as a Query of pg", async () => {
    const client = ended(track(new pg.Client(store.options.databaseUrl)))
    await client.connect()
    await audited(async () => (await once(client.query(new pg.Query("select visit()")), "end"))[0].rows)
    expect(await visits()).toBe(1)
  })

  test("does not repeat a write in another database", async () => {
    const other = await newDatabase()
    const client = clients.postgres(other.url)
    onTestFinished(() => client.end().then(other.drop))
    await client.query(SCHEMA)
    await audited(() => client.query("table visited"))
    expect(await visits(client.query)).toBe(1)
  })

  test("still checks one that reads the clock, a table without a watch, or in a transaction of its own", async () => {
    const { transaction } = open()
    const rate = () => transaction((tx) => tx.query("select rate from rates where now() is not null"))
    await audited(() => rate().finally(() => store.sql("update rates set rate = rate + 1")))
    expect(store.warnings).toEqual([expect.stringMatching(/^Mismatch: "read"/)])
  })
})
