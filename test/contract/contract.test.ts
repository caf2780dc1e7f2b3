// What every way into the engine promises. The same tests run through each.
import { DuplicateToolCall, WriteInDoubt } from "reprise"
import { beforeEach, describe, expect, test } from "vitest"
import { describeEmbedded, describePostgres, serverUrl } from "../support/stores.ts"
import { latch, pause, slow, sources, world } from "../support/tools.ts"
import { edges } from "./edges.ts"

const failing = (error) => () => Promise.reject(error)

function contract(store, open) {
  let connect, currentStep, engine, data, ran, get, set
  beforeEach(async () => {
    ;({ connect, currentStep } = await open(store))
    engine = connect()
    ;({ data, ran, get, set } = world(engine, { a: 1, b: 2 }))
  })

  const traced = (body, options, through = engine) =>
    through.withTask(
      "job",
      async (task) => ({ cached: task.cached, value: await body(task), sources: sources(task) }),
      options,
    )
  const report = async (task) => {
    const sum = (await get("a")) + (await get("b"))
    return task.step("model", () => (ran.push("model"), `sum ${sum}`))
  }
  const mailer = (options, effect = () => {}, through = engine) =>
    through.tool({ name: "mail", kind: "write", writes: [], once: "task", ...options }, async (...args) => {
      ran.push(`mail ${args.join()}`)
      await effect()
      return "sent"
    })

  test("a task is recorded, and then replayed step by step or whole", async () => {
    expect(await traced(report)).toEqual({ cached: false, value: "sum 3", sources: ["live", "live", "live"] })
    expect(await traced(report)).toEqual({ cached: true, value: "sum 3", sources: ["replay", "replay", "replay"] })
    expect(await engine.withTask("job", (task) => task.replay())).toEqual([1, 2, "sum 3"])
    expect((await traced(report)).cached).toBe(true)
    expect(ran).toEqual(["get a", "get b", "model"])
    expect((await engine.stats()).total).toMatchObject({ hits: 9, misses: 3 })
  })

  test("a write elsewhere re-runs the steps that it reaches, and the model only if a result changed", async () => {
    await traced(report)
    const other = world(connect(), data)
    await other.set("b", 2)
    expect((await traced(report)).sources).toEqual(["replay", "live", "replay"])
    await other.set("b", 5)
    const steps = await engine.withTask("job", async (task) => (await report(task), task.steps))
    expect(steps).toMatchObject([
      { tool: "get", args: ["a"], result: 1, source: "replay" },
      { source: "live", reason: "outdated by set (b)" },
      { source: "live", result: "sum 6" },
    ])
  })

  test("a replay sees its own process's write at once", async () => {
    const between = pause()
    const body = (wait) => async () => [await get("a"), await wait(), await get("b")]
    await traced(body(() => {}))
    const replaying = traced(body(between.wait))
    await between.reached
    await set("b", 9)
    between.resume()
    expect(await replaying).toMatchObject({ value: [1, undefined, 9], sources: ["replay", "live"] })
    expect(await traced(body(() => {}))).toMatchObject({ cached: true, value: [1, undefined, 9] })
  })

  test("a new call in the middle of a replay keeps the steps around it", async () => {
    await traced(report)
    const longer = async (task) => (await get("a"), await get("c"), await get("b"), task.step("x", () => 1))
    expect((await traced(longer)).sources).toEqual(["replay", "live", "replay", "live"])
    expect(await engine.withTask("job", (task) => task.replay())).toEqual([1, undefined, 2, 1])
  })

  test("a read that a write overtook is not served afterwards", async () => {
    const reading = pause()
    const slow = engine.tool({ name: "slow", kind: "read", reads: ["a"] }, async () => {
      const value = data.a
      await reading.wait()
      return value
    })
    const first = traced(() => slow())
    await reading.reached
    await world(connect(), data).set("a", 7)
    reading.resume()
    expect((await first).value).toBe(1)
    expect([await slow(), (await traced(() => slow())).value]).toEqual([7, 7])
  })

  test("a throw or an abort commits nothing, and the error is the very object", async () => {
    const error = new Error("boom")
    await expect(traced(() => get("a").then(failing(error)))).rejects.toBe(error)
    const abort = new AbortController()
    const aborted = traced(() => get("a").then(() => (abort.abort(error), latch().opened)), { signal: abort.signal })
    await expect(aborted).rejects.toBe(error)
    await expect(engine.tool({ name: "bad", kind: "read" }, failing(error))()).rejects.toBe(error)
    expect((await traced(() => get("a"))).sources).toEqual(["live"])
  })

  test("values come back as they were, and keys go by type and not by order", async () => {
    const value = {
      at: new Date(5),
      n: 2n ** 70n,
      map: new Map([[1, new Set("é")]]),
      raw: Buffer.from("x"),
      nul: "\0\ud800",
    }
    const echo = engine.tool({ name: "echo", kind: "pure" }, (x) => (ran.push("echo"), x))
    for (const x of [value, undefined, null, 1, "1", 1n, "~[1]", { a: 1, b: 2 }])
      expect([await echo(x), await echo(x)]).toStrictEqual([x, x])
    await echo({ b: 2, a: 1 })
    expect(ran).toHaveLength(8)
    await expect(echo(() => {})).rejects.toMatchObject({ _tag: "UnkeyableArgument", path: "args[0]" })
  })

  test("results that failed or cannot be stored are not reused", async () => {
    const answers = [{ isError: true }, new (class Opaque {})(), { ok: 1 }]
    const flaky = engine.tool({ name: "flaky", kind: "read", cacheIf: (result) => !result.isError }, () =>
      answers.shift(),
    )
    for (const expected of [...answers, { ok: 1 }]) expect(await flaky()).toEqual(expected)
  })

  test("an outer tool inherits the key spaces and versions of those inside it", async () => {
    const define = (through, version) => {
      const inner = through.tool(
        { name: "inner", kind: "read", reads: [], version },
        () => (currentStep().reads("a"), data.a),
      )
      return through.tool({ name: "outer", kind: "pure" }, async () => (ran.push("outer"), inner()))
    }
    const outer = define(engine, 1)
    expect([await outer(), await outer()]).toEqual([1, 1])
    await set("a", 4)
    expect(await outer()).toBe(4)
    await define(connect(), 2)()
    expect(ran).toEqual(["outer", "set a", "outer", "outer"])
  })

  test("parallel steps get their own results, and a race has the same winner", async () => {
    let decided
    const runner = engine.tool({ name: "runner", kind: "pure" }, async (name) => {
      if (name.startsWith("slow")) await decided.opened
      return name
    })
    const race = async (heat) => {
      decided = latch()
      const both = [runner(`slow ${heat}`), runner(`quick ${heat}`)]
      return Promise.all([Promise.race(both).finally(decided.open), ...both])
    }
    const body = async (task) => {
      const [winner] = await race(1)
      // The second step ends first, then the third, then the first.
      const pick = (value, earlier) => task.step("pick", async () => (await earlier?.opened, value))
      const [second, third] = [latch(), latch()]
      const picks = [pick("a", third), pick("b").finally(second.open), pick("c", second).finally(third.open)]
      return [winner, await Promise.all(picks)]
    }
    expect((await traced(body)).value).toEqual(["quick 1", ["a", "b", "c"]])
    expect((await traced(body)).value[1]).toEqual(["a", "b", "c"])
    await traced(() => race(2))
    expect(await traced(() => race(2))).toMatchObject({
      value: ["quick 2", "slow 2", "quick 2"],
      sources: ["replay", "replay"],
    })
  })

  test("of concurrent runs of one key, one runs live", async () => {
    const runs = Array.from({ length: 4 }, () => {
      const other = connect()
      const { get } = world(other, data, ran)
      return traced(() => get("a"), {}, other)
    })
    expect((await Promise.all(runs)).map(({ value }) => value)).toEqual([1, 1, 1, 1])
    expect(ran).toEqual(["get a"])
    await expect(traced(() => traced(() => {}))).rejects.toMatchObject({ _tag: "TaskReentered" })
  })

  test("a wait past its limit is TaskBusy", async () => {
    const holding = pause()
    const holder = traced(holding.wait)
    await holding.reached
    await expect(traced(() => {}, { wait: "50 ms" }, connect())).rejects.toMatchObject({ _tag: "TaskBusy", key: "job" })
    holding.resume()
    await holder
  })

  test("a retry is handed the steps before its write, so one email stays one", async () => {
    const mail = mailer()
    const body = (after) => async (task) => after(await mail(await task.step("draft", () => `v${ran.length}`)))
    await expect(traced(body(failing(new Error("later"))))).rejects.toThrow("later")
    expect(await traced(body((sent) => sent))).toMatchObject({ value: "sent", sources: ["resumed", "receipt"] })
    expect(ran).toEqual(["mail v0"])
  })

  test("a write that threw is in doubt until it is resolved, under one idempotency key", async () => {
    const keys = []
    const mail = mailer({ once: (to) => to }, () => {
      if (keys.push(currentStep().idempotencyKey) === 1) throw new Error("timeout")
    })
    await expect(mail("ann", "hi")).rejects.toThrow("timeout")
    const doubt = await mail("ann", "hi").catch((error) => error)
    expect(doubt).toBeInstanceOf(WriteInDoubt)
    expect(doubt).toMatchObject({ name: "WriteInDoubt", tool: "mail" })
    await engine.resolve(doubt.receipt, { outcome: "retry" })
    expect([await mail("ann", "hi"), await mail("ann", "hi")]).toEqual(["sent", "sent"])
    expect(keys).toEqual([keys[0], keys[0]])
    await expect(mail("ann", "other")).rejects.toMatchObject({ _tag: "IdempotencyConflict" })
  })

  test("a write whose error proves that nothing happened runs again", async () => {
    const mail = mailer({ once: () => 1, retryIf: ({ message }) => message === "refused" }, () => {
      if (ran.length === 1) throw new Error("refused")
    })
    await expect(mail()).rejects.toThrow("refused")
    expect(await mail()).toBe("sent")
  })

  test("a session answers a repeat, or refuses it with the earlier result", async () => {
    data.a = new Date(1)
    const repeat = async () => [await get("a"), await get("a").catch((error) => error)]
    expect(await engine.withSession(repeat)).toEqual([data.a, data.a])
    const [, refusal] = await engine.withSession(repeat, { onDuplicate: "throw" })
    expect(refusal).toBeInstanceOf(DuplicateToolCall)
    expect(refusal).toMatchObject({ tool: "get", args: ["a"], result: data.a, at: expect.any(Date) })
    expect(ran).toEqual(["get a", "get a"])
  })

  test("namespaces and partitions share nothing", async () => {
    const [one, two] = ["one", "two"].map((name) => ({ namespace: store.namespace + name }))
    for (const place of [one, two]) await traced(() => get("a"), place)
    await engine.invalidate("a", one)
    expect([(await traced(() => get("a"), one)).cached, (await traced(() => get("a"), two)).cached]).toEqual([
      false,
      true,
    ])
    const whoAmI = (user) => engine.tool({ name: "me", kind: "read", partition: user }, () => user)()
    expect([await whoAmI("ann"), await whoAmI("bob")]).toEqual(["ann", "bob"])
  })

  test("modes, expiry and forget", async () => {
    await traced(() => get("a"))
    await set("a", 3)
    expect((await traced(() => get("a"), { mode: "offline" })).value).toBe(1)
    await expect(traced(() => get("b"), { mode: "offline" })).rejects.toMatchObject({ _tag: "NotRecorded" })
    for (const options of [{}, { mode: "refresh" }, { mode: "off" }, { ttl: "1 ms" }])
      expect((await traced(() => get("a"), options)).sources).toEqual(["live"])
    expect([await engine.forget("job"), await engine.forget("job")]).toEqual([true, false])
  })

  test("a task inside a task passes on what it read, and an ended one takes no calls", async () => {
    const nested = () => engine.withTask("inner", () => get("a"))
    await traced(nested)
    expect((await traced(nested)).cached).toBe(true)
    await set("a", 8)
    expect(await traced(nested)).toMatchObject({ cached: false, value: 8 })
    const ended = latch()
    const { late } = await engine.withTask("short", () => ({ late: ended.opened.then(() => get("a")) }))
    ended.open()
    await expect(late).rejects.toMatchObject({ _tag: "ScopeClosed" })
  })

  test("what an inner task returned decides the one-offs after it, and is replayed whole", async () => {
    const inner = () => engine.withTask("inner", () => get("a"))
    const body = async (task) => {
      const value = await inner()
      return task.step("text", () => (ran.push("model"), `a is ${value}`))
    }
    await traced(body)
    expect(await engine.withTask("job", (task) => task.replay())).toEqual([1, "a is 1"])
    await set("a", 1)
    await traced(body)
    expect(ran.filter((name) => name === "model")).toHaveLength(1)
    await set("a", 2)
    await inner()
    expect((await traced(body)).value).toBe("a is 2")
  })

  test("a tool that calls one whose partition follows the caller is not shared, unless it says so", async () => {
    let user
    const me = engine.tool({ name: "me", kind: "read", partition: () => user }, () => user)
    const inbox = engine.tool({ name: "inbox", kind: "read" }, async () => `inbox of ${await me()}`)
    const page = engine.tool({ name: "page", kind: "read", partition: "https://a.example" }, () =>
      engine.withTask(`page of ${user}`, async () => `page with ${await inbox()}`),
    )
    const own = engine.tool({ name: "own", kind: "read", partition: () => user }, () => (ran.push(user), me()))
    const seen = []
    for (user of ["ann", "bob", "ann"]) seen.push([await page(), await own()])
    expect(seen).toEqual(["ann", "bob", "ann"].map((name) => [`page with inbox of ${name}`, name]))
    expect(ran).toEqual(["ann", "bob"])
    expect(store.warnings).toContainEqual(expect.stringContaining(`"page" is not reused: it calls me`))
  })

  test("secrets tell calls apart, and are in no table", async () => {
    const login = engine.tool({ name: "login", kind: "read", redact: ["pin"] }, () => ran.push("login"))
    await traced(async () => [
      await login({ apiKey: "s3cret-a", pin: "s3cret-p" }),
      await login({ apiKey: "s3cret-b", pin: "s3cret-p" }),
    ])
    expect(ran).toHaveLength(2)
    const rows = await store.sql("select args from reprise.steps where namespace = $1", [store.namespace])
    expect(rows).toHaveLength(2)
    expect(JSON.stringify(rows)).not.toContain("s3cret")
  })
}

// Not `describeStores`, so that `npm test` holds the embedded store to the contract too, through the first API.
describePostgres("the contract", (store) => {
  for (const [name, open] of Object.entries(edges)) describe(`through ${name}`, () => contract(store, open))
})
describeEmbedded("the contract", (store) => {
  for (const [index, [name, open]] of Object.entries(edges).entries())
    describe(`through ${name}`, index > 0 && serverUrl ? slow : {}, () => contract(store, open))
})
