import pg from "pg"
import postgres from "postgres"
import { expect, onTestFinished, test } from "vitest"
import { describePostgres } from "../support/stores.ts"
import { ended, newPool, newSql } from "./support.ts"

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

  /** A value of every kind of built-in type, alone and in an array. */
  const everyType = `true; 1::int2; 1::int8; 1::oid; 1.50; 'NaN'::numeric; '-0'::float4; 'Infinity'::float8; '1'::money;
    'a'::char(2); 'a'::name; 'a'::"char"; '\\x01'::bytea; B'101'; B'1'::varbit; date '2027-01-04'; date '0044-03-15 BC';
    date 'infinity'; time '10:00'; timetz '10:00+02'; timestamp '2027-01-04 10:00'; timestamptz '-infinity';
    timestamptz '2027-01-04 10:00:00.123456Z'; interval '0'; interval '1 year -2 days 03:04:05.678901'; null::interval;
    '{"a":[1,null]}'::json; '"a"'::jsonb; '$.a'::jsonpath; point(1, 2); circle(point(1, 2), 3); line '{1,2,3}';
    lseg '(1,2),(3,4)'; box '(1,2),(3,4)'; path '(1,2),(3,4)'; polygon '(1,2),(3,4)'; inet '10.0.0.1'; cidr '10.0.0.0/8';
    macaddr '08:00:2b:01:02:03'; gen_random_uuid(); 'a'::tsvector; 'a'::tsquery; pg_lsn '0/1'; int4range(1, 2);
    numrange(1, 2); tstzrange(now(), null); int4multirange(int4range(1, 2)); 'pg_class'::regclass; '(0,1)'::tid;
    '1'::xid8; row(1, 'a'); array[1, null]`
    .split(";")
    .map((value, n) => `${n ? "" : "select"} ${value} as v${n}, array[${value}] as a${n}`)
    .join()

  test.each(["postgres", "pg"])("from %s comes back equal for every built-in type", async (name) => {
    const client = ended((name === "pg" ? newPool : newSql)(store.options.databaseUrl))
    const rowOf = (result) => (result.rows ?? result)[0]
    let live
    const result = await stored(async () => (live = await (client.query?.(everyType) ?? client.unsafe(everyType))))
    expect(rowOf(result)).toStrictEqual(rowOf(live))
  })

  test("gives an interval of pg's that can be printed, and passed to a query or a tool", async () => {
    const pool = ended(newPool(store.options.databaseUrl))
    const [{ span }] = (await stored(() => pool.query("select interval '1 day 2.5 seconds' as span"))).rows
    expect(span.toISO()).toBe("P0Y0M1DT0H0M2.5S")
    const seconds = store.engine().tool({ name: "seconds", kind: "read", reads: [] }, async (given) => {
      return (await pool.query("select date_part('epoch', $1::interval) as n", [given])).rows[0].n
    })
    expect(await seconds(span)).toBe(86_402.5)
    expect(await seconds(Object.assign(span, { days: 0 }))).toBe(2.5)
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
