// A daily job that never calls prune(), on a clock that jumps a day between runs. REPRISE_TEST_DAYS says for how long.
import { randomBytes } from "node:crypto"
import { createEngine } from "reprise"
import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { rowCounts, timeMachine } from "./time.ts"

const days = Number(process.env.REPRISE_TEST_DAYS ?? 180)

describeStores("a daily job", (store) => {
  async function runOn(day) {
    await using engine = createEngine(store.options)
    const page = engine.tool({ name: "page", kind: "read", reads: (n) => [`orders/${n}`] }, () =>
      randomBytes(2000).toString("hex"),
    )
    const send = engine.tool({ name: "send", kind: "write", once: "task", writes: [`mail/${day}`] }, () => "sent")
    await store.sql("insert into orders select n + 20 * $1::int from generate_series(1, 20) n", [String(day)])
    await engine
      .withTask(`report-${day}`, async () => {
        await Promise.all([1, 2, 3, 4, 5].map((n) => page(`${day}-${n}`)))
        await send()
        if (day % 10 === 0) throw new Error("never retried")
      })
      .catch((error) => expect(error.message).toBe("never retried"))
  }

  async function measure() {
    const rows = Object.values(await rowCounts(store.sql)).reduce((sum, count) => sum + count)
    const [{ kB }] = await store.sql(`select sum(pg_total_relation_size(oid)) / 1024 as "kB"
      from pg_class where relnamespace = 'reprise'::regnamespace and relkind = 'r'`)
    return { rows, kB }
  }

  test(`leaves the store flat for ${days} days`, { timeout: 0 }, async () => {
    const pass = await timeMachine(store.sql)
    await store.sql("create table orders (id int)")
    await store.sql("select reprise.watch('orders', 'orders/{id}')")
    const sizes = {}
    for (let day = 1; day <= days; day++) {
      await runOn(day)
      if (day % 90 === 0) sizes[day] = await measure()
      await pass(1)
    }
    console.log(store.kind, JSON.stringify(sizes))
    const [first, ...later] = Object.values(sizes)
    expect(later).not.toEqual([])
    for (const { rows, kB } of later) {
      expect(rows).toBeLessThan(first.rows * 1.02)
      // A server's autovacuum goes by the real clock.
      if (store.kind === "embedded") expect(kB).toBeLessThan(first.kB * 1.3)
    }
  })
})
