import { EventEmitter } from "node:events"
import { cpSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { transformSync } from "esbuild"
import { createEngine } from "reprise"
import { expect, test } from "vitest"
import { movableClock } from "../support/clock.ts"
import { describeStores, tempFolder } from "../support/stores.ts"
import { latch, pause, root, runScript, sources, world } from "../support/tools.ts"

test.each([
  [{ name: "t" }, /kind of "t" must be one of/],
  [{ kind: "read" }, /name must be a string/],
  [{ name: "t", kind: "write" }, /once of "t" is required/],
  [{ name: "t", kind: "read", ttl: 300 }, /ttl of "t" is 300/],
  [{ name: "t", kind: "read", version: Number.NaN }, /version of "t" must be a string or a number/],
  [{ name: "t", kind: "read", tll: "1h" }, /tll is not an option/],
  [{ name: "t", kind: "read", reads: [1] }, /reads of "t" must be an array of key spaces/],
  [{ name: "t", kind: "read", writes: ["a"] }, /needs kind: "write"/],
  [{ name: "t", kind: "read", cacheIf: async () => false }, /cacheIf of "t" must be a function, and not an async one/],
  [{ name: "t", kind: "read", output: { parse: String } }, /output of "t" must be a schema/],
])("%j is refused when the tool is defined", (options, message) => {
  expect(() => createEngine().tool(options, () => 1)).toThrow(message)
})

describeStores("tools", (store) => {
  test("the per-call cache obeys each ttl, in and outside tasks", async () => {
    const engine = store.engine()
    const counter = (name, ttl) => {
      let calls = 0
      return engine.tool({ name, kind: "read", partition: "shared", ttl }, () => ++calls)
    }
    const all = [counter("live", 0), counter("short", "100ms"), counter("long", "1 hour")]
    const round = () => Promise.all(all.map((tool) => tool()))
    const advance = movableClock(store)
    await round()
    await advance(120)
    expect(await round()).toEqual([2, 2, 1])
    const inTask = await engine.withTask("k", async (task) => [await all[0](), await all[2](), ...sources(task)])
    expect(inTask).toEqual([3, 1, "live", "cache"])
  })

  test("`key` leaves a framework's call id and signal out", async () => {
    const engine = store.engine()
    let calls = 0
    const search = engine.tool(
      { name: "search", kind: "read", partition: "shared", key: (input) => input },
      () => ++calls,
    )
    for (const id of [1, 2])
      await engine.withTask(`k${id}`, () => search({ q: "x" }, { id, signal: new AbortController().signal }))
    expect(calls).toBe(1)
  })

  test("equal concurrent calls share one run, and each gets a copy", async () => {
    const engine = store.engine()
    let calls = 0
    const first = pause()
    const slow = engine.tool({ name: "slow", kind: "read" }, async () => (await first.wait(), { n: ++calls }))
    const calling = Promise.all(Array.from({ length: 40 }, () => slow()))
    await first.reached
    // A round trip, in which a caller that had not joined would start a run of its own.
    await engine.lookup("none")
    first.resume()
    const results = await calling
    expect([calls, new Set(results).size]).toEqual([1, 40])
  })

  test("the second of two merged callers gets its result when the first aborts", async () => {
    const engine = store.engine()
    const first = pause()
    const fetch = engine.tool({ name: "fetch", kind: "read", key: () => 1 }, async (signal) => {
      await first.wait()
      signal?.throwIfAborted()
      return "result"
    })
    const controller = new AbortController()
    const aborted = fetch(controller.signal)
    await first.reached
    const second = fetch()
    controller.abort(new Error("gone"))
    first.resume()
    await expect(aborted).rejects.toThrow("gone")
    expect(await second).toBe("result")
  })

  test("a closure needs a partition: a second definition, and one inside a scope", async () => {
    const engine = store.engine()
    const make = (user, partition) => engine.tool({ name: "me", kind: "read", partition }, () => user)
    const alice = make("alice")
    expect(() => make("bob")).toThrow(/defined a second time/)
    expect([await alice(), await make("bob", "bob")(), await make("eve", { id: 3 })()]).toEqual(["alice", "bob", "eve"])
    const inner = () => engine.tool({ name: "inner", kind: "pure" }, () => 1)
    await expect(engine.withSession(inner)).rejects.toMatchObject({ _tag: "PartitionRequired" })
  })

  test.each([false, true])("a method is a tool (experimentalDecorators: %s)", async (experimentalDecorators) => {
    const source = `
      import { createEngine } from "reprise"
      const { tool } = createEngine({ namespace: "${store.namespace}" })
      let calls = 0
      class Api {
        constructor(public base: string) {}
        @tool({ name: "split", kind: "read", partition: (api: Api) => api.base })
        async split(path: string) { calls++; return this.base + path }
        @tool({ name: "shared", kind: "read" })
        async unsplit() { return this.base }
      }
      const [a, b] = [new Api("a"), new Api("b")]
      const results = [await a.split("/"), await b.split("/"), await new Api("a").split("/"), await a.unsplit()]
      console.log(results.join(), calls, await b.unsplit().catch((error) => error._tag))`
    const { code } = transformSync(source, {
      loader: "ts",
      target: "es2022",
      tsconfigRaw: { compilerOptions: { experimentalDecorators } },
    })
    expect(await runScript(code, store.env)).toBe("a/,b/,a/,a 2 PartitionRequired")
  })

  function nested(version) {
    const engine = store.engine({ partition: "shared" })
    const w = world(engine, { a: 1, b: 2 })
    const rate = engine.tool({ name: "rate", kind: "pure", version }, () => version)
    const total = engine.tool({ name: "total", kind: "read", reads: [] }, async () => {
      w.ran.push("total")
      return ((await w.get("a")) + (await w.get("b"))) * (await rate())
    })
    const run = () =>
      engine.withTask("k", async (task) => ({ cached: task.cached, total: await total(), steps: task.steps }))
    return { ...w, total, run }
  }

  test("an outer tool inherits key spaces, also from hits", async () => {
    const { get, set, total, run, ran } = nested(1)
    await get("a")
    await run()
    await set("a", 5)
    ran.length = 0
    expect((await run()).steps.map((step) => step.source)).toEqual(["live", "live", "replay", "replay"])
    expect([await total(), ran]).toEqual([7, ["total", "get a"]])
  })

  test("raising a nested tool's version is a miss that names it", async () => {
    await nested(1).run()
    const { cached, total, steps } = await nested(2).run()
    expect([cached, total, steps[0].reason]).toEqual([false, 6, "new version of rate"])
  })

  test("a tool that holds a write, an always-live read or a caught failure runs again", async () => {
    const engine = store.engine()
    const { set } = world(engine)
    const balance = engine.tool({ name: "balance", kind: "read", ttl: 0 }, () => 1)
    const broken = engine.tool({ name: "broken", kind: "pure" }, () => Promise.reject(new Error("x")))
    const inner = [() => set("a", 1), balance, () => broken().catch(() => {})]
    let calls = 0
    const outer = engine.tool({ name: "outer", kind: "read", reads: [] }, async (i) => (await inner[i](), ++calls))
    for (const i of [0, 0, 1, 1, 2, 2]) await outer(i)
    expect(calls).toBe(6)
  })

  test("an outer task is cached only while the task inside it is", async () => {
    const engine = store.engine()
    const { get, set } = world(engine, { a: 1 })
    const run = () =>
      engine.withTask("outer", async (task) => {
        const { cached } = task
        const value = await engine.withTask("inner", () => get("a"))
        return [cached, await task.step("double", () => value * 2)]
      })
    expect([await run(), await run()]).toEqual([
      [false, 2],
      [true, 2],
    ])
    await set("a", 2)
    expect([await run(), await run()]).toEqual([
      [false, 4],
      [true, 4],
    ])
  })

  test("nothing crosses a namespace", async () => {
    const engine = store.engine()
    const { get, ran } = world(engine)
    const run = (tenant) => engine.withTask("k", () => get("a"), { namespace: `${store.namespace}-${tenant}` })
    await run("x")
    await run("y")
    await engine.withSession(() => engine.invalidate("*"), { namespace: `${store.namespace}-x` })
    await run("y")
    expect(ran).toHaveLength(2)
    await run("x")
    expect(ran).toHaveLength(3)
  })

  test("a callback from an ended task joins nothing, and bind attaches one by hand", async () => {
    const engine = store.engine()
    const { get } = world(engine, { a: 1 })
    const later = latch()
    const { pooled } = await engine.withTask("dead", () => ({ pooled: later.opened.then(() => get("a")) }))
    later.open()
    await expect(pooled).rejects.toMatchObject({ _tag: "ScopeClosed" })

    const pool = new EventEmitter()
    const timer = setInterval(() => pool.emit("free"), 1)
    await engine.withTask(
      "live",
      (task) =>
        new Promise((resolve) =>
          pool.once(
            "free",
            task.bind(() => resolve(get("a"))),
          ),
        ),
    )
    clearInterval(timer)
    expect((await engine.lookup("live")).steps).toHaveLength(1)
  })

  test("a tool of a second copy of the package joins the first one's task", async () => {
    const copy = tempFolder()
    for (const part of ["dist", "package.json"]) cpSync(join(root, part), join(copy, part), { recursive: true })
    symlinkSync(join(root, "node_modules"), join(copy, "node_modules"))
    const script = `
      import { withTask } from "reprise"
      import { tool } from ${JSON.stringify(join(copy, "dist/index.js"))}
      const now = tool({ name: "now", kind: "read" }, () => Math.random())
      const run = () => withTask("k", async (task) => (await now(), task.steps[0].source), { namespace: "${store.namespace}" })
      console.log(await run(), await run())`
    expect(await runScript(script, store.env)).toBe("live replay")
  })
})
