// Writes and freshness where nesting, doubt and lost answers meet.
import { Effect, Fiber } from "effect"
import * as Fx from "reprise/effect"
import { expect, test, vi } from "vitest"
import { coreOf } from "../../src/promise/engine.ts"
import { describeStores } from "../support/stores.ts"
import { latch, pause, sources, world } from "../support/tools.ts"

const tag = (promise) =>
  promise.then(
    () => "ok",
    (error) => error._tag ?? error.message,
  )

describeStores("hard cases", (store) => {
  /** Each call of `send` takes its fate from `fates`: "refused" before any effect, "timeout" after it, or a function. */
  function mailer(options = {}, fates = [], engine = store.engine()) {
    const sent = []
    const retryIf = (error) => error.message === "refused"
    const send = engine.tool(
      { name: "send", kind: "write", once: "task", writes: [], retryIf, ...options },
      async (text) => {
        const fate = fates.shift()
        if (fate === "refused") throw new Error(fate)
        sent.push(text)
        if (fate === "timeout") throw new Error(fate)
        await fate?.()
      },
    )
    const random = engine.tool({ name: "random", kind: "read" }, () => Math.random())
    return { engine, send, sent, random }
  }
  const expireLease = () => store.sql("update reprise._leases set until = $1", ["2000-01-01"])

  test("a read inside a step that had not finished at the commit is checked like any other", async () => {
    const engine = store.engine()
    const { get, set } = world(engine, { a: "old" })
    const gate = pause()
    const outer = engine.tool({ name: "outer", kind: "read", reads: [] }, async () => {
      const value = await get("a")
      await gate.wait()
      return value
    })
    await engine.withTask("k", () => Promise.race([outer(), gate.reached]))
    await set("a", "new")
    expect(await engine.withTask("k", () => outer())).toBe("new")
    gate.resume()
  })

  test("a refused try does not clear the doubt of an earlier one", async () => {
    const { engine, send, sent, random } = mailer({ idempotent: true }, ["timeout", "refused"])
    const run = () => tag(engine.withTask("k", async () => send(await random())))
    expect([await run(), await run(), await run()]).toEqual(["timeout", "refused", "ok"])
    expect(sent).toEqual([sent[0], sent[0]])
  })

  test("a refused write keeps the steps that led to an inner task's write", async () => {
    const { engine, send, sent, random } = mailer({}, [undefined, "refused"])
    const body = async () => {
      const text = await random()
      await engine.withTask("inner", () => send(text))
      await send("summary")
    }
    const run = () => tag(engine.withTask("outer", body))
    expect([await run(), await run(), sent]).toEqual(["refused", "ok", [sent[0], "summary"]])
  })

  test("an inner task's refused write hands no stale steps to the outer one", async () => {
    const { engine, send, sent } = mailer({}, ["refused"])
    const { get, set } = world(engine, { a: "old" })
    const run = () =>
      tag(engine.withTask("outer", () => get("a").then((text) => engine.withTask("inner", () => send(text)))))
    expect([await run(), await set("a", "new"), await run(), sent]).toEqual(["refused", undefined, "ok", ["new"]])
  })

  test.each(["runs its steps", "calls replay()"])(
    "a retry is handed the steps of an inner task that %s",
    async (how) => {
      const engine = store.engine()
      const { get, data } = world(engine, { n: 0 })
      const bump = engine.tool({ name: "bump", kind: "write", once: "task", writes: ["n"] }, (to) => (data.n = to))
      const read = () =>
        engine.withTask("inner", (task) => (how === "calls replay()" && task.cached ? task.replay()[0] : get("n")))
      await read()
      const run = (fails) =>
        engine.withTask("outer", async () => {
          const result = [await bump((await read()) + 1), await read()]
          if (fails) throw new Error("later step")
          return result
        })
      expect([await tag(run(true)), await run(false), data.n, await read()]).toEqual(["later step", [1, 1], 1, 1])
    },
  )

  test("a run that catches a write's timeout and commits leaves it in doubt, in the same words", async () => {
    const { engine, send, sent, random } = mailer({}, ["timeout"])
    let receipt
    const run = () =>
      engine.withTask("k", async (task) => {
        const sending = send(await random())
        sending.catch((error) => (receipt = error.receipt))
        return [await tag(sending), sources(task)[0]]
      })
    expect(await run()).toEqual(["timeout", "live"])
    for (let i = 0; i < 2; i++) expect(await run()).toEqual(["WriteInDoubt", "resumed"])
    await engine.resolve(receipt, { outcome: "done" })
    expect([await run(), await run(), sent.length]).toEqual([["ok", "resumed"], ["ok", "replay"], 1])
  })

  test("a run that lost its lease cannot write through an inner task", async () => {
    const { engine, send, sent } = mailer({}, [], store.engine({ lease: "1 hour" }))
    const gate = pause()
    const late = engine.withTask("outer", () => gate.wait().then(() => engine.withTask("inner", () => send("late"))))
    await gate.reached
    await expireLease()
    await store.engine().withTask("outer", () => {})
    gate.resume()
    await expect(late).rejects.toMatchObject({ _tag: "LeaseLost", message: expect.stringContaining("outer") })
    expect(sent).toEqual([])
  })

  test("a replay whose inner task turns stale does not deadlock with a live run", async () => {
    const [a, b] = [0, 1].map(() => mailer({ key: (...args) => args }))
    const data = { n: 0 }
    const [worldA, worldB] = [world(a.engine, data), world(b.engine, data)]
    const run = ({ engine, send }, { get }, before, inside) =>
      engine.withTask(
        "outer",
        async () => {
          await before?.()
          await engine.withTask("inner", async () => (inside?.(), send(await get("n"))), { wait: "5s" })
        },
        { wait: "5s" },
      )
    await run(a, worldA)
    const [replaying, holding, entered] = [pause(), pause(), latch()]
    const first = run(a, worldA, replaying.wait, entered.open)
    await replaying.reached
    await worldB.set("n", 1)
    const second = run(b, worldB, holding.wait)
    await holding.reached
    const asked = vi.spyOn(coreOf(a.engine).store, "open")
    replaying.resume()
    await Promise.race([entered.opened, vi.waitFor(() => expect(asked.mock.calls.length).toBeGreaterThan(2), 5000)])
    holding.resume()
    expect([await tag(first), await tag(second), a.sent, b.sent]).toEqual(["ok", "ok", [0], [1]])
  })

  test("a copy of a claim that arrives after its write has ended changes nothing", async () => {
    const { engine, send, sent } = mailer({ once: (text) => text, idempotent: true })
    const core = coreOf(engine).store
    const claim = vi.spyOn(core, "claim")
    await send("hi")
    await Effect.runPromise(core.claim(...claim.mock.calls[0]))
    await expireLease()
    await send("hi")
    expect(sent).toEqual(["hi"])
  })

  test("a holder that wakes with a success overrules a verdict of not done", async () => {
    const gate = pause()
    const slow = mailer({ once: (text) => text }, [gate.wait], store.engine({ lease: "1 hour" }))
    const other = mailer({ once: (text) => text })
    const sending = slow.send("hi")
    await gate.reached
    await expireLease()
    await other.engine.resolve(await other.send("hi").catch((error) => error.receipt), { outcome: "retry" })
    gate.resume()
    await sending
    expect([await tag(other.send("hi")), other.sent]).toEqual(["ok", []])
  })

  test("a holder that was replaced cannot settle its successor's receipt", async () => {
    const gates = [pause(), pause()]
    const options = { once: (text) => text, idempotent: true }
    const [first, second] = gates.map(({ wait }) => mailer(options, [wait], store.engine({ lease: "1 hour" })))
    const late = first.send("hi")
    await gates[0].reached
    await expireLease()
    const current = second.send("hi")
    await gates[1].reached
    gates[0].resume()
    await late
    expect(await tag(first.engine.withSession(() => first.send("hi"), { wait: 0 }))).toBe("TaskBusy")
    gates[1].resume()
    await current
  })

  test("resolving a write twice keeps its result, unless another is given", async () => {
    const { engine, send } = mailer({ once: (text) => text }, ["timeout"])
    await tag(send("hi"))
    const receipt = await send("hi").catch((error) => error.receipt)
    const resolved = (result) => engine.resolve(receipt, { outcome: "done", result }).then(() => send("hi"))
    expect([await resolved(7), await resolved(), await resolved(8)]).toEqual([7, 7, 8])
  })

  test("a write that is interrupted during its claim is not left in doubt", async () => {
    const engine = store.engine()
    let sent = 0
    const send = Fx.tool({ name: "send", kind: "write", once: () => 1, writes: [] }, () => Effect.sync(() => ++sent))
    const provide = Effect.provide(Fx.Reprise.layerFrom(engine))
    const core = coreOf(engine).store
    const { claim } = core
    const gate = pause()
    vi.spyOn(core, "claim").mockImplementation((...args) => Effect.tap(claim(...args), () => Effect.promise(gate.wait)))
    const fiber = Effect.runFork(provide(send()))
    await gate.reached
    const interrupted = Effect.runPromise(Fiber.interrupt(fiber))
    gate.resume()
    await interrupted
    expect([sent, await Effect.runPromise(provide(send()))]).toEqual([0, 1])
  })

  test("a write that was waiting for its task's lease does not run after an abort", async () => {
    const engine = store.engine()
    const { get, set, ran } = world(engine)
    await engine.withTask("k", () => get("a"))
    const gate = pause()
    const holder = store.engine().withTask("k", gate.wait, { mode: "refresh" })
    await gate.reached
    const controller = new AbortController()
    const called = latch()
    const body = () => {
      const writing = set("a", 1)
      called.open([writing])
      return writing
    }
    const waiter = tag(engine.withTask("k", body, { signal: controller.signal }))
    const [writing] = await called.opened
    controller.abort(new Error("enough"))
    expect([await waiter, await tag(writing), ran]).toEqual(["enough", "ScopeClosed", ["get a"]])
    gate.resume()
    await holder
  })
})
