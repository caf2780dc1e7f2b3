// A step that a task published is its own entry in the per-call cache, and the entry outlasts the recording.
import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { world } from "../support/tools.ts"

describeStores("a task's entries", (store) => {
  const copiesOf = async (text) =>
    (
      await store.sql(
        "select from reprise._steps where value = $1 union all select from reprise._entries where value = $1",
        [text],
      )
    ).length

  test("hold no second copy of a result", async () => {
    const engine = store.engine()
    const { get, ran } = world(engine, { a: "only once" })
    await engine.withTask("k", () => get("a"))
    expect([await get("a"), ran, await copiesOf('"only once"')]).toEqual(["only once", ["get a"], 1])
  })

  test("outlast their recording when it is replaced, and are still outdated by a write", async () => {
    const engine = store.engine()
    const { get, set, ran } = world(engine, { a: "replaced" })
    for (const path of ["a", "b", "c"]) await engine.withTask("k", () => get(path))
    expect([await get("a"), await copiesOf('"replaced"')]).toEqual(["replaced", 1])
    await set("a", "new")
    expect([await get("a"), ran]).toEqual(["new", ["get a", "get b", "get c", "set a", "get a"]])
  })

  test("take the place of an earlier entry, and give way to a later one", async () => {
    const engine = store.engine()
    const { get, set, ran } = world(engine, { a: 1 })
    const inTask = (key) => engine.withTask(key, () => get("a"))
    const seen = []
    for (const [value, read] of [get, inTask, inTask, get].entries()) {
      await set("a", value)
      seen.push(await read(read === get ? "a" : `task ${value}`), await get("a"))
    }
    expect(seen).toEqual([0, 0, 1, 1, 2, 2, 3, 3])
    expect(ran.filter((call) => call === "get a")).toHaveLength(4)
  })

  test("are dropped when a task that was served them is forgotten", async () => {
    const engine = store.engine()
    const { get, ran } = world(engine)
    for (const key of ["first", "second"]) await engine.withTask(key, () => get("a"))
    await engine.forget("second")
    await engine.withTask("first", () => get("a"))
    expect(ran).toEqual(["get a"])
    await get("a")
    expect(ran).toEqual(["get a", "get a"])
  })

  test("outlast their recording when it is pruned", async () => {
    const engine = store.engine()
    let calls = 0
    const square = engine.tool({ name: "square", kind: "pure" }, (n) => (calls++, n * n))
    await engine.withTask("k", () => square(3), { ttl: "1 millisecond" })
    await expect.poll(async () => (await engine.prune({ olderThan: 0 }), engine.lookup("k"))).toBeUndefined()
    expect([await square(3), calls]).toEqual([9, 1])
  })
})
