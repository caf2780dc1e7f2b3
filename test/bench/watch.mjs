// What watches cost the application and the engine: `node test/bench/watch.mjs [updates|hits|backlog…]`, with
// REPRISE_TEST_DATABASE_URL naming a server on which it may make databases. REPRISE_BENCH_ENTRY measures another build.
import postgres from "postgres"
import { interleaved, serverUrl } from "./support.mjs"

const { createEngine } = await import(process.env.REPRISE_BENCH_ENTRY ?? "reprise")
const quiet = { max: 1, onnotice() {}, connection: { synchronous_commit: "off" } }
const admin = postgres(serverUrl(), quiet)
const ROWS = 100_000
const BY_ROW = "'orders/{shop}/{id}'"

const rounded = (value) => Math.round(value).toLocaleString("en")
const cleanUps = []
async function newStore() {
  const url = new URL(serverUrl())
  const name = `reprise_bench_${process.pid}_${cleanUps.length}`
  url.pathname = name
  await admin.unsafe(`create database ${name}`)
  cleanUps.push(() => admin.unsafe(`drop database ${name} with (force)`))
  const engine = createEngine({ databaseUrl: url.href })
  cleanUps.push(() => engine.close())
  await engine.lookup("none")
  const connect = () => {
    const sql = postgres(url.href, quiet)
    cleanUps.push(() => sql.end())
    return (text) => sql.unsafe(text)
  }
  const sql = connect()
  async function table(name, template, partitions = 0) {
    await sql(
      `create table ${name} (id int primary key, shop text, total int) ${partitions ? "partition by hash (id)" : ""}`,
    )
    for (let n = 0; n < partitions; n++)
      await sql(
        `create table ${name}_${n} partition of ${name} for values with (modulus ${partitions}, remainder ${n})`,
      )
    await sql(
      `insert into ${name} select id, 'shop' || id % 10, 0 from generate_series(1, ${ROWS}) id; analyze ${name}`,
    )
    if (template) await sql(`select reprise.watch('${name}', ${template})`)
  }
  return { engine, sql, connect, table }
}

/** Updates `count` rows one at a time inside the server, and commits after `every` of them. */
const oneByOne = (table, count, { from = 0, every = 0 } = {}) => `do $$ begin for i in 1..${count} loop
  update ${table} set total = total + 1 where id = (${from} + i) % ${ROWS} + 1;
  ${every ? `if i % ${every} = 0 then commit; end if;` : ""} end loop; end $$`

async function updates() {
  const { sql, table } = await newStore()
  const tables = { unwatched: [], whole: ["null"], template: [BY_ROW], partitioned: [BY_ROW, 4] }
  for (const [name, options] of Object.entries(tables)) await table(name, ...options)
  const each = (rounds, statement) =>
    interleaved(rounds, Object.fromEntries(Object.keys(tables).map((name) => [name, (n) => sql(statement(name, n))])))
  const report = (label, times, show) =>
    console.log(
      `${label}: ${Object.entries(times)
        .map(([name, ms]) => `${name} ${show(ms)}`)
        .join(", ")}`,
    )
  for (const every of [1, 1000]) {
    const times = await each(9, (name, round) => oneByOne(name, 2000, { from: round * 2000, every }))
    report(`Single-row updates a second, ${every} to a transaction`, times, (ms) => rounded(2e6 / ms))
  }
  report(
    "One update of 100,000 rows",
    await each(3, (name) => `update ${name} set total = 0`),
    (ms) => `${rounded(ms)} ms`,
  )
}

/** Each state of a store is compared with a store that is like it, but for that state. */
async function hits() {
  async function reader({ watched = true, partitions = 0 } = {}) {
    const store = await newStore()
    if (watched) await store.table("orders", BY_ROW, partitions)
    const get = store.engine.tool(
      { name: "get", kind: "read", partition: "shared", reads: (path) => [path] },
      () => store.ran++,
    )
    const steps = () => Promise.all(Array.from({ length: 20 }, (_, n) => get(`rates/eur/${n}`)))
    const works = {
      hit: () => get("rates/eur"),
      "hit on the table": () => get("orders/other"),
      "replay of 20 steps": () => store.engine.withTask("task", steps),
    }
    store.ran = 0
    store.set = store.engine.tool({ name: "set", kind: "write", once: false, writes: (path) => [path] }, () => {})
    for (const work of [...Object.values(works), ...Object.values(works)]) await work()
    return Object.assign(store, { works })
  }
  async function compare(label, base, other) {
    const before = other.ran
    const results = []
    for (const name of Object.keys(base.works)) {
      const times = await interleaved(1001, { base: base.works[name], other: other.works[name] })
      results.push(`${name} ${(times.other / times.base).toFixed(2)}x of ${rounded(times.base * 1000)} µs`)
    }
    console.log(`${label}: ${results.join(", ")}; ${other.ran - before} misses`)
  }
  const write = (store, count) => Promise.all(Array.from({ length: count }, (_, n) => store.set(`users/${n}`)))

  const [untouched, written] = [await reader({ watched: false }), await reader({ watched: false })]
  await write(written, 5000)
  await compare("After 5,000 unrelated writes", untouched, written)
  const [idle, busy] = [await reader(), await reader()]
  await compare("With a watch", untouched, idle)
  await compare("With a watch on 100 partitions", untouched, await reader({ partitions: 100 }))

  const other = busy.connect()
  await other(`begin; ${oneByOne("orders", ROWS)}`)
  await compare("During a transaction of 100,000 updates", idle, busy)
  await other("rollback")

  await other("begin isolation level repeatable read; select 1")
  await busy.sql(oneByOne("orders", 50_000, { every: 1 }))
  await write(busy, 5000)
  await busy.sql("select reprise._settle() from generate_series(1, 30)")
  await compare("With vacuum held back over 55,000 writes", idle, busy)
  await other("rollback")
}

async function backlog() {
  for (const every of [1000, 1]) {
    const { engine, sql, table } = await newStore()
    await table("orders", "'orders/{shop}'")
    // A minute's writes at a time, with the vacuum that a server would run between them.
    for (let round = 0; round < 20; round++) {
      await sql(oneByOne("orders", 20_000, { every }))
      await sql("vacuum")
    }
    const total = engine.tool({ name: "total", kind: "read", reads: ["orders"] }, () => 1)
    const run = () => engine.withTask("task", (task) => total().then(() => task.steps[0].source))
    const sources = [await run(), await run()]
    const [{ size }] = await sql(`select pg_size_pretty(sum(pg_total_relation_size(oid))) as size from pg_class
      where relnamespace = 'reprise'::regnamespace and relkind = 'r'`)
    console.log(
      `After 400,000 updates, ${every} to a transaction: the store has ${size}; two runs are ${sources.join(", ")}`,
    )
  }
}

const parts = { updates, hits, backlog }
try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)) await parts[name]()
} finally {
  for (const cleanUp of cleanUps.reverse()) await cleanUp()
  await admin.end()
}
