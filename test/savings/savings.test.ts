import { performance } from "node:perf_hooks"
import * as Effect from "effect/Effect"
import fc from "fast-check"
import { createEngine, reportUsage } from "reprise"
import * as Reprise from "reprise/effect"
import { expect, onTestFinished, test, vi } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { record } from "../../src/savings/histogram.ts"
import { describePostgres, describeStores } from "../support/stores.ts"
import { runScript, world } from "../support/tools.ts"

const byTool = async (engine, query) => Object.fromEntries((await engine.stats(query)).tools.map((t) => [t.tool, t]))

/** The process's clock, moved only by `spend`, so that times are exact. */
function stoppedClock() {
  let now = Math.ceil(performance.now())
  const spy = vi.spyOn(performance, "now").mockImplementation(() => now)
  onTestFinished(() => spy.mockRestore())
  return (ms) => void (now += ms)
}

describeStores("savings", (store) => {
  test("every call is a hit, a miss or uncached, and unflushed counts are included", async () => {
    const engine = store.engine()
    const { get, set } = world(engine, { a: "x".repeat(33) })
    const fail = engine.tool({ name: "fail", kind: "read" }, () => Promise.reject(new Error("no")))
    const poll = engine.tool({ name: "poll", kind: "read", ttl: 0 }, () => 1)
    const mail = engine.tool({ name: "mail", kind: "write", writes: [], once: (to) => to, cost: 2 }, () => "sent")
    for (let i = 0; i < 4; i++) await get("a")
    await Promise.allSettled([set("b", 1), fail(), poll()])
    await mail("ann")
    await mail("ann")

    const tools = await byTool(engine)
    expect(tools.get).toMatchObject({ kind: "read", calls: 4, hits: 3, misses: 1, hitRate: 0.75, resultTokens: 30 })
    expect(tools.set).toMatchObject({ uncached: 1, hitRate: null, avoidedShare: 0, p50HitMs: null })
    expect(tools.fail).toMatchObject({ misses: 1, failures: 1, p50MissMs: null })
    expect(tools.poll).toMatchObject({ uncached: 1, misses: 0 })
    expect(tools.mail).toMatchObject({ hits: 1, misses: 1, savedCost: 2 })
    const { total, method, series } = await engine.stats()
    expect(total).toMatchObject({ calls: 9, hits: 4, misses: 3, uncached: 2, hitRate: 4 / 7, avoidedShare: 4 / 9 })
    expect(new Set([...method.measured, ...method.estimated])).toEqual(new Set(Object.keys(total)))
    expect(series.reduce((sum, { hits }) => sum + hits, 0)).toBe(4)
    const [row] = await store.sql("select * from reprise.tool_stats where namespace = $1 and tool = 'get'", [
      store.namespace,
    ])
    expect(row).toMatchObject({ hits: 3, hit_rate: 0.75, saved_ms: tools.get.savedMs, p50_hit_ms: tools.get.p50HitMs })
  })

  test("a median is within 4.5% of the true one", async () => {
    const times = fc.array(fc.double({ min: 0.002, max: 1e6, noNaN: true }), { minLength: 1 })
    const property = fc.asyncProperty(times, times, async (...halves) => {
      const histograms = halves.map((half) => half.reduce((sum, ms) => (record(sum, ms), sum), {}))
      const [{ median }] = await store.sql(
        "select reprise._median(reprise._merged(array(select jsonb_array_elements($1::text::jsonb)))) as median",
        [JSON.stringify(histograms)],
      )
      const all = halves.flat().sort((a, b) => a - b)
      expect(Math.abs(median / all[Math.ceil(all.length / 2) - 1] - 1)).toBeLessThan(0.045)
    })
    await fc.assert(property, { seed: 4, numRuns: 40 })
  })

  test("a window takes whole days and the hours at its ends", async () => {
    const engine = store.engine()
    const { get } = world(engine)
    const clock = vi.spyOn(coreOf(engine).store, "now")
    const times = ["01T22:30", "01T23:30", "02T12:00", "03T00:10", "05T01:10", "05T02:10"]
    for (const [index, time] of times.entries()) {
      clock.mockReturnValue(Date.parse(`2020-03-${time}Z`))
      for (let i = 0; i < 2 ** index; i++) await engine.withSession(() => get("a"), { mode: "off" })
    }
    clock.mockReturnValue(Date.parse("2020-03-05T02:20Z"))
    const calls = async (query) => (await engine.stats(query)).total.calls
    expect(await calls()).toBe(63)
    expect(await calls({ since: "2020-03-01T23:45", until: "2020-03-05 01:20" })).toBe(30)
    expect(await calls({ since: "2020-03-02", until: new Date("2020-03-03") })).toBe(4)
    expect(await calls({ since: "2020-03-02T01:00+02:00" })).toBe(62)
    expect(await calls({ since: "10 minutes" })).toBe(32)
    expect(await calls({ since: "10 minutes ago" })).toBe(32)
    await expect(calls({ since: "yesterday" })).rejects.toThrow(/2027-01-04.*"7 days"/)
    expect(await calls({ until: "2020-03-02" })).toBe(3)
    const daily = await engine.stats({ since: "2020-03-01" })
    expect([daily.interval, daily.series.map(({ at }) => at.slice(8, 10)).join()]).toEqual(["day", "01,02,03,04,05"])
    expect(await engine.stats({ since: "2 hours" })).toMatchObject({ interval: "hour", series: { length: 3 } })
  })
})

describePostgres("savings", (store) => {
  test("nested steps are saved once, in a replay, a per-call hit and task.replay() alike", async () => {
    const spend = stoppedClock()
    const define = (engine) => {
      const model = engine.tool({ name: "model", kind: "pure" }, () => {
        spend(100)
        reportUsage({ inputTokens: 30, outputTokens: 5, cost: 0.25 })
      })
      const agent = engine.tool({ name: "agent", kind: "pure" }, async () => {
        await model(1)
        await model(2)
        spend(50)
      })
      return { engine, agent }
    }
    const first = define(store.engine())
    await first.engine.withTask("k", () => first.agent())
    await first.engine.flush()

    const { engine, agent } = define(store.engine())
    await engine.withTask("k", () => agent())
    await engine.withTask("k", (task) => [task.replay(), task.replay()])
    await agent()
    const saved = { hits: 3, savedMs: 750, savedCost: 1.5, savedInputTokens: 180, savedOutputTokens: 30 }
    expect((await engine.stats()).total).toMatchObject({ ...saved, misses: 3 })
    expect(await byTool(engine)).toMatchObject({ agent: saved, model: { hits: 0, misses: 2 } })
  })

  test("an outer tool's own cost covers the tools inside it, and a nested task is no call", async () => {
    const engine = store.engine()
    const inner = engine.tool({ name: "inner", kind: "pure", cost: 1 }, () => 1)
    const outer = engine.tool({ name: "outer", kind: "pure", cost: 10 }, () => inner())
    const run = () => engine.withTask("a", () => engine.withTask("b", () => outer()))
    await run()
    await run()
    expect((await engine.stats()).total).toMatchObject({ calls: 3, hits: 1, savedCost: 10 })
    await engine.withTask("a", (task) => task.replay())
    expect((await engine.stats()).total).toMatchObject({ hits: 2, savedCost: 20 })
  })

  test("names the reads whose caching costs more than it saves", async () => {
    const spend = stoppedClock()
    const engine = store.engine()
    const { store: core } = coreOf(engine)
    const { lookup } = core
    vi.spyOn(core, "lookup").mockImplementation((key) => (spend(2), lookup(key)))
    const tool = (name, ms, cost) => engine.tool({ name, kind: "pure", cost }, () => spend(ms))
    const [instant, slow, paid, unrepeated, rare] = [
      tool("instant", 0.5),
      tool("slow", 50),
      tool("paid", 0.5, 0.01),
      tool("unrepeated", 50),
      tool("rare", 0.5),
    ]
    await rare()
    for (let i = 0; i < 20; i++) for (const call of [instant, slow, paid, () => unrepeated(i)]) await call()
    const stats = await engine.stats({ top: 1 })
    expect(stats).toMatchObject({ costly: ["unrepeated", "instant"], toolCount: 5, tools: [{ tool: "slow" }] })
    expect(stats.tools[0].savedMs).toBe(950)
    expect(stats.tools[0].p50MissMs / 52).toBeCloseTo(1, 1)
    expect(stats.tools[0].overheadMs / 40).toBeCloseTo(1, 1)
  })

  test("a flush whose answer is lost counts once, and calls made meanwhile are kept", async () => {
    const engine = store.engine()
    const { get } = world(engine)
    await get("a")
    const { database } = coreOf(engine).store
    const send = database.callIfUp.bind(database)
    vi.spyOn(database, "callIfUp").mockImplementationOnce(async (...request) => {
      await send(...request)
      throw new Error("lost")
    })
    await expect(engine.stats()).rejects.toMatchObject({ _tag: "StoreUnavailable" })
    await get("a")
    expect((await engine.stats()).total).toMatchObject({ misses: 1, hits: 1 })
  })

  test("engines that flush at once lose nothing", async () => {
    const work = async (engine, turn) => {
      const tools = ["a", "b", "c"].map((name) => engine.tool({ name, kind: "read", ttl: 0 }, () => 1))
      for (let round = 0; round < 5; round++) {
        for (const tool of turn % 2 ? tools : tools.toReversed()) await tool()
        await engine.flush()
      }
    }
    await Promise.all([0, 1, 2, 3].map((turn) => work(store.engine(), turn)))
    expect((await store.engine().stats()).total.calls).toBe(60)
  })

  test("steps that are named after their row share one row beyond 500", async () => {
    const engine = store.engine()
    vi.spyOn(coreOf(engine).store, "now").mockReturnValue(Date.now())
    await engine.withTask(
      "k",
      (task) => Promise.all(Array.from({ length: 600 }, (_, i) => task.step(`${i}`, () => i))),
      {
        mode: "off",
      },
    )
    const { total, tools } = await engine.stats({ top: 1000 })
    expect(total.calls).toBe(600)
    expect(tools.find(({ tool }) => tool === "(other)").calls).toBe(100)
  })

  test("nothing crosses a namespace", async () => {
    const engine = store.engine()
    const { get } = world(engine)
    const namespace = `${store.namespace}-other`
    const inside = await engine.withSession(() => get("a").then(() => engine.stats()), { namespace })
    expect(inside).toMatchObject({ namespace, total: { calls: 1 } })
    expect(await engine.stats()).toMatchObject({ total: { calls: 0, hitRate: null }, tools: [], series: [] })
    expect((await engine.stats({ namespace: "none", allNamespaces: true })).total.calls).toBe(0)
    expect((await engine.stats({ allNamespaces: true })).total.calls).toBeGreaterThan(0)
    expect(await engine.metrics()).not.toContain(namespace)
  })

  test("calls by hand count, and an offline replay does not", async () => {
    const engine = store.engine()
    await engine.withSession(async (session) => {
      await session.record("search", ["x"], 1)
      await session.check("search", ["x"])
    })
    const run = (mode) => engine.withTask("k", (task) => task.step("one", () => 1), { mode })
    await run("auto")
    await run("offline")
    expect(await byTool(engine)).toMatchObject({ search: { hits: 1, misses: 1 }, one: { calls: 1 } })
  })

  test.each([
    [{ tokensPerCall: 500 }, 500],
    [{ tokensPerCall: { get: 7 } }, 7],
    [{ tokensPerCall: { other: 7 }, charactersPerToken: 2 }, 10],
  ])("the token estimate follows %j", async (stats, tokens) => {
    const engine = store.engine({ stats })
    const { get } = world(engine, { a: "x".repeat(18) })
    await get("a")
    await get("a")
    expect((await engine.stats()).total.resultTokens).toBe(tokens)
  })

  test("bad input is refused by name", async () => {
    expect(() => createEngine({ stats: { tokensPerCall: "500" } })).toThrow(/stats.tokensPerCall/)
    expect(() => createEngine({ stats: { tokens: 1 } })).toThrow(/tokens is not an option/)
    expect(() => reportUsage({ cost: Number.NaN })).toThrow(/cost/)
    const engine = store.engine()
    for (const query of [{ since: 7 }, { since: "2027-02-30" }, { since: "2027-13-01" }, { until: "soon" }, { top: 0 }])
      await expect(engine.stats(query)).rejects.toMatchObject({ _tag: "InvalidInput", field: Object.keys(query)[0] })
    await expect(engine.stats({ since: "1h", until: "2h" })).rejects.toThrow(/before/)
    await expect(engine.stats({ window: "1h" })).rejects.toThrow(/not an option/)
  })

  test("a script's counts are stored when it exits", async () => {
    const source = `import { stats, tool } from "reprise"
      const one = tool({ name: "at-exit", kind: "pure" }, () => 1)
      await one()
      console.log((await stats()).total.calls)
      await one()`
    expect([await runScript(source, store.env), await runScript(source, store.env)]).toEqual(["1", "3"])
  })

  test("the Effect API counts, reports usage and listens within a scope", async () => {
    const ask = Reprise.tool({ name: "ask", kind: "pure" }, () => Reprise.reportUsage({ outputTokens: 9 }))
    const seen = []
    const program = Effect.gen(function* () {
      yield* Effect.scoped(
        Effect.andThen(
          Reprise.subscribe(({ type }) => seen.push(type)),
          ask(),
        ),
      )
      yield* ask()
      return yield* Reprise.stats()
    })
    const stats = await Effect.runPromise(Effect.provide(program, Reprise.Reprise.layerFrom(store.engine())))
    expect([stats.total.savedOutputTokens, seen]).toEqual([9, ["tool-start", "tool-end"]])
  })

  test("metrics are Prometheus text, with names escaped", async () => {
    const spend = stoppedClock()
    const engine = store.engine()
    const odd = engine.tool({ name: 'a"b\\c', kind: "pure" }, () => spend(10))
    const pay = engine.tool({ name: "pay", kind: "write", once: () => 1 }, () => Promise.reject(new Error("timeout")))
    await odd()
    await odd()
    await pay().catch(() => {})
    const lines = (await engine.metrics()).replaceAll(`tenant="${store.namespace}"`, "T").split("\n")
    const labels = String.raw`T,tool="a\"b\\c"`
    expect(lines).toEqual(
      expect.arrayContaining([
        `reprise_calls_total{${labels},result="hit"} 1`,
        `reprise_saved_seconds_total{${labels}} 0.01`,
        `reprise_call_duration_seconds_bucket{${labels},result="miss",le="0.004"} 0`,
        `reprise_call_duration_seconds_bucket{${labels},result="miss",le="0.016"} 1`,
        `reprise_call_duration_seconds_count{${labels},result="miss"} 1`,
        "reprise_writes_in_doubt{T} 1",
      ]),
    )
  })
})
