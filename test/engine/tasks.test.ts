import { currentStep } from "reprise"
import { expect, test } from "vitest"
import { movableClock } from "../support/clock.ts"
import { describeStores } from "../support/stores.ts"
import { latch, pause, slow, sources, world } from "../support/tools.ts"

describeStores("tasks", (store) => {
  function report(engine, data = { a: 1, b: 2 }) {
    const w = world(engine, data)
    const run = (options = {}) =>
      engine.withTask(
        "report",
        async (task) => {
          const { cached } = task
          const values = [await w.get("a"), await w.get("b")]
          const sum = await task.step("sum", () => {
            w.ran.push("sum")
            return values[0] + values[1]
          })
          return { cached, sum, sources: sources(task), steps: task.steps }
        },
        options,
      )
    return { ...w, run }
  }

  test("a second run, in another engine, replays every step", async () => {
    expect(await report(store.engine()).run()).toMatchObject({
      cached: false,
      sum: 3,
      sources: ["live", "live", "live"],
    })
    const again = report(store.engine())
    expect(await again.run()).toMatchObject({ cached: true, sum: 3, sources: ["replay", "replay", "replay"] })
    expect(again.ran).toEqual([])
  })

  test("lookup judges a step by the tool as it is defined today", async () => {
    const price = (engine, version) => engine.tool({ name: "price", kind: "read", version }, () => 1)
    const [before, after] = [store.engine(), store.engine()]
    const old = price(before, "1")
    await before.withTask("k", () => old())
    price(after, "2")
    expect((await before.lookup("k")).steps[0].stale).toBeUndefined()
    expect((await after.lookup("k")).steps[0].stale).toBe("new version of price")
  })

  test("a write re-runs the steps that it reaches, and the trace names it", async () => {
    const { run, set } = report(store.engine())
    await run()
    await set("b", 5)
    const { steps, ...rest } = await run()
    expect(rest).toEqual({ cached: false, sum: 6, sources: ["replay", "live", "live"] })
    expect(steps[1]).toEqual({ tool: "get", args: ["b"], result: 5, source: "live", reason: "outdated by set (b)" })
    expect((await run()).cached).toBe(true)
  })

  test("a one-off is kept when a re-read gives the same result", async () => {
    const { run, set } = report(store.engine())
    await run()
    await set("a", 1)
    expect((await run()).sources).toEqual(["live", "replay", "replay"])
  })

  test("a one-off with inputs depends on those and its source alone", async () => {
    const engine = store.engine()
    const { get, set } = world(engine, { a: 1 })
    const run = (inputs, fn) =>
      engine.withTask("k", async (task) => {
        await get("a")
        await task.step("s", fn, { inputs })
        return task.steps[1].source
      })
    const first = () => 1
    await run("x", first)
    await set("a", 2)
    expect([await run("x", first), await run("y", first), await run("y", () => 2)]).toEqual(["replay", "live", "live"])
  })

  test("a one-off runs again when a step before it is no longer called", async () => {
    const engine = store.engine()
    const { get } = world(engine, { a: 1, b: 2 })
    const run = (paths) =>
      engine.withTask("k", async (task) => {
        const values = await Promise.all(paths.map((path) => get(path)))
        return task.step("count", () => values.length)
      })
    expect([await run(["a", "b"]), await run(["a"])]).toEqual([2, 1])
  })

  test("replay() gives every result at once and keeps the recording", async () => {
    const engine = store.engine()
    await expect(engine.withTask("report", (task) => task.replay())).rejects.toMatchObject({ _tag: "NotRecorded" })
    await report(engine).run()
    for (let i = 0; i < 2; i++) expect(await engine.withTask("report", (task) => task.replay())).toEqual([1, 2, 3])
    await engine.flush()
    const [row] = await store.sql("select hits, status from reprise.trajectories where namespace = $1", [
      store.namespace,
    ])
    expect(row).toEqual({ hits: 2, status: "fresh" })
  })

  test("a throw publishes nothing, keeps the earlier recording, and comes back as it is", async () => {
    const engine = store.engine()
    const { run, get, ran } = report(engine)
    await run()
    const error = { custom: true }
    const failing = engine.withTask("report", async () => {
      await get("c")
      throw error
    })
    await expect(failing).rejects.toBe(error)
    expect((await run()).cached).toBe(true)
    await get("c")
    expect(ran.filter((call) => call === "get c")).toHaveLength(2)
  })

  test("an abort rejects with its reason, commits nothing and frees the key", async () => {
    const engine = store.engine()
    const { get } = world(engine)
    const controller = new AbortController()
    const reason = new Error("stop")
    const running = engine.withTask(
      "k",
      async () => {
        await get("a")
        controller.abort(reason)
        await latch().opened
      },
      { signal: controller.signal },
    )
    await expect(running).rejects.toBe(reason)
    expect(await engine.withTask("k", (task) => task.cached, { wait: 0 })).toBe(false)
  })

  test("a caught failure, a returned one and an unfinished step run live next time", async () => {
    const engine = store.engine()
    let isHealthy = false
    const late = latch()
    const throws = engine.tool({ name: "throws", kind: "pure" }, () => (isHealthy ? 1 : Promise.reject(new Error("x"))))
    const returns = engine.tool({ name: "returns", kind: "pure", cacheIf: (r) => !r.isError }, () => ({
      isError: !isHealthy,
    }))
    const hangs = engine.tool(
      { name: "hangs", kind: "pure" },
      () => isHealthy || late.opened.then(() => Promise.reject(new Error("late"))),
    )
    const fine = engine.tool({ name: "fine", kind: "pure" }, () => 1)
    let loose
    const run = () =>
      engine.withTask("k", async (task) => {
        loose = hangs().catch(() => "rejected")
        await Promise.all([throws().catch(() => {}), returns(), fine(), isHealthy && loose])
        return sources(task)
      })
    await run()
    late.open()
    expect(await loose).toBe("rejected")
    expect((await engine.lookup("k")).steps.map((step) => step.status)).toEqual([
      "unfinished",
      "failed",
      "failed",
      undefined,
    ])
    isHealthy = true
    expect(await run()).toEqual(["live", "live", "live", "replay"])
  })

  test("a garbled row runs live, alone, and the views still answer", async () => {
    const { run, data } = report(store.engine(), { a: 111222, b: 2 })
    await run()
    for (const table of ["_steps", "_entries"])
      await store.sql(`update reprise.${table} set value = '{"garbled' where value = '111222'`)
    const again = report(store.engine(), data)
    expect(
      await store.sql("select result from reprise.steps where namespace = $1 order by position", [store.namespace]),
    ).toEqual([{ result: null }, { result: 2 }, { result: 111224 }])
    expect(await again.run()).toMatchObject({ cached: false, sum: 111224 })
    expect(again.ran.filter((call) => call !== "sum")).toEqual(["get a"])
  })

  test("a write that runs every time keeps the task from being cached, and the rest replays", async () => {
    const engine = store.engine()
    const { get, set } = world(engine, { a: 1 })
    const run = () =>
      engine.withTask("k", async (task) => {
        await get("a")
        await set("log", 1)
        return [task.cached, ...sources(task)]
      })
    await run()
    expect(await run()).toEqual([false, "replay", "live"])
  })

  test("an expired recording is not replayed, nor is older data from the per-call cache", async () => {
    const engine = store.engine()
    const { run } = report(engine)
    const advance = movableClock(store)
    await run({ ttl: "50ms" })
    await advance(80)
    expect((await engine.lookup("report")).status).toBe("expired")
    const { steps } = await run({ ttl: "50ms" })
    expect(steps.map((step) => step.reason)).toEqual(["expired", "expired", "expired"])
  })

  test("modes: refresh runs reads, off records nothing, offline runs nothing", async () => {
    const engine = store.engine()
    const { run, data, set, get, ran } = report(engine)
    await run({ mode: "off" })
    expect(await engine.lookup("report")).toBeUndefined()
    await run()
    data.a = 10
    expect((await run({ mode: "refresh" })).sum).toBe(12)
    expect([await get("a"), (await run()).sum]).toEqual([10, 12])
    await set("a", 20)
    ran.length = 0
    expect(await run({ mode: "offline" })).toMatchObject({ cached: true, sum: 12 })
    await expect(engine.withTask("report", () => get("b/c"), { mode: "offline" })).rejects.toMatchObject({
      _tag: "NotRecorded",
      nearest: { tool: "get", args: ["b"] },
    })
    expect(ran).toEqual([])
  })

  test("a new version of the task, the engine or a tool is a miss", async () => {
    await report(store.engine()).run()
    expect((await report(store.engine()).run({ version: 2 })).cached).toBe(false)
    const deployed = report(store.engine({ version: "deploy-2" }))
    await deployed.run({ version: 2 })
    expect(deployed.ran).toEqual(["get a", "get b", "sum"])
  })

  test("forget drops the recording and the results behind it", async () => {
    const engine = store.engine()
    const { run } = report(engine)
    await run()
    expect([await engine.forget("report"), await engine.forget("report")]).toEqual([true, false])
    expect((await run()).sources).toEqual(["live", "live", "live"])
  })

  test("waitUntil commits after the body has returned, and a rejection discards", async () => {
    const engine = store.engine()
    const { get } = world(engine, { a: 1 })
    for (const [key, fails] of [
      ["kept", false],
      ["dropped", true],
    ]) {
      const gate = latch()
      const task = await engine.withTask(key, (task) => {
        task.waitUntil(gate.opened.then(() => get("a")).then(() => fails && Promise.reject(new Error("cut"))))
        return task
      })
      expect(await engine.lookup(key)).toBeUndefined()
      gate.open()
      expect((await task.ended).recorded).toBe(!fails)
      expect((await engine.lookup(key))?.steps.length).toBe(fails ? undefined : 1)
    }
  })

  test("concurrent runs of one key wait for the first, then replay", async () => {
    const ran = []
    const runs = [store.engine(), store.engine()].flatMap((engine) => {
      const { get } = world(engine, { a: 1 }, ran)
      return Array.from({ length: 5 }, () => engine.withTask("k", async (task) => [await get("a"), task.cached]))
    })
    expect((await Promise.all(runs)).filter(([, cached]) => cached)).toHaveLength(9)
    expect(ran).toEqual(["get a"])
  })

  test("re-entering a key fails at once, and a wait past its limit is TaskBusy", async () => {
    const engine = store.engine()
    await expect(engine.withTask("k", () => engine.withTask("k", () => 1))).rejects.toMatchObject({
      _tag: "TaskReentered",
    })
    const holder = pause()
    const first = engine.withTask("k", holder.wait)
    await holder.reached
    await expect(engine.withTask("k", () => 1, { wait: "30ms" })).rejects.toMatchObject({
      _tag: "TaskBusy",
      name: "TaskBusy",
    })
    holder.resume()
    await first
  })

  test("a replay that meets a new step takes the lease and records it", async () => {
    const engine = store.engine()
    const { get } = world(engine)
    const run = (paths) =>
      engine.withTask("k", async (task) => {
        for (const path of paths) await get(path)
        return sources(task)
      })
    await run(["a"])
    expect([await run(["a", "b"]), await run(["b", "a"])]).toEqual([
      ["replay", "live"],
      ["replay", "replay"],
    ])
  })

  test("10,000 steps and a 10 MB result replay; a result past the limit is returned live", slow, async () => {
    const engine = store.engine()
    let calls = 0
    const text = engine.tool({ name: "text", kind: "read", reads: (n) => [`t/${n}`] }, (n) => (calls++, "x".repeat(n)))
    const run = (key, sizes) =>
      engine.withTask(key, async () => (await Promise.all(sizes.map((n) => text(n)))).map((t) => t.length))
    const sizes = [...Array.from({ length: 9999 }, (_, i) => i % 100), 10_000_000]
    for (let i = 0; i < 2; i++) expect(await run("big", sizes)).toEqual(sizes)
    expect(calls).toBe(101)
    for (let i = 0; i < 2; i++) expect(await run("huge", [40_000_000])).toEqual([40_000_000])
    expect(calls).toBe(103)
    expect(store.warnings).toEqual([expect.stringContaining("larger than")])
  })

  test("key spaces that only the result reveals are honoured", async () => {
    const engine = store.engine()
    let calls = 0
    const owner = engine.tool(
      { name: "owner", kind: "read", reads: [] },
      () => (currentStep().reads("users/7"), ++calls),
    )
    const move = engine.tool(
      { name: "move", kind: "write", once: false, writes: [] },
      () => void currentStep().writes("users/7"),
    )
    await engine.withTask("k", () => owner())
    await move()
    expect(await engine.withTask("k", () => owner())).toBe(2)
  })
})
