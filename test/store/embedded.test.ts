import { readdirSync, renameSync } from "node:fs"
import { join } from "node:path"
import { expect, test, vi } from "vitest"
import { describeEmbedded } from "../support/stores.ts"
import { world } from "../support/tools.ts"

describeEmbedded("the folder's database", (store) => {
  const log = () => join(store.options.dataDir, "embedded/pglite-0.6/pg_wal")
  const SEGMENT = "select pg_logical_emit_message(true, 'test', repeat('x', 17000000)) is null"

  test("recycles its log while it stays open", async () => {
    const checkpoint = async () => (await store.sql("select redo_lsn::text from pg_control_checkpoint()"))[0].redo_lsn
    for (let round = 0; round < 2; round++) {
      const before = await checkpoint()
      await store.sql(SEGMENT)
      await store.sql(SEGMENT)
      await vi.waitUntil(async () => (await checkpoint()) !== before, { timeout: 20_000, interval: 100 })
    }
    expect(readdirSync(log()).filter((file) => /^[0-9A-F]{24}$/.test(file)).length).toBeLessThan(5)
  })

  test("is an outage while its log cannot be written, and then comes back with nothing lost", async () => {
    const engine = store.engine()
    const { get, set, ran } = world(engine, { a: 1 })
    await engine.withTask("k", () => get("a"))
    renameSync(log(), `${log()}.away`)
    await expect(store.sql(SEGMENT)).rejects.toMatchObject({ code: "CRASHED" })
    await expect(set("a", 2)).rejects.toMatchObject({ _tag: "StoreUnavailable", code: "CRASHED" })
    renameSync(`${log()}.away`, log())
    expect(await engine.withTask("k", () => get("a"))).toBe(1)
    expect(ran).toEqual(["get a"])
  })
})
