// What tracking costs beside declared key spaces: `node test/bench/tracked.mjs`, with REPRISE_TEST_DATABASE_URL naming
// a server on which it may make a database.
import pg from "pg"
import postgres from "postgres"
import { createEngine } from "reprise"
import { track } from "reprise/sql"
import { interleaved, median, timed, withDatabase } from "./support.mjs"

const ROUNDS = 3000
const SCHEMA = `
  create table products as select id, id * 10 as cents from generate_series(1, 20) id;
  create table orders as select 's' || n % 100 as shop, 1 + n % 20 as product, n as quantity from generate_series(1, 2000) n;
  create index on orders (shop);
  create view order_lines as select shop, quantity * cents as cents from orders join products on id = product;
  analyze orders, products;
  select reprise.watch('orders', 'orders/{shop}'), reprise.watch('products')`
const queries = {
  "one table": ["select sum(quantity) from orders where shop = $1", ["orders/s1"]],
  "a view over two": ["select sum(cents) from order_lines where shop = $1", ["orders/s1", "products"]],
}

const rows = {}
const row = (declared, tracked) => ({
  "declared µs": Math.round(declared * 1000),
  "tracked µs": Math.round(tracked * 1000),
  ratio: Number((tracked / declared).toFixed(2)),
})

/** The first half of the rounds is for warming up, since only the tracked way runs code that is new to the process. */
const warm = (times) => median(times.slice(ROUNDS / 2))

async function measure({ tool, withTask }, label, client, send, reads) {
  const clients = { declared: [client, reads], tracked: [track(client), []] }
  const each = (make) =>
    Object.fromEntries(Object.entries(clients).map(([way, [on, reads]]) => [way, make(way, on, reads)]))

  // The query alone, timed inside a running step.
  const spent = { declared: [], tracked: [] }
  const live = (way, on, reads) => {
    const read = tool({ name: `live ${label} ${way}`, kind: "read", reads, ttl: 0 }, async () =>
      spent[way].push(await timed(() => send(on))),
    )
    return () => read()
  }
  await interleaved(ROUNDS, each(live))
  rows[`live query, ${label}`] = row(warm(spent.declared), warm(spent.tracked))

  const replay = (way, on, reads) => {
    const read = tool({ name: `${label} ${way}`, kind: "read", reads }, () => send(on))
    return () => withTask(`${label} ${way}`, () => read())
  }
  const { declared, tracked } = await interleaved(ROUNDS, each(replay))
  rows[`replayed task, ${label}`] = row(declared, tracked)
}

await withDatabase(async (databaseUrl) => {
  const engine = createEngine({ databaseUrl })
  const sql = postgres(databaseUrl, { onnotice() {} })
  const pool = new pg.Pool({ connectionString: databaseUrl })
  await engine.lookup("migrate")
  await sql.unsafe(SCHEMA)
  for (const [shape, [text, reads]] of Object.entries(queries)) {
    await measure(engine, `${shape}, postgres`, sql, (on) => on.unsafe(text, ["s1"], { prepare: true }), reads)
    await measure(engine, `${shape}, pg`, pool, (on) => on.query(text, ["s1"]), reads)
  }
  await Promise.all([engine.close(), sql.end(), pool.end()])
})
console.table(rows)
