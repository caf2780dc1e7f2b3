// A task of quick steps skips the look-ups that would miss, and no others.

import { performance } from "node:perf_hooks"
import { Readable } from "node:stream"
import * as Effect from "effect/Effect"
import postgres from "postgres"
import { expect, onTestFinished, test, vi } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { KeyFilter } from "../../src/store/key-filter.ts"
import { exportStore } from "../../src/transfer/export.ts"
import { importStore } from "../../src/transfer/import.ts"
import { describeStores } from "../support/stores.ts"
import { latch, sources, world } from "../support/tools.ts"

describeStores("the key filter", (store) => {
  /** An engine that has built its filter. Time all but stands still, so every step is quick on any machine. */
  async function quick() {
    let now = performance.now()
    const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 0.0001))
    onTestFinished(() => clock.mockRestore())
    const engine = store.engine({ lease: "1 hour" })
    const { get } = world(engine)
    const call = vi.spyOn(coreOf(engine).store.database, "call")
    let runs = 0
    const run = (body) => engine.withTask(`run ${runs++}`, async (task) => (await body(), sources(task)))
    const readMany = (count) =>
      run(async () => {
        for (let i = 0; i < count; i++) await get(`run/${runs}/${i}`)
      })
    await readMany(150)
    const statementsOf = async (work) => {
      call.mockClear()
      await work()
      return call.mock.calls.map(([sql]) => /reprise\.(\w+)/.exec(sql)[1]).filter((name) => !/count|log/.test(name))
    }
    return { engine, get, run, readMany, statementsOf, pass: (ms) => (now += ms) }
  }

  test("lets a task record with two statements", async () => {
    const { readMany, statementsOf } = await quick()
    expect(await statementsOf(() => readMany(10))).toEqual(["_open", "_commit"])
  })

  test("knows the entries from before it was built, over several pages", async () => {
    const old = store.engine()
    const earlier = world(old)
    const paths = Array.from({ length: 9000 }, (_, i) => `old/${i}`)
    await old.withTask("old", () => Promise.all(paths.map((path) => earlier.get(path))))
    const { get, run, readMany, statementsOf } = await quick()
    expect(await statementsOf(() => readMany(1))).toEqual(["_open", "_commit"])
    expect(new Set(await run(() => Promise.all(paths.map((path) => get(path)))))).toEqual(new Set(["cache"]))
  })

  test("knows what any engine published before the task opened, and its own engine's at once", async () => {
    const { get, run } = await quick()
    const other = store.engine()
    const theirs = world(other)
    await theirs.get("alone")
    await other.withTask("theirs", () => theirs.get("in a task"))
    const begun = latch()
    const ours = begun.opened.then(() => get("ours"))
    const found = await run(async () => {
      begun.open()
      await ours
      for (const path of ["alone", "in a task", "ours", "new"]) await get(path)
    })
    expect(found).toEqual(["cache", "cache", "cache", "live"])
  })

  test("is not trusted after a slow step, and is again once it has caught up", async () => {
    const { get, run, pass, statementsOf } = await quick()
    const theirs = world(store.engine())
    let statements
    const begun = latch()
    const published = begun.opened.then(() => Promise.all([theirs.get("a"), theirs.get("b")]))
    const found = await run(async () => {
      begun.open()
      await published
      pass(25)
      statements = await statementsOf(async () => {
        for (const path of ["a", "new/1", "new/2", "new/3", "new/4", "b"]) await get(path)
      })
    })
    expect(found).toEqual(["cache", "live", "live", "live", "live", "cache"])
    expect(statements).toEqual(["_lookup_one", "_lookup_one", "_lookup_one", "_keys", "_lookup_one"])
  })

  test("knows what an import has brought", async () => {
    const source = store.engine()
    await world(source).get("imported")
    const lines = []
    const write = (text) => Effect.sync(() => lines.push(Buffer.from(text)))
    await Effect.runPromise(exportStore(coreOf(source), write, { namespace: store.namespace }))
    await store.sql("delete from reprise._entries where namespace = $1", [store.namespace])
    const { engine, get, run } = await quick()
    await Effect.runPromise(importStore(coreOf(engine), Readable.from(lines)))
    expect(await run(() => get("imported"))).toEqual(["cache"])
  })

  test.runIf(store.kind === "postgres")("hears of a commit that was under way at its last news", async () => {
    const { get, run, readMany } = await quick()
    const sql = postgres(store.options.databaseUrl, { max: 1 })
    onTestFinished(() => sql.end())
    // This engine's statements stay in one open transaction, which later ones overtake.
    const slow = store.engine()
    const { database } = coreOf(slow).store
    const call = vi.spyOn(database, "call")
    call.mockImplementation(async (text, params) => (await sql.unsafe(text, params).values()).map(([cell]) => cell))
    await sql`begin`
    await world(slow).get("late")
    await readMany(1)
    await readMany(1)
    await sql`commit`
    call.mockRestore()
    expect(await run(() => get("late"))).toEqual(["cache"])
  })
})

test("a store with too many keys for a filter is not read again and again", async () => {
  let next = 0
  let starts = 0
  const filter = new KeyFilter(async (_seen, after, size) => {
    if (after === "") starts++
    let prints = ""
    for (let i = 0; i < size; i++) prints += (0x1000000 + next++).toString(16)
    return ["1:1:\x1f", `${prints}\x1fmore`]
  })
  for (let i = 0; i < 20_000; i++) await filter.missed(0)
  expect(starts).toBe(1)
})
