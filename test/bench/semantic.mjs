// A semantic look-up among 100,000 entries of one tool, embedding aside. The server must have pgvector:
//   REPRISE_TEST_PG_BIN=… node --import tsx test/support/with-postgres.ts node test/bench/semantic.mjs
import postgres from "postgres"
import { createEngine } from "reprise"
import { semantic } from "reprise/semantic"
import { median, printTable } from "./measure.mjs"
import { serverUrl } from "./support.mjs"

const [ENTRIES, ASKED, WIDTH, TOPICS] = [100_000, 300, 384, 500]
const databaseUrl = serverUrl()
const sql = postgres(databaseUrl, { max: 1, onnotice() {} })

const noise = (scale) => Array.from({ length: WIDTH }, () => (Math.random() - 0.5) * scale)
const near = (vector, scale) => noise(scale).map((offset, i) => vector[i] + offset)
const topics = Array.from({ length: TOPICS }, () => noise(1))
const ticket = (n) => `ticket ${n}`
const vectors = Array.from({ length: ASKED }, (_, n) => near(topics[n], 0.7))
// Stands in for a model: texts about one ticket lie close together, among the other entries of their topic.
const embedder = {
  id: "bench",
  embed: async (texts) => texts.map((text) => near(vectors[Number(/\d+/.exec(text))], 0.1)),
}

const engine = createEngine({ databaseUrl })
let ran = 0
const search = engine.tool(
  { name: "search", kind: "read", ttl: "1 day", semantic: semantic({ embedder }) },
  () => ++ran,
)
for (let n = 0; n < ASKED; n++) await search(`status of ${ticket(n)}`)

console.log(`Loading ${ENTRIES} vectors and building their index…`)
const [{ family, key }] = await sql`select family, entry as key from reprise._vectors limit 1`
await sql`drop index reprise._vectors_384`
for (let loaded = ASKED; loaded < ENTRIES; loaded += 1000) {
  const rows = Array.from({ length: Math.min(1000, ENTRIES - loaded) }, (_, n) =>
    JSON.stringify(near(topics[n % TOPICS], 0.7).map((x) => +x.toFixed(4))),
  )
  await sql`
    with added as (select 'filler-' || (${loaded}::int + n) as key, v from unnest(${rows}::text[]) with ordinality r (v, n)),
    entries as (
      insert into reprise._entries (key, namespace, meta, value, read_at, drop_at)
      select added.key, namespace, meta, value, read_at, drop_at from added, reprise._entries e where e.key = ${key}
    )
    insert into reprise._vectors (family, entry, text, embedding) select ${family}, key, key, l2_normalize(v::vector) from added`
}
await sql`set maintenance_work_mem = '1GB'`
await sql`select reprise.enable_semantic(${WIDTH})`
await sql`vacuum analyze`

const times = []
for (let n = 0; n < ASKED; n++) {
  const start = performance.now()
  await search(`${ticket(n)} status`)
  times.push(performance.now() - start)
}
printTable(["Entries", "p50 (ms)", "Found"], [[ENTRIES, median(times), `${2 * ASKED - ran} of ${ASKED}`]])
await Promise.all([engine.close(), sql.end()])
