// What transactions, audits and plans cost, each beside the same work without them, in median milliseconds. After a build:
//   node --import tsx test/bench/features.ts [ROUNDS]
import assert from "node:assert/strict"
import postgres from "postgres"
import { createEngine, taskKeyFor, withTransaction } from "reprise"
import { track } from "reprise/sql"
import { startCluster } from "../support/cluster.ts"
import { payload, printTable } from "./measure.mjs"
import { interleaved } from "./support.mjs"

const ROUNDS = Number(process.argv[2] ?? 300)
const result = payload(1000)
const rows = []

/** Each way is first run as often again, to warm it up. It is given a number that no earlier call had. */
async function compare(title, plain, featured) {
  let next = 0
  const ways = { plain: () => plain(next++), featured: () => featured(next++) }
  await interleaved(ROUNDS, ways)
  const ms = await interleaved(ROUNDS, ways)
  rows.push([title, ms.plain, ms.featured, ms.featured / ms.plain])
}

async function transactions({ tool }, sql) {
  await sql`create table orders (id int)`
  const tracked = track(sql)
  const insert = (on, id) => on`insert into orders values (${id})`.then(() => {})
  for (const [title, once] of [
    ["A write", false],
    ["A `once` write", (id) => id],
  ]) {
    const options = { kind: "write", once, key: (id) => id, writes: (id) => [`orders/${id}`] }
    const instant = tool({ ...options, name: `${title}, instant` }, () => {})
    await compare(`${title}, in \`withTransaction\``, instant, (id) => withTransaction(() => instant(id)))
    // Both ways have a transaction around the insert. Only in the second is the write inside one that Reprise follows.
    const inserting = tool({ ...options, name: `${title}, inserting` }, (_id, work) => work())
    await compare(
      `${title}, in a tracked transaction`,
      (id) => inserting(id, () => sql.begin((inside) => insert(inside, id))),
      (id) => tracked.begin((inside) => inserting(id, () => insert(inside, id))),
    )
  }
}

async function audits({ tool, withTask, flush }) {
  const ran = { plain: 0, sampled: 0 }
  const read = (name, options) =>
    tool({ name, kind: "read", reads: ["items"], ...options }, () => (ran[name]++, result))
  const [plain, sampled] = [read("plain"), read("sampled", { audit: 0.05 })]
  const job = (key, options) =>
    withTask(
      key,
      async () => {
        for (let n = 0; n < 10; n++) await plain(n)
      },
      options,
    )
  await job("audited")
  const audit = () => job("audited", { mode: "audit" })
  await compare('10 steps in mode "audit", beside a replay', () => job("audited"), audit)
  assert.equal(ran.plain, 10 + 10 * 2 * ROUNDS)
  await compare('10 steps in mode "audit", beside a recording', (n) => job(`new-${n}`), audit)

  // Most hits are not sampled, so the median of one would not show the cost of those that are.
  const hundredHits = (hit) => async () => {
    for (let n = 0; n < 100; n++) await hit("one")
  }
  await compare("100 hits with `audit: 0.05`", hundredHits(plain), hundredHits(sampled))
  await flush()
  assert(ran.sampled > ROUNDS, "Too few hits were checked.")
}

async function plans({ tool, withTask }) {
  const read = tool({ name: "random", kind: "read", partition: "shared", reads: ["items"] }, () => result)
  const job = (name, options) => (n) =>
    withTask(
      taskKeyFor(name, n),
      async () => {
        for (let step = 0; step < 10; step++) await read(Math.random())
      },
      options,
    )
  const [plain, planned] = [job("plain"), job("planned", { plan: true })]
  await compare("Record 10 reads that `plan: true` cannot guess", plain, planned)
  const replayed = (name, options) => () => withTask(taskKeyFor(name, "same"), () => read(1), options)
  await compare("Replay with `plan: true`", replayed("plain"), replayed("planned", { plan: true }))
}

const cluster = await startCluster()
try {
  const engine = createEngine({ databaseUrl: cluster.url })
  const sql = postgres(cluster.url)
  await transactions(engine, sql)
  await audits(engine)
  await plans(engine)
  await Promise.all([engine.close(), sql.end()])
} finally {
  cluster.destroy()
}
printTable(["Median ms", "Without", "With", "Ratio"], rows)
