// One-offs of one name without inputs, in branches that wait for something other than a step and so reach them in another order.
import { Effect } from "effect"
import * as Fx from "reprise/effect"
import { describe, expect, test } from "vitest"
import { serveOn } from "../http/support.ts"
import { describeOneStore } from "../support/stores.ts"
import { latch } from "../support/tools.ts"

const USERS = ["ann", "bob", "cy"]
const letters = USERS.map((user) => `Dear ${user}`)
const ORDERS = [USERS, USERS, ["cy", "bob", "ann"], ["bob", "ann", "cy"], USERS]

/** Lets the branches go on in this order, once all have come. Each goes when the one before it calls `pass`. */
function turns(order) {
  const latches = order.map(latch)
  let waiting = 0
  return {
    wait: (user) => {
      if (++waiting === order.length) latches[0].open()
      return latches[order.indexOf(user)].opened
    },
    pass: (user) => latches[order.indexOf(user) + 1]?.open(),
  }
}

describeOneStore("parallel branches", (store) => {
  describe.each([
    ["the Promise API", async () => store.engine()],
    ["HTTP", async () => (await serveOn(store)).client()],
  ])("through %s", (_, connect) => {
    async function mailing() {
      const engine = await connect()
      const state = { drafts: 0, sent: [] }
      const find = engine.tool({ name: "find", kind: "read", reads: [] }, (user) => user)
      const mail = engine.tool({ name: "mail", kind: "write", writes: [], once: "task" }, (...args) => {
        state.sent.push(args.join(": "))
      })
      const run = (order, then) => {
        const { wait, pass } = turns(order)
        const branch = async (task, user) => {
          const name = await find(user)
          await wait(user)
          const letter = task.step("letter", () => (state.drafts++, `Dear ${name}`))
          await then(user, letter)
          pass(user)
          return letter
        }
        return engine.withTask("k", (task) => Promise.all(USERS.map((user) => branch(task, user))))
      }
      return { engine, run, mail, state }
    }

    test("each gets its own result when they come one after another", async () => {
      const { run } = await mailing()
      for (const order of ORDERS) expect(await run(order, (_, letter) => letter)).toEqual(letters)
    })

    test("each gets its own result when they overlap", async () => {
      const { run } = await mailing()
      for (const order of ORDERS) expect(await run(order, () => {})).toEqual(letters)
    })

    test("a retry hands each its own", async () => {
      const { run, mail, state } = await mailing()
      const send = async (user, letter) => mail(user, await letter)
      const crashing = (user, letter) => send(user, letter).then(() => Promise.reject(new Error("crash")))
      await expect(run(USERS, crashing)).rejects.toThrow("crash")
      expect(await run(["bob", "cy", "ann"], (_, letter) => letter)).toEqual(letters)
      expect(state).toEqual({ drafts: 4, sent: ["ann: Dear ann"] })
    })

    test("neither a session nor a call that all branches share hides which is which", async () => {
      const { engine } = await mailing()
      const [find, template] = ["lookUp", "template"].map((name) => engine.tool({ name, kind: "pure" }, (text) => text))
      for (const order of ORDERS) {
        const { wait, pass } = turns(order)
        const branch = async (task, user) => {
          const [name, greeting] = [await engine.withSession(() => find(user)), await template("Dear")]
          await wait(user)
          return task.step("letter", () => `${greeting} ${name}`).finally(() => pass(user))
        }
        expect(await engine.withTask("k", (task) => Promise.all(USERS.map((user) => branch(task, user))))).toEqual(
          letters,
        )
      }
    })
  })

  test("each fiber gets its own result", async () => {
    const layer = Fx.Reprise.layerFrom(store.engine())
    const find = Fx.tool({ name: "find", kind: "read", reads: [] }, (user) => Effect.succeed(user))
    for (const order of ORDERS) {
      const { wait, pass } = turns(order)
      const branch = Effect.fnUntraced(function* (user) {
        const name = yield* find(user)
        yield* Effect.promise(() => wait(user))
        const letter = yield* (yield* Fx.Task).step("letter", () => Effect.succeed(`Dear ${name}`))
        pass(user)
        return letter
      })
      const all = Effect.forEach(USERS, branch, { concurrency: "unbounded" })
      expect(await Effect.runPromise(all.pipe(Fx.withTask("k"), Effect.provide(layer)))).toEqual(letters)
    }
  })
})
