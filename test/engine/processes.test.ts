// One live run and one effect across real processes, which are killed and frozen; and waits that are given up.
import { Effect, Exit, Fiber } from "effect"
import * as Fx from "reprise/effect"
import { expect, test, vi } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { describePostgres, describeStores } from "../support/stores.ts"
import { pause, quickFirst, runScript, slow, startScript, until } from "../support/tools.ts"

const tag = (promise) =>
  promise.then(
    () => "ok",
    (error) => error._tag ?? error.message,
  )

describePostgres("real processes", (store) => {
  const script = (body, options = {}) => `
    import { once } from "node:events"
    import { createInterface } from "node:readline"
    import { createEngine } from "reprise"
    const engine = createEngine({ ...${JSON.stringify({ namespace: store.namespace, ...options })}, onWarning() {} })
    const { tool, withTask, withSession } = engine
    const say = console.log
    const told = () => once(process.stdin.resume(), "end")
    const tag = ${tag.toString()}
    ${body}`
  const start = (...args) => startScript(script(...args), store.env)
  const run = (...args) => runScript(script(...args), store.env).then((output) => output.split("\n"))

  test("ten callers in two processes enter one cold task, and one body runs live", async () => {
    const body = `
      await engine.lookup("warm")
      say("ready")
      const cues = createInterface(process.stdin)[Symbol.asyncIterator]()
      await cues.next()
      const released = told()
      const held = () => (say("live"), released.then(Math.random))
      const call = () => withTask("k", (task) => task.step("held", held, { version: 1 })).then(say)
      const calls = Array.from({ length: 5 }, call)
      await cues.next()
      say(await tag(withTask("k", () => {}, { wait: "50ms" })))
      await Promise.all(calls)`
    const both = [start(body), start(body)]
    for (const { nextLine } of both) await nextLine()
    // The holder goes on only when each process has found the task taken, after its five callers have asked.
    for (const { child } of both) child.stdin.write("enter\n")
    await until(() => both.some(({ printed }) => printed().includes("live")))
    for (const { child } of both) child.stdin.write("try once more\n")
    await until(() => both.every(({ printed }) => printed().includes("TaskBusy")))
    for (const { child } of both) child.stdin.end()
    const lines = (await Promise.all(both.map(({ exited }) => exited))).flatMap(({ stdout }) =>
      stdout.trim().split("\n"),
    )
    const results = lines.filter((line) => !["ready", "live", "TaskBusy"].includes(line))
    expect([lines.filter((line) => line === "live").length, results.length, new Set(results).size]).toEqual([1, 10, 1])
  })

  test(
    "a killed holder is replaced within 10 seconds at default settings, and leaves nothing behind",
    slow,
    async () => {
      const engine = store.engine()
      const holder = start(`await withTask("k", async (task) => say(await task.step("a", () => "held")) || told())`)
      await holder.nextLine()
      expect(await tag(engine.withTask("k", () => {}, { wait: "100ms" }))).toBe("TaskBusy")
      holder.child.kill("SIGKILL")
      await holder.exited
      expect(await engine.lookup("k")).toBeUndefined()
      expect(await engine.withTask("k", (task) => task.step("a", () => "mine"), { wait: "10s" })).toBe("mine")
    },
  )

  test("a live holder keeps its task for longer than its lease", slow, async () => {
    const holder = start(`await withTask("k", () => say("held") || told())`, { lease: "2s" })
    await holder.nextLine()
    expect(await tag(store.engine().withTask("k", () => {}, { wait: "3s" }))).toBe("TaskBusy")
  })

  test("a holder that wakes after it was replaced has its `once` write and its commit refused", async () => {
    const engine = store.engine()
    const holder = start(
      `const send = tool({ name: "send", kind: "write", once: "task" }, () => say("sent"))
       const task = await withTask("k", async (task) => {
         say(await task.step("who", () => "late"))
         await told()
         say(await tag(send()))
         return task
       })
       say((await task.ended).recorded)`,
      { lease: "300ms" },
    )
    await holder.nextLine()
    holder.child.kill("SIGSTOP")
    await engine.withTask("k", (task) => task.step("who", () => "successor"))
    holder.child.kill("SIGCONT")
    holder.child.stdin.end()
    expect((await holder.exited).stdout).toBe("late\nLeaseLost\nfalse\n")
    expect((await engine.lookup("k")).steps.map(({ result }) => result)).toEqual(["successor"])
  })

  quickFirst(1, [
    ["the next step throws", `() => say("sent")`, ["sent", "later step"], "later step"],
    [
      "it times out after its effect",
      `() => { say("sent"); throw new Error("timeout") }`,
      ["sent", "timeout"],
      "WriteInDoubt",
    ],
  ])("a worded write has one effect over three processes when %s", async (_, send, first, later) => {
    const body = `
      const send = tool({ name: "send", kind: "write", once: "task" }, ${send})
      say(await tag(withTask("k", async (task) => {
        await send(await task.step("model", Math.random))
        throw new Error("later step")
      })))`
    expect([await run(body), ...(await Promise.all([run(body), run(body)]))]).toEqual([first, [later], [later]])
  })

  test("a session is continued by its id: reads are remembered, and its writes are not repeated", async () => {
    const body = (id) => `
      const get = tool({ name: "get", kind: "read", reads: ["a"], version: 1 }, () => say("read"))
      const send = tool({ name: "send", kind: "write", once: "session", writes: [] }, () => say("sent"))
      await withSession(async () => say(await tag(get()), await tag(send())), { id: "${id}", onDuplicate: "throw" })`
    expect(await run(body("s"))).toEqual(["read", "sent", "ok ok"])
    expect(await Promise.all([run(body("s")), run(body("other"))])).toEqual([
      ["DuplicateToolCall DuplicateToolCall"],
      ["read", "sent", "ok ok"],
    ])
    await store.engine().invalidate("a")
    expect(await run(body("s"))).toEqual(["read", "ok DuplicateToolCall"])
  })
})

describeStores("a wait that is given up", (store) => {
  const askedTwice = (spy) => vi.waitFor(() => expect(spy.mock.calls.length).toBeGreaterThan(1), 30_000)
  const ways = {
    signal: (engine, body) => {
      const controller = new AbortController()
      const ending = tag(engine.withTask("k", body, { signal: controller.signal }))
      return async () => (controller.abort(new Error("enough")), (await ending) === "enough")
    },
    interruption: (engine, body) => {
      const task = Fx.withTask(Effect.promise(body), "k")
      const fiber = Effect.runFork(Effect.provide(task, Fx.Reprise.layerFrom(engine)))
      return async () => (await Effect.runPromise(Fiber.interrupt(fiber)), Exit.hasInterrupts(fiber.pollUnsafe()))
    },
  }

  test.each(Object.keys(ways))("for a task, by %s, runs nothing and holds nothing", async (way) => {
    const engine = store.engine()
    const gate = pause()
    const holder = store.engine().withTask("k", gate.wait)
    await gate.reached
    const body = vi.fn(async () => {})
    const asked = vi.spyOn(coreOf(engine).store, "open")
    const cancel = ways[way](engine, body)
    await askedTwice(asked)
    expect(await cancel()).toBe(true)
    gate.resume()
    await holder
    await engine.withTask("k", () => {}, { mode: "refresh", wait: 0 })
    expect(body).not.toHaveBeenCalled()
  })

  test.each(Object.keys(ways))("for a `once` write, by %s, never runs it", async (way) => {
    const [first, engine] = [store.engine(), store.engine()]
    const gate = pause()
    const options = { name: "charge", kind: "write", once: () => 1, retryIf: () => true }
    const holder = tag(first.tool(options, () => gate.wait().then(() => Promise.reject(new Error("refused"))))())
    await gate.reached
    const effect = vi.fn()
    const charge = engine.tool(options, effect)
    const asked = vi.spyOn(coreOf(engine).store, "claim")
    let waiter
    const cancel = ways[way](engine, () => (waiter = tag(charge())))
    await askedTwice(asked)
    expect([await cancel(), await waiter]).toEqual([true, "ScopeClosed"])
    gate.resume()
    expect([await holder, effect.mock.calls.length]).toEqual(["refused", 0])
  })

  test("by the first of two merged callers leaves the second its result", async () => {
    const engine = store.engine()
    const gate = pause()
    const held = Fx.tool({ name: "slow", kind: "read" }, () => Effect.as(Effect.promise(gate.wait), "result"))
    const call = () => Effect.runFork(Effect.provide(held(), Fx.Reprise.layerFrom(engine)))
    const first = call()
    await gate.reached
    const joined = vi.spyOn(coreOf(engine).store, "check")
    const second = call()
    await vi.waitFor(() => expect(joined).toHaveBeenCalled(), 30_000)
    await Effect.runPromise(Fiber.interrupt(first))
    expect(await Effect.runPromise(Fiber.join(second))).toBe("result")
  })
})
