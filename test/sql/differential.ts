// Random queries, writes, changes of definition and transactions, with each answer compared with a direct query's.
// test/bench/differential.ts makes a long run of it.
import { AsyncLocalStorage } from "node:async_hooks"
import { randomUUID } from "node:crypto"
import { isDeepStrictEqual } from "node:util"
import { createEngine } from "reprise"
import { seeded } from "../chaos/random.ts"
import { changes, queries, schemaFor } from "./shop.ts"
import { clients, newSql } from "./support.ts"

const DISTINCT_QUERIES = 40
const ROUND = 2000

class Rollback extends Error {}

/**
 * `baseline` counts the reads that a cache would avoid if any committed write to a table outdated all of its readers.
 * It is given each query's tables by the generator, and it reuses nothing that Reprise may not.
 */
export async function differential(databaseUrl, seed, operations, onRound?) {
  const random = seeded(seed)
  const role = `reader_${randomUUID().slice(0, 8)}`
  const engine = createEngine({ databaseUrl, onWarning() {} })
  const admin = newSql(databaseUrl, { max: 1 })
  await engine.lookup("migrate")
  await admin.unsafe(schemaFor(role))
  const url = Object.assign(new URL(databaseUrl), { username: role }).href
  const direct = newSql(url, { max: 1, connection: { plan_cache_mode: "force_generic_plan" } })
  const tracked = Object.values(clients).map((make) => make(url))

  const tally = { operations: 0, reads: 0, avoided: 0, baseline: 0, stale: [], onceWrites: 0, doubled: 0, refused: 0 }
  const using = new AsyncLocalStorage()
  const kept = new Map()
  const outdate = (tables) =>
    kept.forEach((read, key) => read.some((table) => tables.includes(table)) && kept.delete(key))
  const read = engine.tool({ name: "read", kind: "read", reads: [], partition: "shared" }, (text, values) => {
    using.getStore().onRun()
    return using.getStore().query(text, values)
  })
  const write = engine.tool({ name: "write", kind: "write", once: false, writes: [] }, (text) =>
    using.getStore().query(text),
  )
  const writeOnce = engine.tool({ name: "once", kind: "write", once: (id) => id, writes: [] }, (_id, text) =>
    using.getStore().query(text),
  )
  const sorted = (rows) => Array.from(rows, (row) => JSON.stringify(row)).sort()
  let pool = []

  /** In a transaction, the direct query goes through that transaction. */
  async function check(client, transaction?, query = random.pick(pool)) {
    const { text, values, tables, isFollowed } = query
    const key = JSON.stringify([text, values])
    let hasRun = false
    const call = () => using.run({ ...client, onRun: () => (hasRun = true) }, () => read(text, values))
    const got = await (random.chance(0.3) ? engine.withTask(key, call) : call())
    const expected = await (transaction ? client.query(text, values) : direct.unsafe(text, values, { prepare: true }))
    if (!isDeepStrictEqual(sorted(got), sorted(expected)))
      tally.stale.push({ at: tally.operations, text, values, got, expected })
    tally.operations++
    tally.reads++
    if (!hasRun) tally.avoided++
    if (transaction || !isFollowed) return
    if (kept.has(key)) tally.baseline++
    kept.set(key, tables)
  }

  /** Through a write tool in the given transaction, or else by the tables' owner. */
  async function change(kinds, transaction?) {
    const { text, tables } = random.pick(kinds)(random, !transaction)
    await (transaction ? using.run(transaction, () => write(text)) : admin.unsafe(text))
    tally.operations++
    return tables
  }

  /** A task whose write has a key that follows from a read. It runs twice, and must write once. */
  async function writeInTask(client) {
    const { text, values } = random.pick(pool.filter(({ isFollowed }) => isFollowed))
    const change = random.pick(changes.rows)(random, false)
    const key = `task ${tally.operations}`
    const isInTransaction = random.chance(0.3)
    let sent = 0
    const query = (sql) => (sent++, isInTransaction ? client.transaction((tx) => tx.query(sql)) : client.query(sql))
    const run = () =>
      engine.withTask(key, async () => {
        const rows = await using.run({ ...client, onRun() {} }, () => read(text, values))
        await using.run({ query }, () => writeOnce([key, sorted(rows)].join(), change.text))
      })
    await run()
    await run().catch((error) => (error.name === "IdempotencyConflict" ? tally.refused++ : Promise.reject(error)))
    tally.operations++
    tally.onceWrites++
    if (sent !== 1) tally.doubled++
    return change.tables
  }

  /** Gives the tables that it changed. Another connection reads while it is open. */
  async function transaction(client, depth = 0) {
    const changed = []
    try {
      await client.transaction(async (tx) => {
        const isSnapshot = depth === 0 && random.chance(0.3)
        if (isSnapshot) await tx.query("set transaction isolation level repeatable read")
        for (let steps = 1 + random.below(5); steps > 0; steps--) {
          const choice = random.below(10)
          if (choice < 4) await check(tx, true)
          else if (choice < 6) await outside(() => check(random.pick(tracked)))
          else if (isSnapshot) outdate(await change(changes.rows))
          else if (choice < 9) changed.push(...(await change(changes.rows, tx)))
          else if (depth < 2) changed.push(...(await transaction(tx, depth + 1)))
        }
        if (random.chance(0.4)) throw new Rollback()
      })
      return changed
    } catch (error) {
      if (error instanceof Rollback) return []
      throw error
    }
  }

  /** Different queries at once, so that none is avoided by sharing another's run. */
  function checkSeveral() {
    const several = new Set(Array.from({ length: 8 }, () => random.pick(pool)))
    return Promise.all([...several].map((query) => check(random.pick(tracked), false, query)))
  }

  const outside = AsyncLocalStorage.snapshot()
  const next = random.weighted([
    [120, checkSeveral],
    [40, async () => outdate(await change(changes.rows))],
    [10, async () => outdate(await writeInTask(random.pick(tracked)))],
    [3, async () => outdate(await change(changes.definitions))],
    [17, async () => outdate(await transaction(random.pick(tracked)))],
  ])
  try {
    for (let rounds = 0; tally.operations < operations; await next()())
      if (tally.operations >= rounds * Math.min(ROUND, operations / 4)) {
        rounds++
        onRound?.(tally)
        pool = Array.from({ length: DISTINCT_QUERIES }, () => queries(random))
      }
  } finally {
    await Promise.all([engine.close(), direct.end(), ...tracked.map((client) => client.end())])
    await admin.unsafe(`drop owned by ${role}; drop role ${role}`).finally(() => admin.end())
  }
  return tally
}
