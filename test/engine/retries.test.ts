// A job that is run again after a `once` write, and does not take the same path.
import { expect, test } from "vitest"
import { describeOneStore } from "../support/stores.ts"
import { world } from "../support/tools.ts"

describeOneStore("a run that takes another path", (store) => {
  function job(body, once = "task", key = undefined) {
    const engine = store.engine()
    const sent = []
    let drafts = 0
    const parts = {
      engine,
      attempt: 0,
      ...world(engine, { ann: "Ann", bob: "Bob", stock: 5 }),
      mail: engine.tool(
        { name: "mail", kind: "write", writes: [], once, key },
        (...args) => void sent.push(args.join(": ")),
      ),
      draft: (name) => `Dear ${name} ${++drafts}`,
    }
    const run = (isFailing) =>
      engine.withTask("k", async (task) => {
        parts.attempt++
        await body(task, parts)
        if (isFailing) throw new Error("crash")
      })
    return { ...parts, sent, run, crash: () => expect(run(true)).rejects.toThrow("crash") }
  }

  test("the item that had failed gets a draft of its own", async () => {
    let find
    const { crash, run, sent, engine } = job(
      async (task, { mail, draft, attempt }) => {
        for (const user of ["ann", "bob"]) {
          const name = await find(user, attempt).catch(() => undefined)
          if (name) await mail(user, await task.step("letter", () => draft(name)))
        }
      },
      "task",
      (user) => user,
    )
    find = engine.tool({ name: "find", kind: "read", key: (user) => user }, (user, attempt) =>
      user === "ann" && attempt === 1 ? Promise.reject(new Error("busy")) : user,
    )
    await crash()
    await run()
    expect(sent).toEqual(["bob: Dear bob 1", "ann: Dear ann 2"])
  })

  test("a retry that skips the item which is done goes on with the next", async () => {
    const { crash, run, sent } = job(
      async (task, { get, mail, draft, attempt }) => {
        for (const user of attempt === 1 ? ["ann"] : ["ann", "bob"]) {
          const name = await get(user)
          if (attempt === 1 || user === "bob") await mail(user, await task.step("letter", () => draft(name)))
        }
      },
      "task",
      (user) => user,
    )
    await crash()
    await run()
    expect(sent).toEqual(["ann: Dear Ann 1", "bob: Dear Bob 2"])
  })

  test.each([
    ["is refused without a key", "task", "IdempotencyConflict", ["ann: Dear Ann 1"]],
    ["gets its own draft under a business key", (user) => user, undefined, ["ann: Dear Ann 1", "bob: Dear Bob 2"]],
  ])("a retry for another item %s", async (_, once, refusal, expected) => {
    const { crash, run, sent } = job(async (task, { get, mail, draft, attempt }) => {
      const user = attempt === 1 ? "ann" : "bob"
      const name = await get(user)
      await mail(user, await task.step("letter", () => draft(name)))
    }, once)
    await crash()
    expect([await run().catch((error) => error._tag), sent]).toEqual([refusal, expected])
  })

  test.each([
    ["has other arguments", (get, attempt) => get(`since/${attempt}`)],
    ["is left out", (get, attempt) => attempt === 1 && get("stock")],
  ])("a draft with inputs is handed on when a read before it %s", async (_, read) => {
    const { crash, run, sent } = job(async (task, { get, mail, draft, attempt }) => {
      await get("ann")
      await read(get, attempt)
      await mail(await task.step("letter", () => draft("Ann"), { inputs: "Ann" }))
    })
    await crash()
    await run()
    expect(sent).toEqual(["Dear Ann 1"])
  })

  test("a draft after the same reads in another order is handed on", async () => {
    const { crash, run, sent } = job(async (task, { get, mail, draft, attempt }) => {
      for (const path of attempt === 1 ? ["ann", "stock"] : ["stock", "ann"]) await get(path)
      await mail(await task.step("letter", () => draft("Ann")))
    })
    await crash()
    await run()
    expect(sent).toEqual(["Dear Ann 1"])
  })

  function triedTwice(options) {
    let tries = 0
    return job(async (task, { mail, draft }) => {
      const ask = () =>
        task.step("letter", () => (tries++ === 0 ? Promise.reject(new Error("busy")) : draft("Ann")), options)
      await mail(await ask().catch(ask), await task.step("id", () => Math.random()))
    })
  }

  test.each(["crash", "run"])("after a %s, a one-off that took two tries does not send again", async (first) => {
    const twice = triedTwice({ inputs: ["Ann"] })
    await twice[first]()
    await expect(twice.run()).rejects.toMatchObject({ _tag: "IdempotencyConflict" })
    expect(twice.sent).toHaveLength(1)
  })

  test.each(["crash", "run"])(
    "after a %s, a call that follows an equal one which failed is shown what it saw",
    async (first) => {
      let count = 0
      const twice = job(async (_, { mail }) => {
        await counter().catch(() => {})
        await mail(await counter())
      })
      const counter = twice.engine.tool({ name: "counter", kind: "read", reads: [], ttl: "1 hour" }, () =>
        count++ === 0 ? Promise.reject(new Error("busy")) : count,
      )
      await twice[first]()
      await twice.run()
      expect([twice.sent, count]).toEqual([["2"], 3])
    },
  )

  test("a write that has a key is judged by that when the list changes", async () => {
    const { run, sent } = job(
      async (task, { get, mail, attempt }) => {
        for (const user of attempt === 1 ? ["ann", "bob"] : ["bob", "stock"]) {
          await get(user)
          await mail(user, await task.step("letter", () => attempt))
        }
      },
      "task",
      (user) => user,
    )
    await run().then(run)
    expect(sent).toEqual(["ann: 1", "bob: 1", "stock: 2"])
  })

  test("a retry goes on with the items that are left, whatever one-off came before", async () => {
    const { crash, run, sent } = job(
      async (task, { get, mail, attempt }) => {
        await get(`since/${attempt}`)
        await task.step("clock", () => Date.now())
        await mail(attempt === 1 ? "ann" : "bob")
      },
      (user) => user,
    )
    await crash()
    await run()
    expect(sent).toEqual(["ann", "bob"])
  })

  test("a one-off inside a live stream does not send again", async () => {
    const { run, sent, engine } = job(async (task, { mail, draft }) => {
      for await (const name of await names()) await mail(await task.step("letter", () => draft(name)))
    })
    const names = engine.tool({ name: "names", kind: "read", reads: [] }, async function* () {
      yield "Ann"
    })
    await run()
    await expect(run()).rejects.toMatchObject({ _tag: "IdempotencyConflict" })
    expect(sent).toEqual(["Dear Ann 1"])
  })

  test("a pool whose workers take other items hands each its own draft", async () => {
    let check
    const { crash, run, sent, engine } = job(async (task, { get, mail, draft, attempt }) => {
      const worker = async (users) => {
        for (const user of users) {
          await get(user)
          const letter = await task.step("letter", () => draft(user), { inputs: user })
          await check(user).then(() => mail(letter))
        }
      }
      await Promise.all(
        (attempt === 1
          ? [
              ["a", "c"],
              ["b", "d"],
            ]
          : [
              ["a", "d"],
              ["b", "c"],
            ]
        ).map(worker),
      )
    })
    check = engine.tool({ name: "check", kind: "pure" }, () => true)
    await crash()
    await run()
    expect(sent).toHaveLength(4)
  })

  test("a resumed step keeps the steps inside it", async () => {
    let agent
    const { crash, run, sent, engine, get, draft, set } = job(async (task, { mail }) => mail(await agent(task)))
    agent = engine.tool({ name: "agent", kind: "read", reads: [], key: () => null }, async (task) =>
      task.step("model", () => draft("Ann"), { inputs: [await get("stock")] }),
    )
    await crash()
    await run()
    await set("stock", 5)
    await run()
    expect(sent).toEqual(["Dear Ann 1"])
  })
})
