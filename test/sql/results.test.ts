import pg from "pg"
import postgres from "postgres"
import { expect, onTestFinished, test } from "vitest"
import { describePostgres } from "../support/stores.ts"

const query = "select n, '\\x01'::bytea as bytes, to_timestamp(n) as at from generate_series(1, 2) n"
const rows = [1, 2].map((n) => ({ n, bytes: Buffer.of(1), at: new Date(n * 1000) }))

describePostgres("a driver's own result", (store) => {
  /** What a second engine is given, by a tool that passes on the stored result of another. */
  async function stored(run) {
    let runs = 0
    const tools = () => {
      const { tool } = store.engine()
      const inner = tool({ name: "inner", kind: "read", reads: [] }, () => (runs++, run()))
      return { inner, outer: tool({ name: "outer", kind: "read", reads: [] }, async () => ({ of: await inner() })) }
    }
    await tools().inner()
    await tools().outer()
    const { of } = await tools().outer()
    expect({ runs, warnings: store.warnings }).toEqual({ runs: 1, warnings: [] })
    return of
  }

  test("from postgres comes back as a list with its count, command and columns", async () => {
    const sql = postgres(store.options.databaseUrl)
    onTestFinished(() => sql.end())
    const list = await stored(() => sql.unsafe(query))
    expect([...list]).toEqual(rows)
    expect(Object.keys(list)).toEqual(["0", "1"])
    expect(list.map(({ n }) => n)).toStrictEqual([1, 2])
    expect([list.count, list.command, list.columns[0].name, list.columns[0].type]).toEqual([2, "SELECT", "n", 23])
  })

  test("from pg comes back with its rows, count and fields, and the views show it", async () => {
    const pool = new pg.Pool({ connectionString: store.options.databaseUrl })
    onTestFinished(() => pool.end())
    expect(await stored(() => pool.query(query))).toMatchObject({
      rows,
      rowCount: 2,
      command: "SELECT",
      fields: [{ name: "n", dataTypeID: 23 }, { name: "bytes" }, { name: "at" }],
    })
    const { tool, withTask } = store.engine()
    await withTask("shown", () =>
      tool({ name: "one", kind: "read", partition: "shared" }, () => pool.query("select 1 as n"))(),
    )
    const [{ result }] = await store.sql("select result from reprise.steps where task_key = 'shown'")
    expect(result.rows).toEqual([{ n: 1 }])
  })
})
