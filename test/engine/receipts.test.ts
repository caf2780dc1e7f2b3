import { currentStep } from "reprise"
import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { sources, startScript, world } from "../support/tools.ts"

describeStores("once", (store) => {
  function mailer(options = {}, after = () => {}) {
    const engine = store.engine()
    const sent = []
    const keys = []
    const send = engine.tool(
      { name: "send", kind: "write", once: "task", writes: [], ...options },
      async (to, body) => {
        keys.push(currentStep().idempotencyKey)
        sent.push(`${to}: ${body}`)
        await after()
        return { id: sent.length }
      },
    )
    return { engine, send, sent, keys }
  }
  const tag = (promise) =>
    promise.then(
      () => "ok",
      (error) => error._tag ?? error.message,
    )

  test("a retry is handed the steps that led to the write, and its receipt", async () => {
    const { engine, send, sent } = mailer()
    const counter = engine.tool({ name: "counter", kind: "read" }, () => Math.random())
    const run = (fails) =>
      engine.withTask("k", async (task) => {
        const wording = `${await counter()} ${await task.step("model", () => Math.random())}`
        await send("ann", wording)
        if (fails) throw new Error("later step")
        return [task.cached, ...sources(task)]
      })
    await expect(run(true)).rejects.toThrow("later step")
    expect(await engine.lookup("k")).toBeUndefined()
    expect(await run(false)).toEqual([false, "resumed", "resumed", "receipt"])
    expect(sent).toHaveLength(1)
    expect(await run(false)).toEqual([true, "replay", "replay", "replay"])
  })

  test("a retry that cannot be handed a step refuses a reworded write, but not the next one", async () => {
    const { engine, send, sent } = mailer()
    const run = (wording, recipients) =>
      engine.withTask("k", async (task) => {
        const text = await task.step("model", () => wording, { store: false })
        for (const to of recipients) await send(to, text)
        throw new Error("later step")
      })
    const tries = [
      await tag(run("hi", ["ann"])),
      await tag(run("hello", ["ann"])),
      await tag(run("hi", ["ann", "bob"])),
    ]
    expect([tries, sent]).toEqual([
      ["later step", "IdempotencyConflict", "later step"],
      ["ann: hi", "bob: hi"],
    ])
  })

  test("the retry of a task around the one that wrote is handed its steps too", async () => {
    const { engine, send, sent } = mailer()
    const run = () =>
      engine.withTask("outer", async (task) => {
        const wording = await task.step("model", () => Math.random())
        await engine.withTask("inner", () => send("ann", wording))
        throw new Error("later step")
      })
    expect([await tag(run()), await tag(run()), sent.length]).toEqual(["later step", "later step", 1])
  })

  test("read, write, read again replays whole, and feeds nothing stale to others", async () => {
    const engine = store.engine()
    const { get, data } = world(engine, { n: 0 })
    const bump = engine.tool({ name: "bump", kind: "write", once: "task", writes: ["n"] }, (to) => (data.n = to))
    const run = () =>
      engine.withTask("k", async (task) => [await bump((await get("n")) + 1), await get("n"), task.cached])
    expect([await run(), await run(), await get("n")]).toEqual([[1, 1, false], [1, 1, true], 1])
    expect((await engine.lookup("k")).status).toBe("fresh")
  })

  test("a task's receipt outlives forget and refresh, and whatever later runs send", async () => {
    const { engine, send, sent, keys } = mailer({ key: (...args) => args })
    const run = (body, mode) => engine.withTask("k", () => send("ann", body), { mode })
    await run("up")
    await engine.forget("k")
    for (const mode of ["auto", "refresh", "off"]) expect(await run("up", mode)).toEqual({ id: 1 })
    await run("down")
    await run("up")
    expect([sent, new Set(keys).size]).toEqual([["ann: up", "ann: down"], 2])
  })

  test("`key` decides what is identical, and outside any scope every call runs", async () => {
    const { engine, send, sent } = mailer({ key: (to) => to })
    for (const body of ["one", "two"]) await engine.withTask("k", () => send("ann", body))
    for (const body of ["three", "three"]) await send("ann", body)
    expect(sent).toEqual(["ann: one", "ann: three", "ann: three"])
  })

  test("a business key runs once among concurrent callers, and refuses other arguments", async () => {
    const mailers = [mailer({ once: (to) => to }), mailer({ once: (to) => to, version: 2 })]
    const results = await Promise.all(
      mailers.flatMap(({ send }) => [send("ann", "hi"), send("ann", "hi"), send("ann", "hi")]),
    )
    expect(results).toEqual(Array.from({ length: 6 }, () => ({ id: 1 })))
    expect(mailers.flatMap(({ sent }) => sent)).toHaveLength(1)
    expect(await tag(mailers[0].send("ann", "other"))).toBe("IdempotencyConflict")
  })

  test("a write that throws is in doubt until it is resolved", async () => {
    let fails = true
    const { engine, send, sent, keys } = mailer(
      { once: (to) => to },
      () => fails && Promise.reject(new Error("timeout")),
    )
    for (const to of ["ann", "bob"])
      expect([await tag(send(to)), await tag(send(to))]).toEqual(["timeout", "WriteInDoubt"])
    fails = false
    const receipt = (to) => send(to).catch((error) => error.receipt)
    await engine.resolve(await receipt("ann"), { outcome: "done", result: { id: 9 } })
    await engine.resolve(await receipt("bob"), { outcome: "retry" })
    expect([await send("ann"), await send("bob"), sent.length, keys[2]]).toEqual([{ id: 9 }, { id: 3 }, 3, keys[1]])
    await expect(engine.resolve("nothing", { outcome: "done" })).rejects.toThrow("does not exist")
  })

  test.each([{ retryIf: (error) => error.message === "refused" }, { idempotent: true }])(
    "%o lets it run again under one key",
    async (options) => {
      const { engine, send, keys } = mailer(options, () => keys.length === 1 && Promise.reject(new Error("refused")))
      const run = () => tag(engine.withTask("k", () => send("ann")))
      expect([await run(), await run(), await run(), keys]).toEqual(["refused", "ok", "ok", [keys[0], keys[0]]])
    },
  )

  test("a write that did nothing hands no stale steps to the retry", async () => {
    const { engine, send } = mailer({ retryIf: () => true }, () => Promise.reject(new Error("refused")))
    const { get, set } = world(engine, { a: "old" })
    const seen = []
    const run = () => tag(engine.withTask("k", async () => send(seen.push(await get("a")))))
    await run()
    await set("a", "new")
    await run()
    expect(seen).toEqual(["old", "new"])
  })

  test("a receipt without a result is an error, never a second run", async () => {
    const { send, sent } = mailer({ once: (to) => to, store: false })
    expect([await tag(send("ann")), await tag(send("ann")), sent.length]).toEqual(["ok", "ReceiptUnavailable", 1])
  })

  test("a write that nobody awaited still runs, once", async () => {
    const { engine, send, sent } = mailer()
    for (let i = 0; i < 2; i++) await (await engine.withTask("k", () => ({ loose: send("ann") }))).loose
    expect(sent).toHaveLength(1)
  })

  test("a process that dies inside a write whose text a model wrote leaves it in doubt", async () => {
    const writer = startScript(
      `import { createEngine } from "reprise"
       const { tool, withTask } = createEngine({ namespace: "${store.namespace}", lease: "300ms" })
       const send = tool({ name: "send", kind: "write", once: "task", writes: [] }, () => new Promise(() => (console.log("sent"), process.stdin.resume())))
       await withTask("k", async (task) => send("ann", await task.step("model", () => Math.random())))`,
      store.env,
    )
    await writer.nextLine()
    writer.child.kill("SIGKILL")
    const { engine, send, sent } = mailer()
    const run = () =>
      tag(engine.withTask("k", async (task) => send("ann", await task.step("model", () => "new wording"))))
    expect([await run(), await run(), sent]).toEqual(["WriteInDoubt", "WriteInDoubt", []])
  })
})
