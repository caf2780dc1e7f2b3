// The result of a shared read in a task is an ordinary entry of the per-call cache.

import { Readable } from "node:stream"
import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { exportStore } from "../../src/transfer/export.ts"
import { importStore } from "../../src/transfer/import.ts"
import { movableClock } from "../support/clock.ts"
import { describeStores } from "../support/stores.ts"
import { pause, world } from "../support/tools.ts"

describeStores("a task's entries", (store) => {
  const sharing = () => store.engine({ partition: "shared" })

  test("are found by another engine while the task is still running", async () => {
    const ran = []
    const engine = sharing()
    const [ours, theirs] = [world(engine, { a: 1 }, ran), world(sharing(), { a: 2 }, ran)]
    const gate = pause()
    const running = engine.withTask("k", () => ours.get("a").then(gate.wait))
    await gate.reached
    expect([await theirs.get("a"), ran]).toEqual([1, ["get a"]])
    gate.resume()
    await running
  })

  test("outlast their recording when it is replaced, and are still outdated by a write", async () => {
    const engine = sharing()
    const { get, set, ran } = world(engine, { a: "old" })
    for (const path of ["a", "b", "c"]) await engine.withTask("k", () => get(path))
    expect(await get("a")).toBe("old")
    await set("a", "new")
    expect([await get("a"), ran]).toEqual(["new", ["get a", "get b", "get c", "set a", "get a"]])
  })

  test("are dropped when a task that was served them is forgotten", async () => {
    const engine = sharing()
    const { get, ran } = world(engine)
    for (const key of ["first", "second"]) await engine.withTask(key, () => get("a"))
    expect(ran).toEqual(["get a"])
    await engine.forget("second")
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

  test("from a refresh are not hidden by an earlier read that ends later", async () => {
    const slow = pause()
    let price = "old"
    const priceIn = (engine) =>
      engine.tool({ name: "price", kind: "read", partition: "shared" }, async () => {
        const seen = price
        await slow.wait()
        return seen
      })
    const advance = movableClock(store)
    const earlier = priceIn(store.engine())()
    await slow.reached
    price = "new"
    await advance(100)
    const engine = store.engine()
    const get = priceIn(engine)
    await engine.withTask("k", () => get(), { mode: "refresh" })
    slow.resume()
    expect([await earlier, await get()]).toEqual(["old", "new"])
  })

  test("stay when an import brings other results for their calls", async () => {
    const engine = sharing()
    const { get, data, ran } = world(engine, { a: "theirs", b: "theirs" })
    await engine.withTask("k", () => Promise.all([get("a"), get("b")]))
    const lines = []
    const write = (text) => Effect.sync(() => lines.push(Buffer.from(text)))
    await Effect.runPromise(exportStore(coreOf(engine), write, { namespace: store.namespace }))
    await engine.forget("k")
    data.a = "ours"
    await get("a")
    await Effect.runPromise(importStore(coreOf(engine), Readable.from(lines)))
    ran.length = 0
    expect([await get("a"), await get("b"), ran]).toEqual(["ours", "theirs", []])
  })

  test.each([
    ["value", `'"other"'`],
    ["meta", "'{'"],
    ["meta", `jsonb_set(meta::jsonb, '{reads}', '[1]')::text`],
  ])("are a miss if their %s has become %s", async (column, damage) => {
    const { get, ran } = world(sharing(), { a: "whole" })
    await get("a")
    await store.sql(`update reprise._entries set ${column} = ${damage} where namespace = $1`, [store.namespace])
    expect([await get("a"), await get("a"), ran]).toEqual(["whole", "whole", ["get a", "get a"]])
  })
})
