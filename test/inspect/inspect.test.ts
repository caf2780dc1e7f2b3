import * as Effect from "effect/Effect"
import { expect, test, vi } from "vitest"
import * as inspect from "../../src/inspect/index.ts"
import { coreOf } from "../../src/promise/engine.ts"
import { movableClock } from "../support/clock.ts"
import { describeStores } from "../support/stores.ts"
import { sources, world } from "../support/tools.ts"

/** The inspections as promises. Each answer must survive JSON unchanged. */
const looking = (engine) =>
  Object.fromEntries(
    Object.entries(inspect).map(([name, look]) => [
      name,
      async (...args) => {
        await engine.flush()
        const answer = await Effect.runPromise(look(coreOf(engine), ...args))
        if (answer) expect(JSON.parse(JSON.stringify(answer))).toStrictEqual(answer)
        return answer
      },
    ]),
  )

describeStores("inspection", (store) => {
  const setUp = (data, options) => {
    const engine = store.engine(options)
    return { engine, look: looking(engine), ...world(engine, data) }
  }

  test("list pages, searches and filters within its namespace", async () => {
    const { engine, look, get, set } = setUp()
    for (const key of ["Daily_1", "daily%2", "it's"]) await engine.withTask(key, () => get(key))
    await engine.withTask("old", () => 1, { ttl: 0 })
    await engine.withTask("daily_elsewhere", () => 1, { namespace: `${store.namespace}-other` })
    await set("it's", 1)
    const keys = async (options) => (await look.list(options)).items.map(({ key }) => key).sort()
    expect(await keys({ search: "daily_" })).toEqual(["Daily_1"])
    expect(await keys({ search: "%" })).toEqual(["daily%2"])
    expect(await keys({ search: "daily_", allNamespaces: true })).toEqual(["Daily_1", "daily_elsewhere"])
    expect(await Promise.all(["fresh", "stale", "expired"].map((status) => keys({ status })))).toEqual([
      ["Daily_1", "daily%2"],
      ["it's"],
      ["old"],
    ])

    await store.sql("update reprise._trajectories set recorded_at = now() where namespace = $1", [store.namespace])
    const first = await look.list({ limit: 3 })
    const second = await look.list({ limit: 3, cursor: first.next })
    expect([new Set([...first.items, ...second.items].map(({ key }) => key)).size, second.next]).toEqual([4, null])
    for (const options of [{ limit: 0 }, { cursor: "x" }, { status: "old" }, { namespace: "" }])
      await expect(look.list(options)).rejects.toMatchObject({ _tag: "InvalidInput", field: Object.keys(options)[0] })
  })

  test("show gives each step's place, times and readable result", async () => {
    const { engine, look, get } = setUp({ big: "x".repeat(9000), rich: { n: 1n, at: new Date(0), apiKey: "k" } })
    const both = engine.tool({ name: "both", kind: "read", reads: [] }, async () => [await get("rich")])
    await engine.withTask("k", async (task) => {
      await both()
      await get("big")
      await task.step("oops", () => Promise.reject(new Error())).catch(() => {})
    })
    const { steps, ...head } = await look.show("k", { maxBytes: 200 })
    expect(head).toMatchObject({ key: "k", stepCount: 4, replayable: false, hasPrevious: false, damaged: [] })
    expect(steps).toMatchObject([
      { tool: "both", depth: 0, source: "live", reason: "new", status: "fresh", reads: ["rich"] },
      { parent: 0, depth: 1, isCut: false, result: { n: "1", at: "1970-01-01T00:00:00.000Z", apiKey: "[redacted]" } },
      { args: ["big"], isCut: true, resultBytes: 9002, result: expect.stringMatching(/^x{100,200}…$/) },
      { kind: "step", status: "failed", result: null },
    ])
    expect(steps[1].startMs).toBeGreaterThanOrEqual(steps[0].startMs)
    expect(steps[2].startMs).toBeGreaterThan(steps[0].startMs + steps[0].elapsedMs - 0.02)
    expect(steps[0].elapsedMs).toBeGreaterThan(steps[0].durationMs - 0.01)
    expect(await look.show("none")).toBeUndefined()
    expect(await look.show("k", { namespace: "other" })).toBeUndefined()
  })

  test("why gives each watched update its own time, though they are settled together", async () => {
    const { engine, look, get } = setUp()
    await store.sql("create table shops as select unnest('{a,b}'::text[]) as name, 0 as total")
    await store.sql("select reprise.watch('shops', 'shops/{name}', namespace => $1)", [store.namespace])
    await engine.withTask("k", async () => [await get("shops/a"), await get("shops/b")])
    const advance = movableClock(store)
    for (const name of ["a", "b"]) {
      await store.sql("update shops set total = 1 where name = $1", [name])
      await advance(2)
    }
    const [second, first] = (await look.invalidations()).items
    expect(first.at < second.at).toBe(true)
    const causes = [first, second].map(({ spaces, at }) => ({ cause: { spaces, at } }))
    expect((await look.why("k")).steps).toMatchObject(causes)
    await store.sql("select reprise._settle()")
    expect((await look.why("k")).steps).toMatchObject(causes)
    expect((await look.invalidations()).items.slice(0, 2)).toEqual([second, first])
    await store.sql("select reprise.unwatch('shops')")
  })

  test("why names the step and the write, and the next run agrees", async () => {
    const { engine, look, get, set, ran } = setUp()
    const run = () =>
      engine.withTask("k", async (task) => [await get("a"), await get("b"), await task.step("sum", () => 1)])
    expect(await look.why("k")).toMatchObject({ status: "missing", wouldReplay: false, runs: [] })
    await run()
    expect(await look.why("k")).toMatchObject({ status: "fresh", wouldReplay: true, steps: [] })
    await set("b/7", 1)
    const [{ at }] = (await look.invalidations()).items
    expect(await look.why("k")).toMatchObject({
      summary: "Step 1 (get) would not be replayed: outdated by set (b/7). It runs.",
      steps: [
        {
          args: ["b"],
          cause: {
            type: "write",
            source: "set",
            spaces: ["b/7"],
            at: expect.toSatisfy((shown) => Math.abs(Date.parse(shown) - Date.parse(at)) <= 1),
          },
        },
        { tool: "sum", cause: { type: "follows" } },
      ],
    })
    ran.length = 0
    await run()
    expect(ran).toEqual(["get b"])
    expect((await look.why("k")).runs[0]).toMatchObject({ outcome: "partial", why: "get: outdated by set (b/7)" })
    expect((await look.runs({ outcome: "miss" })).items).toMatchObject([{ key: "k", why: "new", liveSteps: 3 }])
  })

  test("why and show say the same of the steps that may use an outdated result", async () => {
    const { engine, look, get, set } = setUp({ a: 1 })
    const clock = engine.tool({ name: "clock", kind: "read", reads: [] }, () => 1)
    const format = engine.tool({ name: "format", kind: "pure" }, (n) => `${n}`)
    const mail = (name, key) => engine.tool({ name, kind: "write", writes: [], once: "task", key }, () => 1)
    const [keyed, unkeyed] = [mail("keyed", (text) => text), mail("unkeyed")]
    await engine.withTask("k", async (task) => {
      const [n] = await Promise.all([get("a"), get("beside")])
      await clock()
      await task.step("sum", () => n)
      for (const send of [format, keyed, unkeyed]) await send(n)
    })
    await set("a", 2)
    const outlooks = (await look.show("k")).steps.map(({ outlook }) => outlook)
    expect(outlooks).toEqual([
      "runs",
      null,
      null,
      "runs if step 0 (get) changes",
      "runs if step 0 (get) changes its arguments",
      "runs if step 0 (get) changes its key",
      expect.stringMatching(/^is refused if step 0 \(get\) changes its arguments/),
    ])
    expect((await look.why("k")).steps.map(({ outlook }) => outlook)).toEqual(outlooks.filter(Boolean))
  })

  test("why names an expiry and a version", async () => {
    const rates = (engine, version) => engine.tool({ name: "rates", kind: "read", ttl: "1 hour", version }, () => 1)
    const { engine, look } = setUp({}, { version: "deploy 1" })
    const first = rates(engine, 1)
    await engine.withTask("k", () => first())
    const now = coreOf(engine).store.now()
    vi.spyOn(coreOf(engine).store, "now").mockReturnValue(now + 7_200_000)
    const [{ cause }] = (await look.why("k")).steps
    expect([cause.type, Math.round((Date.parse(cause.at) - now) / 600_000)]).toEqual(["expiry", 6])

    const newer = setUp()
    rates(newer.engine, 2)
    expect((await newer.look.why("k")).steps).toMatchObject([
      { reason: "new version of rates", cause: { type: "version" } },
    ])
    expect((await setUp({}, { version: "deploy 2" }).look.why("k")).summary).toMatch(/new version of the engine/)
  })

  test("a write in doubt is listed and explained until it is resolved", async () => {
    const { engine, look } = setUp()
    const pay = engine.tool({ name: "pay", kind: "write", once: "task" }, () => Promise.reject(new Error("timeout")))
    await engine.withTask("k", () => pay({ cents: 5, token: "t" })).catch(() => {})
    const [receipt] = (await look.receipts({ state: "doubt" })).items
    expect(receipt).toMatchObject({ tool: "pay", key: "k", args: [{ cents: 5, token: "[redacted]" }], writes: ["*"] })
    expect(await look.why("k")).toMatchObject({ inDoubt: [receipt], runs: [{ outcome: "failed" }] })
    // As a process that died leaves it.
    await store.sql("update reprise._receipts set state = 'running' where id = $1", [receipt.id])
    expect((await look.receipts({ state: "doubt" })).items).toHaveLength(1)
    for (const mistake of [undefined, { outcome: "done", value: "paid" }, { outcome: "done", namespace: "\0" }])
      await expect(engine.resolve(receipt.id, mistake)).rejects.toMatchObject({ _tag: "InvalidInput" })
    await engine.resolve(receipt.id, { outcome: "done", result: "paid" })
    expect((await look.receipts()).items).toMatchObject([{ state: "done", result: "paid" }])
    expect((await look.why("k")).inDoubt).toEqual([])
  })

  test("why says that a failed attempt is resumed", async () => {
    const { engine, look, get } = setUp()
    const mail = engine.tool({ name: "mail", kind: "write", writes: [], once: "task" }, () => "sent")
    await engine.withTask("k", () => get("a"))
    const attempt = () =>
      get("a")
        .then(() => mail())
        .then(() => Promise.reject(new Error("late")))
    await expect(engine.withTask("k", attempt)).rejects.toThrow("late")
    expect(await look.why("k")).toMatchObject({ wouldReplay: false, summary: expect.stringContaining("resumes") })
    expect(await engine.withTask("k", (task) => task.cached)).toBe(false)
    await expect(engine.withTask("first", attempt)).rejects.toThrow("late")
    expect(await look.why("first")).toMatchObject({ status: "missing", summary: expect.stringContaining("resumes") })
  })

  test("why does not call a step resumed that failed in the attempt", async () => {
    const { engine, look } = setUp()
    const busy = engine.tool({ name: "busy", kind: "read", partition: "shared" }, () =>
      Promise.reject(new Error("busy")),
    )
    const mail = engine.tool({ name: "mail", kind: "write", writes: [], once: "task" }, () => "sent")
    const ask = () => busy().catch(() => {})
    await engine.withTask("k", ask)
    const attempt = () =>
      ask()
        .then(() => mail())
        .then(() => Promise.reject(new Error("late")))
    await expect(engine.withTask("k", attempt)).rejects.toThrow("late")
    expect((await look.why("k")).steps).toMatchObject([{ tool: "busy", next: "cache" }])
  })

  test("why tells what answers each step instead, and the next run agrees", async () => {
    const { engine, look, get } = setUp()
    const write = (name, once) => engine.tool({ name, kind: "write", writes: [], once }, () => 1)
    const clock = engine.tool({ name: "clock", kind: "read", ttl: 0 }, () => 1)
    const calls = [
      () => get("a"),
      write("mail", "task"),
      write("charge", () => "order 1"),
      write("log", false),
      write("lapsed", "task"),
      clock,
      () => engine.withTask("inner", () => get("b")),
    ]
    const run = () =>
      engine.withTask(
        "k",
        async (task) => {
          for (const call of calls) await call()
          return sources(task)
        },
        { ttl: 0 },
      )
    await engine.withTask("other", () => calls[2]())
    await run()
    await store.sql("update reprise._receipts set expires_at = claimed_at where namespace = $1 and tool = 'lapsed'", [
      store.namespace,
    ])
    const { steps } = await look.why("k")
    expect(steps.map(({ next }) => next)).toEqual(["run", "receipt", "receipt", "run", "run", "run", "enter"])
    expect(steps[5]).toMatchObject({ reason: "it always runs live", cause: { type: "live" } })
    expect((await run()).slice(1, 6)).toEqual(["receipt", "receipt", "live", "live", "live"])
  })

  test("why follows a caught write from its doubt to its receipt", async () => {
    const { engine, look, get } = setUp()
    const pay = engine.tool({ name: "pay", kind: "write", once: "task" }, () => Promise.reject(new Error("timeout")))
    const run = () => engine.withTask("k", async (task) => (await get("a"), await pay().catch(() => {}), sources(task)))
    const next = async () => (await look.why("k")).steps.map((step) => step.next)
    await run()
    expect(await next()).toEqual(["resume", "doubt"])
    await engine.resolve((await look.why("k")).inDoubt[0].id, { outcome: "done", result: 1 })
    expect(await next()).toEqual(["resume", "receipt"])
    expect(await run()).toEqual(["resumed", "receipt"])
  })

  test("diff says which steps changed, and where", async () => {
    const { engine, look, get, set } = setUp({ a: 1, b: { rows: [1, 2], note: "x", token: 1 }, s: { token: 1 } })
    const run = (paths, last) =>
      engine.withTask("k", async (task) => {
        for (const path of paths) await get(path)
        await task.step(last, () => 1)
      })
    await run(["a", "b", "c", "s"], "old")
    expect(await look.diff("k")).toMatchObject({ hasPrevious: false, steps: [] })
    await set("b", { rows: [1, 3, 4], token: 2 })
    await set("s", { token: 2 })
    await run(["b", "a", "d", "s"], "new")
    const { counts, steps } = await look.diff("k")
    const secret = { before: "[redacted]", after: "[redacted]", note: "a secret changed" }
    expect(counts).toEqual({ same: 1, changed: 3, added: 1, removed: 1 })
    expect(steps.map(({ differences }) => differences)).toEqual([
      [
        { path: "result.rows[1]", before: 2, after: 3 },
        { path: "result.rows[2]", after: 4 },
        { path: "result.note", before: "x" },
        { path: "result.token", ...secret },
      ],
      [],
      [{ path: "args[0]", before: "c", after: "d" }],
      [{ path: "result.token", ...secret }],
      [],
      [],
    ])
  })

  test("diff looks into an inner task, but only as it was in the two runs", async () => {
    const { engine, look, get, set } = setUp({ a: 1, b: 1 })
    const inner = () => engine.withTask("inner", () => get("a").then(() => {}))
    const run = () => engine.withTask("k", () => inner().then(() => get("b")))
    const ofInner = async () => (await look.diff("k")).steps[0].differences
    await run()
    await set("a", 2)
    await run()
    expect(await ofInner()).toEqual([{ path: "step 0 (get) result", before: 1, after: 2 }])
    await set("a", 3)
    await inner()
    expect(await ofInner()).toEqual([{ path: "steps", note: expect.stringContaining("recorded again since") }])
    for (const value of [2, 3]) await set("b", value).then(run)
    expect(await ofInner()).toEqual([])
  })

  test("sql is read-only unless asked, and leaves nothing on the connection", async () => {
    const { engine, look, get, ran } = setUp({}, { connections: 1 })
    expect(
      await look.sql(
        `select 1 a, 9007199254740993 b, 2.50 c, true d, '"1"'::jsonb e, array['x,"y', null, 'NULL'] f, $1::text g;`,
        {
          params: ["';--"],
        },
      ),
    ).toEqual({
      columns: "abcdefg".split(""),
      rows: [[1, "9007199254740993", 2.5, true, "1", ['x,"y', null, "NULL"], "';--"]],
    })
    await get("a")
    const invalidate = `select reprise.invalidate('a', '${store.namespace}')`
    for (const statement of [invalidate, "delete from reprise._entries", `commit; ${invalidate}`, "selct 1", " "])
      await expect(look.sql(statement)).rejects.toMatchObject({ _tag: "InvalidInput" })
    await look.sql("set default_transaction_read_only = on")
    await get("a")
    await engine.invalidate("b")
    await look.sql(invalidate, { write: true })
    await get("a")
    expect(ran).toEqual(["get a", "get a"])
  })
})
