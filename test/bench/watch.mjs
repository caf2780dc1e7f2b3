// What reprise.watch() adds to an application's statements: `node test/bench/watch.mjs`, with REPRISE_TEST_DATABASE_URL.
import postgres from "postgres"
import { createEngine } from "reprise"

const databaseUrl = process.env.REPRISE_TEST_DATABASE_URL
await createEngine({ databaseUrl }).lookup("none")
const sql = postgres(databaseUrl, { max: 1, onnotice() {}, connection: { synchronous_commit: "off" } })
const watches = { none: undefined, table: "null", rows: "'orders/{shop}/{id}'" }

for (const [name, template] of Object.entries(watches)) {
  await sql.unsafe(`create table bench_${name} as select id, 'shop' || id % 10 as shop, 0 as total
    from generate_series(1, 100000) id; alter table bench_${name} add primary key (id)`)
  if (template) await sql.unsafe(`select reprise.watch('bench_${name}', ${template})`)
}

for (const [label, where, rounds] of [
  ["1 row", "id = 7", 501],
  ["100,000 rows", "true", 5],
]) {
  const times = { none: [], table: [], rows: [] }
  for (let round = 0; round < rounds; round++)
    for (const name of Object.keys(watches)) {
      const start = performance.now()
      await sql.unsafe(`update bench_${name} set total = total + 1 where ${where}`)
      times[name].push(performance.now() - start)
    }
  const medians = Object.entries(times).map(
    ([name, all]) => `${name} ${all.sort((a, b) => a - b)[rounds >> 1].toFixed(2)} ms`,
  )
  console.log(`${label}: ${medians.join(", ")}`)
}
await sql.unsafe("drop table bench_none, bench_table, bench_rows")
await sql.end()
