import { randomUUID } from "node:crypto"
import { readFileSync } from "node:fs"
import * as Effect from "effect/Effect"
import { taskKeyFor } from "reprise"
import { expect, onTestFinished, test } from "vitest"
import { list } from "../../src/inspect/index.ts"
import { coreOf } from "../../src/promise/engine.ts"
import { describeStores } from "../support/stores.ts"

const page = readFileSync(new URL("../../docs/sql.md", import.meta.url), "utf8")
const [grants, ...queries] = Array.from(page.matchAll(/```sql\n(.*?)```/gs), ([, sql]) => sql)

describeStores("the views", (store) => {
  /** Runs statements as a role with the page's grants and no others. */
  async function analyst(engine) {
    const role = `analyst_${randomUUID().slice(0, 8)}`
    await store.sql(`create role ${role}`)
    onTestFinished(() => store.sql(`drop owned by ${role}`).then(() => store.sql(`drop role ${role}`)))
    for (const grant of grants.trim().split(";\n")) await store.sql(grant.replace("analyst", role))
    const { database } = coreOf(engine).store
    return async (sql) => (await database.run([{ sql: `set local role ${role}` }, { sql }]))[1].rows
  }

  test("a read-only role gets rows from every query on the page", async () => {
    const engine = store.engine({ namespace: "default" })
    const orders = engine.tool({ name: "list_orders", kind: "read", reads: ["orders/acme"] }, () => [
      { status: "open" },
    ])
    const pay = engine.tool({ name: "pay", kind: "write", once: () => 1 }, () => Promise.reject(new Error("timeout")))
    await engine.withTask("daily-report", () => orders())
    await engine.withTask(taskKeyFor("revenue", "acme", "2027-01-03"), () => pay()).catch(() => {})
    await engine.flush()
    const asAnalyst = await analyst(engine)
    expect(queries).toHaveLength(5)
    for (const query of queries) expect(await asAnalyst(query), query).not.toHaveLength(0)
    expect(await asAnalyst("select status from reprise.trajectories")).toEqual([["stale"]])
    for (const view of ["trajectories", "steps", "runs", "receipts", "invalidations", "tool_stats"])
      expect(await asAnalyst(`select * from reprise.${view}`)).not.toHaveLength(0)
    expect(await asAnalyst("select * from reprise.slots")).toEqual([])
  })

  test("a status is right whether its write is among the newest marks or far behind them", async () => {
    const engine = store.engine()
    const read = engine.tool({ name: "read", kind: "read", reads: (space) => [space] }, () => 1)
    for (const key of ["own", "shared", "untouched"]) await engine.withTask(key, () => read(`bounds/${key}`))
    await engine.invalidate("bounds/own")
    await store.sql("select reprise.invalidate('bounds/shared/1')")
    await store.sql("select reprise._settle()")
    await store.sql("select reprise.invalidate('bounds/untouched', 'another')")
    const stale = () =>
      store.sql("select task_key from reprise.trajectories where namespace = $1 and status = 'stale' order by 1", [
        store.namespace,
      ])
    expect(await stale()).toEqual([{ task_key: "own" }, { task_key: "shared" }])

    onTestFinished(() => store.sql("delete from reprise._marks where namespace = 'busy'"))
    await store.sql(`insert into reprise._marks (namespace, tag, seq, invalidation)
      select 'busy', '>', (select reprise._tick()), n from generate_series(1, 50000) n`)
    expect(await stale()).toEqual([{ task_key: "own" }, { task_key: "shared" }])
  })

  test.each([
    ["a write to everything", "orders/acme", "*"],
    ["a write to a prefix", "orders/acme", "orders"],
    ["a key space with a quote", 'say/"hi"', 'say/"hi"'],
    ["a key space with a backslash", "C:\\files/a", "C:\\files"],
    ["a key space beyond ASCII", "läden/東京", "läden/東京/1"],
  ])("the view and the list find what is stale after %s", async (_, read, written) => {
    const engine = store.engine()
    const get = engine.tool({ name: "get", kind: "read", reads: [read] }, () => 1)
    await engine.withTask("before", () => get())
    await engine.withTask("reads nothing", () => {})
    await engine.invalidate(written)
    await engine.withTask("after", () => get())
    const query = "select task_key as key from reprise.trajectories where namespace = $1 and status = 'stale'"
    expect(await store.sql(query, [store.namespace])).toEqual([{ key: "before" }])
    const listed = async (status) => (await Effect.runPromise(list(coreOf(engine), { status }))).items
    expect(await listed("stale")).toMatchObject([{ key: "before" }])
    expect(await listed("fresh")).toHaveLength(2)
  })

  test("a task's own once write leaves it fresh, and another task's makes it stale", async () => {
    const engine = store.engine()
    const read = engine.tool({ name: "read", kind: "read", reads: ["stock"] }, () => 1)
    const take = engine.tool({ name: "take", kind: "write", once: "task", writes: ["stock"] }, () => 1)
    for (const key of ["first", "second"]) await engine.withTask(key, () => read().then(() => take()))
    const query = "select status from reprise.trajectories where namespace = $1 order by task_key"
    expect(await store.sql(query, [store.namespace])).toEqual([{ status: "stale" }, { status: "fresh" }])
  })

  test("every view and column has a comment", async () => {
    const bare = await store.sql(`select relname, attname from pg_class c join pg_attribute on attrelid = c.oid
      where relnamespace = 'reprise'::regnamespace and relkind = 'v' and not starts_with(relname, '_')
        and (col_description(c.oid, attnum) is null or obj_description(c.oid, 'pg_class') is null)`)
    expect(bare).toEqual([])
  })

  test("a read-only role can change nothing", async () => {
    const asAnalyst = await analyst(store.engine())
    // Any other function has only its caller's privileges, or is declared not to write, which Postgres enforces.
    // Of these three, the first only writes a function again as it should be, and the others check their caller.
    await store.sql("create table watched as select 1 as id")
    await store.sql("select reprise.watch('watched')")
    expect(
      await asAnalyst(`select proname from pg_proc where pronamespace = 'reprise'::regnamespace
        and prosecdef and provolatile = 'v' and has_function_privilege(oid, 'execute') order by 1`),
    ).toEqual([["_generate_trigger"], ["_register_watch"], ["_remove_watches"]])
    for (const statement of [
      "select reprise.invalidate('*')",
      "select reprise._forget('x')",
      "select reprise._count('x', '1', '[]')",
      "select reprise._mark('x', '', '{*}', 'x', null, false)",
      "call reprise._describe('runs', 'x', '{}')",
      "delete from reprise.receipts",
      "select * from reprise._entries",
      "select * from reprise._mark_bounds",
      "select reprise.retire('x')",
      "select reprise._register_watch('watched', 'x', array['*', '', ''])",
      "select reprise._remove_watches('{public}', 'watched', null)",
    ])
      await expect(asAnalyst(statement), statement).rejects.toMatchObject({ code: "42501" })
  })
})
