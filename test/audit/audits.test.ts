// Mode "audit", sampled checks and refreshes: what they report, what they outdate, and what they never run.
import { AsyncLocalStorage } from "node:async_hooks"
import { Context, Effect } from "effect"
import { expect, test, vi } from "vitest"
import { createClient } from "../../src/client/index.ts"
import * as Reprise from "../../src/effect/index.ts"
import { currentStep, withTransaction } from "../../src/index.ts"
import { semantic } from "../../src/semantic/index.ts"
import { describeStores } from "../support/stores.ts"
import { latch, pause, runScript, slow, world } from "../support/tools.ts"

const AUDIT = { mode: "audit" }

describeStores("audits", (store) => {
  const found = () =>
    store.sql(
      "select tool, args, task_key, differences, found_by from reprise.mismatches where namespace = $1 order by tool",
      [store.namespace],
    )
  const tools = async () => (await found()).map(({ tool }) => tool)

  test("an audit reports and outdates a wrong result, and runs no write and no step", async () => {
    const engine = store.engine()
    const { data, ran, get } = world(engine, { a: { total: 1, password: "old" }, b: 2 })
    const write = (name, once) =>
      engine.tool({ name, kind: "write", once, writes: [] }, () => (ran.push(name), `${name} done`))
    const [email, log] = [write("email", "task"), write("log", false)]
    const body = async (task) => [
      (await get("a")).total,
      await get("b"),
      await task.step("sum", () => (ran.push("sum"), "summed"), { inputs: 1, ttl: 0 }),
      await email(),
      await log(),
    ]
    const recorded = await engine.withTask("k", body)
    const before = await engine.lookup("k")
    data.a = { total: 9, password: "new" }
    ran.length = 0

    expect(await engine.withTask("k", body, AUDIT)).toEqual(recorded)
    expect(ran).toEqual(["get a", "get b"])
    expect(await found()).toEqual([
      {
        tool: "get",
        args: ["a"],
        task_key: "k",
        found_by: "audit",
        differences: [
          { path: "result.total", before: 1, after: 9 },
          { path: "result.password", before: "[redacted]", after: "[redacted]", note: "a secret changed" },
        ],
      },
    ])
    expect(store.warnings).toEqual([expect.stringMatching(/^Mismatch: "get"/)])
    expect(await engine.lookup("k")).toMatchObject({ status: "stale", recordedAt: before.recordedAt })
    expect((await engine.stats()).tools.find(({ tool }) => tool === "get")).toMatchObject({ checked: 2, wrong: 1 })
    expect(await engine.metrics()).toMatch(/reprise_mismatches_total\{.*tool="get"\} 1\n/)

    ran.length = 0
    expect((await store.engine().withTask("k", body))[0]).toBe(9)
    expect(ran).toEqual(["get a", "sum", "log"])
  })

  test("nothing inside an audit can ask for a write, and an unrecorded step is refused", async () => {
    const engine = store.engine()
    const { ran, set } = world(engine)
    const sneaky = engine.tool({ name: "sneaky", kind: "read" }, () => currentStep().writes("a"))
    const body = async (task) => {
      expect(await set("a", 1)).toBeUndefined()
      await engine.withTask("inner", () => set("a", 1), { mode: "refresh", namespace: "other" })
      await engine.withSession(() => set("a", 1), { mode: "off" })
      await expect(sneaky()).rejects.toThrow("in an audit")
      await task.step("new", () => ran.push("new"))
    }
    await expect(engine.withTask("k", body, AUDIT)).rejects.toMatchObject({ _tag: "NotRecorded" })
    expect(ran).toEqual([])
    expect(await engine.lookup("k")).toBeUndefined()
  })

  test("a callback that outlives an audit cannot write in a task of its own", async () => {
    const engine = store.engine()
    const { ran, set } = world(engine)
    const gate = latch()
    const later = () => engine.withTask("late", () => set("a", 1), { namespace: store.namespace })
    const { late } = await engine.withTask("k", () => ({ late: gate.opened.then(later) }), AUDIT)
    gate.open()
    await late
    expect(ran).toEqual([])
  })

  test("a write or a step inside a checked read is refused, and the read is not reported", async () => {
    const engine = store.engine()
    const { ran, set } = world(engine)
    let inside = async () => "plain"
    const read = engine.tool({ name: "read", kind: "read", reads: [] }, () => inside().catch(() => "refused"))
    await engine.withTask("k", () => read())
    for (const act of [() => set("a", 1), (task) => task.step("s", () => ran.push("s"))])
      await engine.withTask("k", (task) => ((inside = () => act(task)), read()), AUDIT)
    expect([ran, await found()]).toEqual([[], []])
  })

  test("a body that replays a cached task whole makes its calls in an audit", async () => {
    const engine = store.engine()
    const { data, get } = world(engine, { a: 1 })
    const body = (task) => (task.cached ? task.replay()[0] : get("a"))
    await engine.withTask("k", body)
    data.a = 2
    expect(await engine.withTask("k", body, AUDIT)).toBe(1)
    expect(await engine.withTask("k", body)).toBe(2)
  })

  test("a result from before its task's own write, or from a failed attempt, is not reported", async () => {
    const engine = store.engine({ audit: 1 })
    const { data, ran, get } = world(engine, { a: 1 })
    const add = engine.tool({ name: "add", kind: "write", once: "task", writes: ["a"] }, () => ++data.a)
    const body = async () => [await get("a"), await add()]
    await expect(engine.withTask("k", () => body().then(() => Promise.reject(new Error("late"))))).rejects.toThrow()
    for (const mode of ["auto", "auto", "audit"]) expect(await engine.withTask("k", body, { mode })).toEqual([1, 2])
    await engine.flush()
    expect([ran, await found()]).toEqual([["get a"], []])
  })

  test.each(["auto", "audit", "refresh"])("a write that races a check in mode %s is not reported", async (mode) => {
    const engine = store.engine()
    const { data, set } = world(store.engine(), { a: 1 })
    let gate
    const read = engine.tool({ name: "read", kind: "read", reads: ["a"], audit: 1 }, async () => {
      await gate?.wait()
      return data.a
    })
    await engine.withTask("k", () => read())
    gate = pause()
    const run = engine.withTask("k", () => read(), { mode })
    await gate.reached
    await set("a", 2)
    gate.resume()
    await run
    await engine.flush()
    expect([store.warnings, await found()]).toEqual([[], []])
  })

  test.each([[["a"]], [[]]])(
    "a mismatch of a read of %j outdates each copy and what was made from it",
    async (reads) => {
      const engine = store.engine()
      const data = { a: 1, b: 1 }
      const ran = []
      const shared = { kind: "read", partition: "shared" }
      const inner = engine.tool({ name: "inner", ...shared, reads }, () => data.a)
      const outer = engine.tool({ name: "outer", ...shared, reads: [] }, async () => (await inner()) * 10)
      const other = engine.tool({ name: "other", ...shared, reads }, () => (ran.push("other"), data.b))
      const everywhere = async () => [
        await engine.withTask("one", () => inner()),
        await engine.withTask("two", async () => (await inner()) + (await other())),
        await engine.withTask("three", () => outer()),
        await engine.withSession(() => inner(), { id: "named" }),
        await outer(),
      ]
      await everywhere()
      await engine.withSession(async () => {
        await inner()
        data.a = 2
        await engine.withTask("one", () => inner(), AUDIT)
        expect(await inner()).toBe(2)
      })
      expect(await everywhere()).toEqual([2, 3, 20, 2, 20])
      expect(ran).toEqual(["other"])
    },
  )

  test.each([
    [["a"], undefined],
    [[], undefined],
    [["a"], "named"],
    [[], "named"],
  ])("a session in another engine lets go of a wrong read of %j, and keeps the others (id: %s)", async (reads, id) => {
    const [here, there] = [store.engine(), store.engine()]
    let [value, runs] = [1, 0]
    const [audited, get] = [here, there].map((engine) =>
      engine.tool({ name: "get", kind: "read", reads, version: 1 }, () => (runs++, value)),
    )
    const everything = there.tool({ name: "everything", kind: "read" }, () => ++runs)
    await here.withTask("k", () => audited())
    const body = async () => {
      await Promise.all([get(), everything()])
      value = 2
      await here.withTask("k", () => audited(), AUDIT)
      runs = 0
      expect([await get(), await get()]).toEqual([2, 2])
      await everything()
      expect(runs).toBe(1)
    }
    await there.withSession(body, { id })
  })

  test("a mismatch that the store did not take is sent again", async () => {
    const engine = store.engine()
    const { data, get } = world(engine, { a: 1 })
    await engine.withTask("k", () => get("a"))
    data.a = 2
    await store.sql("alter table reprise._mismatches add constraint refusing check (false) not valid")
    await engine.withTask("k", () => get("a"), AUDIT)
    await store.sql("alter table reprise._mismatches drop constraint refusing")
    expect(await tools()).toEqual([])
    await vi.waitUntil(async () => (await engine.withTask("k", () => get("a"))) === 2, 10_000)
    expect(await tools()).toEqual(["get"])
  })

  test.each(["task", "none"])("a wrong read inside a checked one is cured too, in scope: %s", async (scope) => {
    const engine = store.engine()
    const { data, get } = world(engine, { a: 1 })
    const outer = engine.tool({ name: "outer", kind: "read", reads: [], audit: 1 }, () => get("a"))
    const run = () => (scope === "task" ? engine.withTask("k", () => outer()) : outer())
    await run()
    data.a = 2
    expect(await run()).toBe(1)
    await vi.waitUntil(async () => (await tools()).includes("outer"), 10_000)
    expect(await run()).toBe(2)
  })

  test("a refresh reports for nothing, and its own result stands", async () => {
    const engine = store.engine()
    const { data, ran, get, set } = world(engine, { a: 1, b: 1, c: { x: 1, y: 2 } })
    const body = async () => [await get("a"), await get("b"), await get("c")]
    await engine.withTask("k", body)
    Object.assign(data, { a: 2, c: { y: 2, x: 1 } })
    await set("b", 2)
    ran.length = 0
    const refreshed = await engine.withTask("k", body, { mode: "refresh" })
    expect(await engine.withTask("k", body)).toEqual(refreshed)
    expect(ran).toEqual(["get a", "get b", "get c"])
    expect(await found()).toMatchObject([{ args: ["a"], found_by: "refresh" }])
  })

  test("what differed is masked by the tool's `redact`, and left out for `store: false`", async () => {
    const engine = store.engine({ audit: 1 })
    let iban = "DE-old"
    const redacted = engine.tool({ name: "redacted", kind: "read", redact: ["iban"] }, () => ({ iban }))
    const unstored = engine.tool({ name: "unstored", kind: "read", store: false }, () => iban)
    await engine.withSession(async () => {
      for (iban of ["DE-old", "DE-new"]) await Promise.all([redacted({ iban: "DE-given" }), unstored()])
      await vi.waitUntil(async () => (await found()).length === 2, 10_000)
    })
    expect(JSON.stringify(await found())).not.toContain("DE-")
  })

  test("a background check runs as its caller, holds up no hit, and is no step", async () => {
    const engine = store.engine({ audit: 1 })
    const user = new AsyncLocalStorage()
    const ran = []
    let gate
    const me = engine.tool({ name: "me", kind: "read", partition: () => user.getStore() }, async () => {
      await gate?.opened
      ran.push(user.getStore())
      return user.getStore()
    })
    const as = (name) => user.run(name, () => engine.withTask(name, async (task) => [await me(), task.steps.length]))
    await Promise.all(["ann", "bob"].map(as))
    gate = latch()
    expect(await Promise.all(["ann", "bob"].map(as))).toEqual([
      ["ann", 1],
      ["bob", 1],
    ])
    await Promise.all(["ann", "bob"].map((name) => user.run(name, me)))
    gate.open()
    await engine.flush()
    expect(ran.toSorted((a, b) => a.localeCompare(b))).toEqual(["ann", "ann", "ann", "bob", "bob", "bob"])
    expect((await engine.stats()).total).toMatchObject({ checked: 4, wrong: 0, misses: 2 })
  })

  test("a change whose invalidation comes just after the check's read is not reported", async () => {
    const engine = store.engine()
    let [value, invalidated] = [1, undefined]
    const read = engine.tool({ name: "read", kind: "read", reads: ["a"] }, () => value)
    await engine.withTask("k", () => read())
    value = 2
    await engine.withTask("k", () => read().then(() => void (invalidated = engine.invalidate("a"))), AUDIT)
    await invalidated
    expect(await found()).toEqual([])
  })

  // The embedded store always has pgvector.
  test.runIf(store.kind === "embedded")("a result that was matched by meaning is not reported", async () => {
    const engine = store.engine({ audit: 1 })
    const matcher = semantic({ embedder: { id: "same", embed: async (texts) => texts.map(() => [1, 0]) } })
    const ask = engine.tool({ name: "ask", kind: "read", partition: "shared", semantic: matcher }, (text) => text)
    await ask("where is my card")
    const run = (mode) => engine.withTask("k", () => ask("where is my card?"), { mode })
    for (const mode of ["auto", "auto", "audit"]) expect(await run(mode)).toBe("where is my card")
    await engine.flush()
    expect(await found()).toEqual([])
  })

  test("a hit inside a transaction is not checked", async () => {
    const engine = store.engine({ audit: 1 })
    let runs = 0
    const pure = engine.tool({ name: "pure", kind: "pure" }, () => ++runs)
    await pure()
    expect(await withTransaction(() => pure())).toBe(1)
    await engine.flush()
    expect(runs).toBe(1)
  })

  test("in Effect, a check has its caller's services", async () => {
    class Shop extends Context.Service()("Shop") {}
    const engine = store.engine()
    const totals = { acme: 1, globex: 5 }
    const total = Reprise.tool({ name: "total", kind: "read", partition: Shop, audit: 1 }, () =>
      Shop.use((shop) => Effect.succeed(totals[shop])),
    )
    const run = (shop, options) =>
      Reprise.withTask(total(), shop, options).pipe(
        Effect.provideService(Shop, shop),
        Effect.provide(Reprise.Reprise.layerFrom(engine)),
        Effect.runPromise,
      )
    await Promise.all([run("acme"), run("globex")])
    totals.acme = 2
    expect([await run("acme", AUDIT), await run("globex", AUDIT)]).toEqual([1, 5])
    totals.globex = 6
    expect([await run("acme"), await run("globex")]).toEqual([2, 5])
    await vi.waitUntil(async () => (await found()).length === 2, 10_000)
    expect((await found()).map(({ task_key, found_by }) => `${task_key} ${found_by}`).toSorted()).toEqual([
      "acme audit",
      "globex sample",
    ])
  })

  test(
    "`audit: 0.05` finds a planted fault within 100 hits in 95% of seeded trials",
    slow,
    async () => {
      const TRIALS = Number(process.env.AUDIT_TRIALS ?? 40)
      const engine = store.engine({ audit: 0.05 })
      let seed = 14
      const random = vi
        .spyOn(Math, "random")
        .mockImplementation(() => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647)
      const data = {}
      const read = engine.tool({ name: "read", kind: "read", reads: ["misspelt"] }, (trial) => data[trial] ?? 100)
      for (let trial = 0; trial < TRIALS; trial += 2) {
        const pair = [trial, trial + 1].map(async (each) => {
          await read(each)
          data[each] = 999
        })
        await Promise.all(pair)
        await Promise.all(Array.from({ length: 200 }, (_, hit) => read(trial + (hit % 2))))
        await engine.flush()
      }
      random.mockRestore()
      const { length } = await found()
      if (process.env.AUDIT_TRIALS) console.log(`found in ${length} of ${TRIALS} trials`)
      expect(length / TRIALS).toBeGreaterThanOrEqual(0.95)
    },
    120_000,
  )

  test("a check that never ends does not keep its process alive", async () => {
    const script = `import { tool } from "reprise"
      let runs = 0
      const read = tool({ name: "hangs", kind: "read", audit: 1, version: 1 }, () => (runs++ ? new Promise(() => {}) : "hit"))
      await read()
      console.log(await read())
      process.on("exit", () => console.log(runs))`
    expect(await runScript(script, store.env)).toBe("hit\n2")
  })

  test("a bad share, and an audit over HTTP, are refused", async () => {
    for (const audit of [-1, 5, "0.1", true, Number.NaN]) expect(() => store.engine({ audit })).toThrow("from 0 to 1")
    const write = { name: "w", kind: "write", once: false }
    expect(() => store.engine().tool({ ...write, audit: 1 }, () => {})).toThrow("not an option")
    const client = createClient({ url: "http://127.0.0.1", token: "unused", fetch: () => expect.unreachable() })
    await expect(client.withTask("k", () => {}, AUDIT)).rejects.toThrow("not available over HTTP")
    expect(() => client.tool({ name: "r", kind: "read", audit: 1 }, () => {})).toThrow("not available over HTTP")
    const remote = client.tool(write, () => expect.unreachable())
    await expect(store.engine().withTask("k", () => remote(), AUDIT)).rejects.toThrow("an audit cannot leave it out")
  })
})
