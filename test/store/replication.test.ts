// Under `create publication … for all tables`, Postgres refuses to update or delete in a table with no replica identity.
import { semantic } from "reprise/semantic"
import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { world } from "../support/tools.ts"

describeStores("a database that publishes all of its tables", (store) => {
  test("can change the rows of every table, also of those that are made on first use", async () => {
    await store.sql("create publication cdc for all tables")
    const engine = store.engine()
    const hasPgvector = (await store.sql("select from pg_available_extensions where name = 'vector'")).length > 0
    if (hasPgvector) {
      const embedder = { id: "fixed", embed: async (texts) => texts.map(() => [1, 2, 3]) }
      await engine.tool(
        { name: "search", kind: "read", semantic: semantic({ embedder }) },
        (text) => text,
      )("a question")
      await engine.flush()
    }
    const tables = await store.sql("select tablename from pg_tables where schemaname = 'reprise'")
    expect(tables.map(({ tablename }) => tablename)).toEqual(
      expect.arrayContaining(["_migrations", "_receipts", ...(hasPgvector ? ["_vectors"] : [])]),
    )
    for (const { tablename } of tables) await store.sql(`delete from reprise.${tablename} where false`)

    const { get, set, ran } = world(engine)
    await set("a", 1)
    expect([await get("a"), await get("a")]).toEqual([1, 1])
    await engine.prune({ olderThan: "0 ms" })
    expect([ran, store.warnings]).toEqual([["set a", "get a"], []])
  })
})
