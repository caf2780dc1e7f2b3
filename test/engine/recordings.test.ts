// An engine keeps the recordings that it replays. None of that may show.
import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { world } from "../support/tools.ts"

describeStores("a recording that is replayed again and again", (store) => {
  function reader(data) {
    const engine = store.engine()
    const { get, ran } = world(engine, data)
    const run = (mode) => engine.withTask("k", () => get("a"), { mode })
    const often = async () => [await run(), await run(), await run(), await run()]
    return { engine, run, often, ran }
  }

  test("gives each run a copy of its own", async () => {
    const value = JSON.parse('{"list":[{"n":1}],"__proto__":{"n":2},"none":null}')
    const { run } = reader({ a: structuredClone(value) })
    await run()
    for (let i = 0; i < 5; i++) {
      const result = await run()
      expect(JSON.stringify(result)).toBe(JSON.stringify(value))
      result.list[0].n++
      Object.getOwnPropertyDescriptor(result, "__proto__").value.n++
    }
  })

  test("still follows another engine's write, refresh and forget", async () => {
    const data = { a: 0 }
    const [ours, theirs] = [reader(data), reader(data)]
    for (const change of [
      () => theirs.engine.invalidate("a"),
      () => theirs.run("refresh"),
      () => theirs.engine.forget("k"),
    ]) {
      await ours.often()
      data.a++
      await change()
      expect(await ours.often()).toEqual([data.a, data.a, data.a, data.a])
    }
  })

  test("is not outdated by the once write of the task around it, though it is for others", async () => {
    const { engine, run, ran } = reader({ a: 1 })
    const charge = engine.tool({ name: "charge", kind: "write", once: "task", writes: ["a"] }, () => ran.push("charge"))
    const outer = () => engine.withTask("outer", async () => charge(await run()))
    for (let i = 0; i < 3; i++) await outer()
    expect(ran).toEqual(["get a", "charge"])
    await run()
    expect(ran).toHaveLength(3)
  })
})
