// The rules that keep ordinary programs safe on default settings. The same tests run through each way into the engine.

import { AsyncLocalStorage } from "node:async_hooks"
import { taskKeyFor } from "reprise"
import { beforeEach, describe, expect, test } from "vitest"
import { movableClock } from "../support/clock.ts"
import { describeOneStore } from "../support/stores.ts"
import { latch, pause, sources, world } from "../support/tools.ts"
import { edges } from "./edges.ts"

const tag = (promise) =>
  promise.then(
    () => "ok",
    (error) => error._tag ?? error.message,
  )

function rules(store, open) {
  let connect, engine, warnings
  beforeEach(async () => {
    const edge = await open(store)
    warnings = []
    connect = (options) => edge.connect({ onWarning: (message) => warnings.push(message), ...options })
    engine = connect()
  })

  describe("a scope is a boundary", () => {
    const tenant = new AsyncLocalStorage()
    const invoicesOf = (through, options, wait = () => {}) =>
      through.tool({ name: "invoices", kind: "read", ...options }, async () => (await wait(), tenant.getStore()))
    const asTenant = (name, body, through = engine) => tenant.run(name, () => through.withTask(name, body))

    test("a read without a partition is reused under its own task key or in its own session alone", async () => {
      const invoices = invoicesOf(engine)
      expect(await tenant.run("outside", invoices)).toBe("outside")
      for (const name of ["acme", "globex", "acme"]) expect(await asTenant(name, () => invoices())).toBe(name)
      for (const name of ["ann", "bob"])
        expect(await tenant.run(name, () => engine.withSession(() => invoices()))).toBe(name)
      expect(await tenant.run("later", invoices)).toBe("outside")
      const [step] = await asTenant("initech", async (task) => (await invoices(), task.steps))
      expect(step.reason).toContain('partition: "shared"')
    })

    test("nor does it join an equal call that another task has under way", async () => {
      const gate = pause()
      const invoices = invoicesOf(engine, {}, gate.wait)
      const first = asTenant("acme", () => invoices())
      await gate.reached
      expect(await asTenant("globex", () => invoices())).toBe("globex")
      gate.resume()
      expect(await first).toBe("acme")
    })

    test("a pure tool that calls such a read does not carry its result across", async () => {
      const invoices = invoicesOf(engine)
      const shout = engine.tool({ name: "shout", kind: "pure" }, async () => (await invoices()).toUpperCase())
      expect(await asTenant("acme", () => shout())).toBe("ACME")
      expect(await tenant.run("outside", shout)).toBe("OUTSIDE")
      expect(await asTenant("globex", () => shout())).toBe("GLOBEX")
    })

    test("the engine's partition is the default of its reads", async () => {
      const through = connect({ partition: () => tenant.getStore() })
      const invoices = invoicesOf(through)
      const run = (name, key) =>
        tenant.run(name, () => through.withTask(key, async (task) => [await invoices(), ...sources(task)]))
      expect([await run("acme", "a"), await run("acme", "b"), await run("globex", "c")]).toEqual([
        ["acme", "live"],
        ["acme", "cache"],
        ["globex", "live"],
      ])
    })
  })

  describe("a shared result", () => {
    const rate = (options) => {
      const paid = []
      return {
        paid,
        fx: engine.tool({ name: "fx", kind: "read", reads: [], partition: "shared", ...options }, () => paid.push(1)),
      }
    }

    test("is paid for once, however often its task fails", async () => {
      const { fx, paid } = rate({ ttl: "30 days" })
      for (const _ of [1, 2, 3])
        expect(await tag(engine.withTask("k", () => fx().then(() => Promise.reject(new Error("429")))))).toBe("429")
      expect(paid).toHaveLength(1)
    })

    test("lasts its own ttl under a task's default ttl, but not under a given one", async () => {
      const { fx } = rate({ ttl: "30 days" })
      await fx()
      const age = (field) => `'${field}', (meta::jsonb ->> '${field}')::float8 - 3 * 86400000`
      await store.sql(
        `update reprise._entries set meta = (meta::jsonb || jsonb_build_object(${age("at")}, ${age("oldest")}))::text where namespace = $1`,
        [store.namespace],
      )
      const run = (key, options) =>
        engine.withTask(key, async (task) => [task.cached, await fx(), ...sources(task)], options)
      expect([await run("k"), await run("k"), await run("given", { ttl: "12 hours" })]).toEqual([
        [false, 1, "cache"],
        [true, 1, "replay"],
        [false, 2, "live"],
      ])
    })
  })

  describe('a once: "task" write', () => {
    function mailer(options, through = connect()) {
      const sent = []
      const mail = through.tool({ name: "mail", kind: "write", writes: [], once: "task", ...options }, (to, body) => {
        sent.push(`${to}: ${body}`)
      })
      return { sent, mail, through, run: (to, body, options) => through.withTask("k", () => mail(to, body), options) }
    }

    test.each(["auto", "refresh", "off"])(
      "is refused in other words in mode %s, with both calls and both ways out",
      async (mode) => {
        const { run, sent } = mailer()
        await run("boss", "Sold 120")
        const error = await run("boss", "We sold 120", { mode }).catch((error) => error)
        expect([error._tag, sent]).toEqual(["IdempotencyConflict", ["boss: Sold 120"]])
        for (const part of ['"Sold 120"', '"We sold 120"', "key: (to) => to", "key: (...args) => args"])
          expect(error.message).toContain(part)
      },
    )

    test("goes to a further recipient once the earlier ones have been asked for again", async () => {
      const { mail, sent, through } = mailer()
      const run = (names) =>
        through.withTask("k", async () => {
          for (const to of names) await mail(to, "hi")
        })
      expect([await tag(run(["ann"])), await tag(run(["bob", "ann"])), await tag(run(["ann", "bob", "cy"]))]).toEqual([
        "ok",
        "IdempotencyConflict",
        "ok",
      ])
      expect(sent).toEqual(["ann: hi", "bob: hi", "cy: hi"])
    })

    test("goes out in one wording when runs that hold no lease race", async () => {
      const mailers = [1, 2, 3, 4].map(() => mailer())
      const outcomes = await Promise.all(
        mailers.map(({ run }, index) => tag(run("boss", `wording ${index}`, { mode: "off" }))),
      )
      expect([outcomes.filter((outcome) => outcome === "ok"), mailers.flatMap(({ sent }) => sent).length]).toEqual([
        ["ok"],
        1,
      ])
    })

    test("with a key keeps its receipt, whatever later runs do", async () => {
      const { run, sent } = mailer({ key: (to) => to })
      for (const [index, to] of ["alice", "bob", "alice"].entries()) await run(to, index)
      expect(sent).toEqual(["alice: 0", "bob: 1"])
    })

    test.each([1, 10_000])(
      "that is given a key of all its arguments sends each change, and no more (%i)",
      async (n) => {
        const [one, two] = ["one".repeat(n), "two".repeat(n)]
        await mailer().run("boss", one)
        const { run, sent } = mailer({ key: (...args) => args })
        for (const body of [two, one, two]) await run("boss", body, { mode: "refresh" })
        expect(sent).toEqual([`boss: ${two}`])
      },
    )

    test.each([
      ["short", "boss", "text"],
      ["long", "boss", "text ".repeat(5000)],
      ["dated", new Date(0), "text"],
      ["masked", "https://example.com/hook?token=abc123", "text"],
    ])("that is given a key is not sent again (%s arguments)", async (_, to, body) => {
      await mailer().run(to, body)
      const { run, sent } = mailer({ key: (to) => to })
      for (const text of [`${body}!`, body])
        expect(await tag(run(to, text, { mode: "refresh" }))).toMatch(/^(ok|IdempotencyConflict)$/)
      expect(sent).toEqual([])
    })

    test("that did nothing in the middle of a loop is sent by the next run", async () => {
      const sent = []
      let isDown = true
      const mail = engine.tool({ name: "mail", kind: "write", writes: [], once: "task", retryIf: () => true }, (to) => {
        if (to === "bob" && isDown) throw new Error("429")
        sent.push(to)
      })
      const run = () =>
        engine.withTask("k", async () => [await tag(mail("ann")), await tag(mail("bob")), await tag(mail("cy"))])
      expect(await run()).toEqual(["ok", "429", "ok"])
      isDown = false
      expect([await run(), sent]).toEqual([
        ["ok", "ok", "ok"],
        ["ann", "cy", "bob"],
      ])
    })

    test.each(["failed", "committed"])("is refused the letter that a %s run wrote for another item", async (end) => {
      const { mail, sent, through } = mailer({ key: (to) => to })
      const run = (to, options) =>
        through.withTask("k", async (task) => {
          await mail(to, await task.step("letter", () => `Dear ${to}`, options))
          if (end === "failed" && to === "ann") throw new Error("503")
        })
      await tag(run("ann"))
      await expect(run("bob")).rejects.toThrow("{ inputs: [name] }")
      await run("bob", { inputs: ["bob"] })
      expect(sent).toEqual(["ann: Dear ann", "bob: Dear bob"])
    })
  })

  describe("a one-off without inputs whose name is repeated", () => {
    const letter = (task, name) => task.step("letter", () => `Dear ${name}`)
    const inTurn = async (task, names) => {
      const letters = []
      for (const name of names) letters.push(await letter(task, name))
      return letters
    }
    const together = (task, names) => Promise.all(names.map((name) => letter(task, name)))

    test.each([inTurn, together])("runs live, says why, and warns once (%o)", async (write) => {
      const run = (names) =>
        engine.withTask("k", async (task) => ({
          cached: task.cached,
          letters: await write(task, names),
          steps: task.steps,
        }))
      await run(["ann", "bob"])
      const { cached, letters, steps } = await run(["bob", "cy"])
      expect([cached, letters]).toEqual([false, ["Dear bob", "Dear cy"]])
      for (const { reason } of steps) expect(reason).toContain("{ inputs:")
      expect(warnings).toEqual([expect.stringContaining('"letter"')])
    })

    test("runs live when one item has become several that start together", async () => {
      await engine.withTask("k", (task) => together(task, ["ann"]))
      expect(await engine.withTask("k", (task) => together(task, ["bob", "ann"]))).toEqual(["Dear bob", "Dear ann"])
    })

    test("is not handed to a retry, though only the first was stored with a write", async () => {
      const sent = []
      const mail = engine.tool(
        { name: "mail", kind: "write", writes: [], once: (to) => to },
        (_, text) => void sent.push(text),
      )
      const run = (names) =>
        engine.withTask("k", async (task) => {
          for (const name of names) {
            const text = await letter(task, name)
            if (name !== names[0]) throw new Error("crash")
            await mail(name, text)
          }
        })
      expect([await tag(run(["ann", "bob"])), await tag(run(["bob"])), sent]).toEqual([
        "crash",
        "ok",
        ["Dear ann", "Dear bob"],
      ])
    })
  })

  describe("an author's ttl", () => {
    test.each([0, "30ms"])("of %s holds on a retry", async (ttl) => {
      let issued = 0
      const token = engine.tool({ name: "token", kind: "read", reads: [], ttl }, () => ++issued)
      const mail = engine.tool({ name: "mail", kind: "write", writes: [], once: "task" }, () => {})
      const run = () =>
        engine.withTask("k", async () => {
          const current = await token()
          await mail("boss")
          if (current === 1) throw new Error("401")
        })
      const advance = movableClock(store)
      expect([await tag(run()), await advance(40).then(() => tag(run()))]).toEqual(["401", "ok"])
    })

    test("is not needed for polling to end, also where the read is shared", async () => {
      let polls = 0
      const status = engine.tool({ name: "status", kind: "read", partition: "shared" }, () =>
        ++polls > 1 ? "done" : "running",
      )
      const advance = movableClock(store)
      const last = await engine.withTask("k", async (task) => {
        while ((await status()) !== "done") await advance(100)
        return task.steps.at(-1)
      })
      expect([polls, last.reason]).toEqual([2, expect.stringContaining("polling")])
    })
  })

  describe("an identity", () => {
    test("has no holes", async () => {
      const user = { userId: "alice" }
      const read = (options) => connect().tool({ name: "inbox", kind: "read", ...options }, () => 1)
      const pay = engine.tool({ name: "pay", kind: "write", once: (user) => [user.id, 1] }, () => 1)
      const refused = [
        read({ key: (user, page) => [user.id, page] })(user, 1),
        read({ partition: () => [user.id] })(),
        pay(user),
        engine.withTask("k", () => 1, { namespace: user.tenant }),
        engine.withSession(() => 1, { namespace: user.tenant }),
        engine.invalidate("a", { namespace: user.tenant }),
        (async () => taskKeyFor("digest", user.id))(),
      ]
      expect(await Promise.all(refused.map(tag))).toEqual(refused.map(() => "InvalidInput"))
      expect(await read({ key: (user, page) => [user.userId, page] })(user)).toBe(1)
    })

    test("keeps the order of a sort", async () => {
      const first = engine.tool({ name: "first", kind: "read" }, ({ sort }) => Object.keys(sort)[0])
      expect([await first({ sort: { age: 1, name: 1 } }), await first({ sort: { name: 1, age: 1 } })]).toEqual([
        "age",
        "name",
      ])
    })
  })

  test("an invalidation can reach every namespace, also a replay that is under way", async () => {
    const { get, data } = world(engine, { a: "old" })
    const run = (namespace, before = () => {}) =>
      engine.withTask("k", async () => (await before(), get("a")), { namespace })
    const namespaces = ["one", "two"].map((name) => store.namespace + name)
    for (const namespace of namespaces) await run(namespace)
    data.a = "new"
    const [opened, done] = [latch(), latch()]
    const underWay = run(namespaces[0], () => (opened.open(), done.opened))
    await opened.opened
    await engine.invalidate("a", { allNamespaces: true })
    done.open()
    expect([await underWay, await run(namespaces[1])]).toEqual(["new", "new"])
  })

  test("a cacheIf that answers with a promise lets nothing be reused", async () => {
    let calls = 0
    const flaky = engine.tool({ name: "flaky", kind: "read", cacheIf: () => Promise.resolve(false) }, () => ++calls)
    expect([await flaky(), await flaky()]).toEqual([1, 2])
  })
}

describeOneStore("the rules", (store) => {
  describe.each(Object.entries(edges))("through %s", (_, open) => rules(store, open))
})
