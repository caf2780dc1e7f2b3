// The statements on the hot path read a handful of rows, however many there are and whatever the statistics say.
import { expect, test, vi } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { describePostgres } from "../support/stores.ts"
import { world } from "../support/tools.ts"

const ROWS = 10_000
/** How each table's copies of one row differ. */
const copies = {
  _trajectories: "'task', n, 'recording', -n",
  _steps: "'recording', -n",
  _entries: "'key', n",
  _invalidations: "'id', n",
  _marks: "'tag', case when n % 2 = 0 then '>' else '>other/' || n end, 'seq', -n, 'invalidation', n",
  _receipts: "'id', n, 'task', n",
  _resumes: "'task', n",
  _runs: "'id', n",
}

describePostgres("on large tables", (store) => {
  test.each(["none", "current"])("no statement scans, with statistics that are %s", async (statistics) => {
    const engine = store.engine()
    const { get, set } = world(engine)
    const send = engine.tool({ name: "send", kind: "write", once: "task", writes: ["mail"] }, () => {})
    const work = async (key) => {
      const fail = () => Promise.reject(new Error("later"))
      await engine.withTask(`${key} failed`, () => get("a").then(send).then(fail)).catch(() => {})
      for (let i = 0; i < 3; i++) {
        await engine.withTask(key, () =>
          get("a")
            .then(() => get("b"))
            .then(send),
        )
        await engine.withSession(() => get("c").then(() => get("c")))
        await Promise.all([get("d"), get("e")])
        await get("f")
        await set("a", i)
        await store.sql("select reprise.invalidate('b')")
      }
      await engine.flush()
    }
    await work("first")
    for (const [table, changes] of Object.entries(copies)) {
      await store.sql(`alter table reprise.${table} set (autovacuum_enabled = off)`)
      await store.sql(`insert into reprise.${table}
        select copy.* from (select r from reprise.${table} r limit 1) one, generate_series(1, ${ROWS}) n,
          jsonb_populate_record(r, jsonb_build_object(${changes})) copy on conflict do nothing`)
      if (statistics === "current") await store.sql(`analyze reprise.${table}`)
    }

    // Each statement runs in a transaction that then says how many rows it has read.
    const { database } = coreOf(engine).store
    const counts = {
      sql: "select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class where relnamespace = 'reprise'::regnamespace",
    }
    const read = {}
    vi.spyOn(database, "call").mockImplementation(async (sql, params) => {
      const [before, answer, after] = await database.run([counts, { sql, params }, counts])
      const name = /reprise\.(\w+)/.exec(sql)[1]
      read[name] = Math.max(read[name] ?? 0, after.rows[0][0] - before.rows[0][0])
      return answer.rows.flat()
    })
    await work("second")
    for (const key of ["a", "b", "c"]) await engine.withTask("replaced", () => get(`replaced/${key}`))
    await engine.forget("replaced")
    await database.call("select reprise._prune($1)", [JSON.stringify({ size: 10, fallback: 1e9 })])
    const hot = [
      "_lookup",
      "_lookup_one",
      "_check",
      "_open",
      "_commit",
      "_announce",
      "_claim",
      "_conclude",
      "_settle",
      "_log_runs",
      "_forget",
    ]
    expect(Object.keys(read)).toEqual(expect.arrayContaining(hot))
    expect(read._lookup).toBeGreaterThan(0)
    expect(Object.entries(read).filter(([, rows]) => rows > 200)).toEqual([])
  })
})
