// Rules that need a clock which can be moved, or that only the library has.

import { Context, Effect } from "effect"
import { TestClock } from "effect/testing"
import * as Fx from "reprise/effect"
import { expect, test } from "vitest"
import { why } from "../../src/inspect/index.ts"
import { coreOf } from "../../src/promise/engine.ts"
import { movableClock } from "../support/clock.ts"
import { describeOneStore } from "../support/stores.ts"
import { world } from "../support/tools.ts"

describeOneStore("the rules", (store) => {
  const layer = (options) => Fx.Reprise.layer({ ...store.options, namespace: store.namespace, ...options })
  const onTestClock = (program) =>
    Effect.runPromise(program.pipe(Effect.provide(layer()), Effect.provide(TestClock.layer())))

  test("TestClock moves the ttl of a read, of a recording and of a receipt", async () => {
    const counter = (options) => {
      let calls = 0
      return Fx.tool(options, () => Effect.succeed(++calls))
    }
    const read = counter({ name: "read", kind: "read", reads: [], ttl: "1 hour" })
    const pay = counter({ name: "pay", kind: "write", writes: [], once: () => 1, receiptTtl: "2 days" })
    const job = counter({ name: "step", kind: "read", reads: [] })().pipe(Fx.withTask("k"))
    const after = (time) => Effect.andThen(TestClock.adjust(time), Effect.all([read(), job, pay()]))
    expect(await onTestClock(Effect.forEach([0, "59 minutes", "1 minute", "11 hours", 0, "2 days", 0], after))).toEqual(
      [
        [1, 1, 1],
        [1, 1, 1],
        [2, 1, 1],
        [3, 2, 1],
        [3, 2, 1],
        [4, 3, 2],
        [4, 3, 2],
      ],
    )
  })

  test("a read is taken for polling only after three answers from memory, and only without a ttl", async () => {
    const asked = (name, ttl) => {
      let calls = 0
      const read = Fx.tool({ name, kind: "read", ttl }, () => Effect.succeed(++calls))
      const later = Effect.andThen(TestClock.adjust("2 seconds"), read())
      return Effect.all([later, later, later, later, later, read()]).pipe(Fx.withSession())
    }
    expect(await onTestClock(Effect.all([asked("status"), asked("price", "1 hour")]))).toEqual([
      [1, 1, 1, 1, 2, 2],
      [1, 1, 1, 1, 1, 1],
    ])
  })

  test("polling ends in a session that is continued by its id for each poll", async () => {
    const engine = store.engine()
    let calls = 0
    const status = engine.tool({ name: "status", kind: "read" }, () => ++calls)
    const advance = movableClock(store)
    while ((await engine.withSession(() => status(), { id: "chat" })) === 1) await advance(100)
    expect(calls).toBe(2)
  })

  class Tenant extends Context.Service()("Tenant") {}

  test.each([
    ["a service", { partition: Tenant }, {}],
    ["an Effect", { partition: Effect.map(Tenant, (name) => [name]) }, {}],
    ["a function that gives one", { partition: () => Effect.service(Tenant) }, {}],
    ["the engine's service", {}, { partition: Tenant }],
  ])("in Effect, a partition may be %s", async (_, ofTool, ofEngine) => {
    const ran = []
    const invoices = Fx.tool({ name: "invoices", kind: "read", ...ofTool }, () =>
      Effect.map(Tenant, (name) => (ran.push(name), name)),
    )
    const tenants = ["acme", "globex", "acme"]
    const each = Effect.forEach(tenants, (name, index) =>
      invoices().pipe(Fx.withTask(`k${index}`), Effect.provideService(Tenant, name)),
    )
    expect([await Effect.runPromise(Effect.provide(each, layer(ofEngine))), ran]).toEqual([tenants, ["acme", "globex"]])
  })

  test("adding the key that a refusal suggests does not send the email once more", async () => {
    const sent = []
    const run = (options, to, body) => {
      const { tool, withTask } = store.engine()
      const mail = tool(
        { name: "mail", kind: "write", writes: [], once: "task", ...options },
        (to) => void sent.push(to),
      )
      return withTask("k", () => mail(to, body))
    }
    await run({}, "boss", "Sold 120")
    for (const to of ["boss", "ann", "boss"]) await run({ key: (to) => to }, to, "We sold 120")
    expect(sent).toEqual(["boss", "ann"])
  })

  test("writes that start together may come in any order", async () => {
    const { tool, withTask } = store.engine()
    const sent = []
    const mail = tool({ name: "mail", kind: "write", writes: [], once: "task" }, (to) => void sent.push(to))
    for (const names of [["ann"], ["bob", "ann"]])
      await withTask("k", () => Promise.all(names.map((to) => mail(to))), { mode: "refresh" })
    expect(sent).toEqual(["ann", "bob"])
  })

  test("the trace and why say what a reuse may hide, and what to do", async () => {
    const engine = store.engine()
    const { get } = world(engine, { orders: [1] })
    const ship = engine.tool(
      { name: "ship", kind: "write", once: (id) => id, writes: (id) => [`orders/${id}`] },
      () => {},
    )
    const notes = async (key, fails = false) => {
      let steps
      const body = async (task) => {
        await ship(key + (await task.step("first", () => 1)) + (await get("orders")))
        steps = task.steps
        if (fails) throw new Error("later")
      }
      for (const _ of [1, 2]) await engine.withTask(key, body).catch(() => {})
      return [steps.map(({ note }) => note), (await Effect.runPromise(why(coreOf(engine), key))).notes]
    }
    const having = (...parts) => parts.map((part) => expect.stringContaining(part))
    for (const shown of await notes("done"))
      expect(shown).toEqual(having("{ inputs:", "before this task's own write ship", "new task key"))
    for (const [first] of await notes("failed", true)) expect(first).toMatch(/its results are used again.*`forget`/)
  })

  test("a task whose calls went to another task is told how to bind them", async () => {
    const engine = store.engine()
    const { get } = world(engine, {})
    await engine.withTask("k", () => {})
    const { notes } = await Effect.runPromise(why(coreOf(engine), "k"))
    const [step] = await engine.withTask("k", async (task) => (await get("a"), task.steps))
    for (const note of [notes[0], step.note]) expect(note).toContain("task.bind")
  })
})
