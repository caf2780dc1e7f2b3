// Reading ahead, through the two APIs and a real store.
import { AsyncLocalStorage } from "node:async_hooks"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { Context, Effect } from "effect"
import postgres from "postgres"
import { taskKeyFor, withTransaction } from "reprise"
import * as R from "reprise/effect"
import { track } from "reprise/sql"
import { expect, onTestFinished, test, vi } from "vitest"
import { commandOn } from "../cli/support.ts"
import { describeStores } from "../support/stores.ts"
import { latch, root, runScript, sources } from "../support/tools.ts"

const EARLIER = ["north", "south", "east"]
const sorted = (list) => list.toSorted((a, b) => a.localeCompare(b))
const until = (check) => vi.waitFor(check, { timeout: 10_000, interval: 5 })

/** A region's shops, and the sales of each. `hooks.sales` runs inside that tool, after it has read. */
function shopsOn(engine, { count = 3, ...options } = {}) {
  const ran = []
  const cents = {}
  const hooks = {}
  const read = { kind: "read", partition: "shared", version: "1" }
  const shops = engine.tool({ ...read, name: "shops", reads: ["shops"] }, async (region) => {
    ran.push(`shops ${region}`)
    return Array.from({ length: count }, (_, n) => ({ id: `${region}-${n}` }))
  })
  const sales = engine.tool(
    { ...read, name: "sales", reads: ({ shop }) => [`sales/${shop}`], ...options },
    async ({ shop }) => {
      const found = cents[shop] ?? 1
      ran.push(`sales ${shop}`)
      await hooks.sales?.(shop)
      return found
    },
  )
  const sell = engine.tool(
    { name: "sell", kind: "write", once: false, writes: (shop) => [`sales/${shop}`] },
    async (shop) => {
      ran.push(`sell ${shop}`)
      cents[shop] = 100
    },
  )
  const total = async (region) => {
    let sum = 0
    for (const { id } of await shops(region)) sum += await sales({ shop: id, currency: "EUR" })
    return sum
  }
  /** `first` runs in the task, before the report's own reads. */
  const report = (region, first, plan = true) =>
    engine.withTask(
      taskKeyFor("report", region),
      async (task) => (await first?.(), { sum: await total(region), task }),
      { plan },
    )
  const train = async () => {
    for (const region of EARLIER) await report(region)
    ran.length = 0
  }
  const started = (n) => until(() => expect(ran.filter((call) => !call.startsWith("sell"))).toHaveLength(n))
  return { ran, hooks, shops, sales, sell, total, report, train, started }
}

describeStores("reading ahead", (store) => {
  test("a cold engine starts every level before the task asks, and each tool runs once", async () => {
    await shopsOn(store.engine()).train()
    const { report, ran, started } = shopsOn(store.engine())
    const { sum, task } = await report("west", () => started(4))
    expect([sum, sorted(ran)]).toEqual([3, ["sales west-0", "sales west-1", "sales west-2", "shops west"]])
    expect(task.steps.map(({ tool, ahead }) => `${tool} ${ahead}`)).toEqual([
      "shops true",
      ...Array(3).fill("sales true"),
    ])
    expect(sources((await report("west")).task)).toEqual(Array(4).fill("replay"))
    expect([ran.length, store.warnings]).toEqual([4, []])
  })

  test("nothing is guessed without the option, in another namespace or for another job", async () => {
    const engine = store.engine()
    const { report, train, ran } = shopsOn(engine)
    await train()
    const idle = () => engine.lookup("none")
    await engine.withTask(taskKeyFor("report", "a"), idle)
    await engine.withTask(taskKeyFor("report", "b"), idle, { plan: true, namespace: `${store.namespace}-2` })
    await engine.withTask(taskKeyFor("other", "c"), idle, { plan: true })
    await report("west", undefined, false)
    expect(ran).toEqual(["shops west", "sales west-0", "sales west-1", "sales west-2"])
  })

  test.each([
    [true, 8],
    [{ concurrency: 2 }, 2],
  ])("with plan: %j, %i guesses run at once", async (plan, most) => {
    const engine = store.engine()
    const { report, train, hooks, ran, started } = shopsOn(engine, { count: 12 })
    await train()
    const gate = latch()
    hooks.sales = () => gate.opened
    const first = async () => {
      await started(1 + most)
      await engine.lookup("none")
      expect(ran).toHaveLength(1 + most)
      gate.open()
    }
    expect([(await report("west", first, plan)).sum, ran.length]).toEqual([12, 13])
  })

  test.each(["has ended", "is still running"])("a write outdates a guess that %s", async (state) => {
    const { report, train, sell, hooks, started } = shopsOn(store.engine())
    await train()
    const gate = latch()
    if (state === "is still running") hooks.sales = () => gate.opened
    const first = async () => {
      await started(4)
      await sell("west-1")
      setImmediate(() => gate.open())
    }
    const { sum, task } = await report("west", first)
    expect([sum, task.steps.filter(({ tool }) => tool === "sales").map(({ ahead }) => ahead)]).toEqual([
      102,
      [true, undefined, true],
    ])
  })

  test("so does a write of another engine", async () => {
    const { report, train, hooks, started, ran } = shopsOn(store.engine())
    await train()
    const gate = latch()
    hooks.sales = () => gate.opened
    await report("west", async () => {
      await started(4)
      await store.engine().invalidate("sales/west-0")
      setImmediate(() => gate.open())
    })
    expect(ran.filter((call) => call === "sales west-0")).toHaveLength(2)
  })

  test("the error of a guess reaches nobody, also when the task is waiting for it", async () => {
    const engine = store.engine()
    const { report, train, hooks, started, sales } = shopsOn(engine)
    await train()
    const gate = latch()
    hooks.sales = () => gate.opened.then(() => Promise.reject(new Error("flaky")))
    const first = async () => {
      await started(4)
      hooks.sales = undefined
      const waiting = sales({ shop: "west-0", currency: "EUR" })
      // Two round trips, after which the call has found its guess under way.
      for (const _ of [1, 2]) await engine.lookup("none")
      gate.open()
      expect(await waiting).toBe(1)
    }
    expect([(await report("west", first)).sum, store.warnings]).toEqual([3, []])
  })

  test("a guess never writes, even through a write inside a read that catches the refusal", async () => {
    const { report, train, sell, hooks, ran, started } = shopsOn(store.engine())
    await train()
    let refusals = 0
    hooks.sales = (shop) => sell(shop).catch(() => refusals++)
    await report("west", async () => {
      await started(4)
      await until(() => expect(refusals).toBe(3))
      expect(ran.filter((call) => call.startsWith("sell"))).toEqual([])
    })
    // The task's own calls then write, once each, as they would without a plan.
    expect(ran.filter((call) => call.startsWith("sell"))).toHaveLength(3)
  })

  test.each([
    ["no partition", { partition: undefined }],
    ["ttl: 0", { ttl: 0 }],
    ["kind: write", { kind: "write", once: false, reads: undefined, writes: [] }],
  ])("a tool that now has %s is not guessed", async (_, options) => {
    await shopsOn(store.engine()).train()
    const engine = store.engine()
    const { ran, started } = shopsOn(engine, options)
    await engine.withTask(taskKeyFor("report", "west"), () => started(1).then(() => engine.lookup("none")), {
      plan: true,
    })
    expect(ran).toEqual(["shops west"])
  })

  test("the outdated steps of a recording start at once, with no plan learned", async () => {
    const engine = store.engine()
    const { report, ran, started } = shopsOn(engine)
    await report("west", undefined, false)
    await engine.invalidate(["sales/west-0", "sales/west-2"])
    ran.length = 0
    const { task } = await report("west", () => started(2))
    expect(sorted(ran)).toEqual(["sales west-0", "sales west-2"])
    expect(task.steps.map(({ ahead }) => ahead)).toEqual([undefined, true, undefined, true])
  })

  test("a guess runs as its caller, and one caller's constants stay out of the plan", async () => {
    const engine = store.engine()
    const user = new AsyncLocalStorage()
    const ran = []
    const inbox = engine.tool(
      { name: "inbox", kind: "read", reads: [], partition: () => user.getStore() },
      async (day, folder) => {
        ran.push(`${user.getStore()} ${day} ${folder}`)
        return user.getStore()
      },
    )
    const run = (name, day, first) =>
      user.run(name, () =>
        engine.withTask(
          taskKeyFor("digest", name, day),
          async () => (await first?.(), inbox(day, `private-${name.length}`)),
          { plan: true },
        ),
      )
    for (const day of ["mon", "tue", "wed"]) await run("ann", day)
    ran.length = 0
    const guessed = () => until(() => expect(ran).toContain("ann thu private-3"))
    expect(await Promise.all([run("ann", "thu", guessed), run("bernd", "thu", guessed)])).toEqual(["ann", "bernd"])
    expect(sorted(ran)).toEqual(["ann thu private-3", "bernd thu private-5"])
    expect(JSON.stringify(await store.sql("select * from reprise._plans"))).not.toContain("private")
  })

  test("a guess that is still running when the program turns to its next caller is stored for nobody", async () => {
    const engine = store.engine()
    const [started, movedOn, ended] = [latch(), latch(), latch()]
    let tenant = "acme"
    const invoices = engine.tool({ name: "invoices", kind: "read", partition: () => tenant }, async (region) => {
      if (region !== "west") return tenant
      started.open()
      await movedOn.opened
      ended.open()
      return tenant
    })
    const job = (region, body) => engine.withTask(taskKeyFor("report", region), body, { plan: true })
    for (const region of EARLIER) await job(region, () => invoices(region))
    await job("west", async () => {
      await started.opened
      tenant = "globex"
      movedOn.open()
      await ended.opened
      expect(await invoices("west")).toBe("globex")
    })
    tenant = "acme"
    expect(await invoices("west")).toBe("acme")
  })

  test("a tool that is made for each user is never guessed through another user's copy", async () => {
    const engine = store.engine()
    const ran = []
    const inboxOf = (name) =>
      engine.tool({ name: "inbox", kind: "read", reads: [], partition: name }, async (day) =>
        ran.push(`${name} ${day}`),
      )
    const [ann] = [inboxOf("ann"), inboxOf("bob")]
    for (const day of ["mon", "tue", "wed", "thu", "fri"])
      await engine.withTask(taskKeyFor("digest", day), () => engine.lookup("none").then(() => ann(day)), { plan: true })
    expect(ran).toEqual(["ann mon", "ann tue", "ann wed", "ann thu", "ann fri"])
  })

  test("a method is guessed on the object that the task has called it on, whatever its other arguments hold", async () => {
    const engine = store.engine()
    const ran = []
    const options = { name: "mail", kind: "read", reads: [], partition: ({ name }) => name }
    const mail = engine.tool(options, async function (id) {
      ran.push(`${this.name} ${id}`)
    })
    const ids = engine.tool({ name: "ids", kind: "read", partition: "shared", key: (day) => day }, (day) => [
      `${day}-a`,
      `${day}-b`,
    ])
    const hostile = Object.defineProperty(new (class Request {})(), "body", {
      enumerable: true,
      get: () => expect.unreachable(),
    })
    const run = (name, day, between) =>
      engine.withTask(
        taskKeyFor("digest", day),
        async () => {
          for (const id of await ids(day, hostile)) await mail.call({ name }, id).then(between)
        },
        { plan: true },
      )
    for (const day of ["mon", "tue", "wed"]) await run("ann", day)
    await run("bob", "thu", () => until(() => expect(ran).toContain("bob thu-b")))
    expect(sorted(ran.slice(6))).toEqual(["bob thu-a", "bob thu-b"])
  })

  test("nothing is guessed inside a transaction", async () => {
    const engine = store.engine()
    const { train, ran } = shopsOn(engine)
    await train()
    await withTransaction(() =>
      engine.withTask(taskKeyFor("report", "west"), () => engine.lookup("none").then(() => engine.lookup("none")), {
        plan: true,
      }),
    )
    expect(ran).toEqual([])
  })

  test.skipIf(store.kind !== "postgres").each(["insert into visits values ($1)", "select visit($1)"])(
    "a guess cannot write with `%s` through a tracked client",
    async (text) => {
      const client = postgres(store.options.databaseUrl, { onnotice() {} })
      onTestFinished(() => client.end())
      await client.unsafe(`
        create table if not exists visits (shop text);
        create or replace function visit(text) returns void language sql as 'insert into visits values ($1)'`)
      const sql = track(client)
      const engine = store.engine()
      const { train, hooks } = shopsOn(engine)
      await train()
      const errors = []
      hooks.sales = (shop) => sql.unsafe(text, [shop]).catch((error) => errors.push(error._tag))
      const refused = () => until(() => expect(errors).toEqual(Array(3).fill("InvalidInput")))
      await engine.withTask(taskKeyFor("report", "west"), refused, { plan: true })
      expect(await client`select * from visits`).toHaveLength(0)
    },
  )

  test("a task that ends drops its guesses, and starts no more", async () => {
    const engine = store.engine()
    const { train, hooks, ran, started } = shopsOn(engine, { count: 12 })
    await train()
    const gate = latch()
    hooks.sales = () => gate.opened
    await engine.withTask(taskKeyFor("report", "west"), () => started(9), { plan: true })
    gate.open()
    await engine.close()
    expect(ran).toHaveLength(9)
  })

  test("a process does not wait for a guess that never ends", async () => {
    await shopsOn(store.engine()).train()
    const script = `
      import { createEngine, taskKeyFor } from "reprise"
      const engine = createEngine({ namespace: "${store.namespace}" })
      let begin
      const begun = new Promise((resolve) => (begin = resolve))
      engine.tool({ name: "shops", kind: "read", partition: "shared", version: "1", reads: [] }, () => new Promise(begin))
      await engine.withTask(taskKeyFor("report", "west"), () => begun, { plan: true })
      await engine.close()
      console.log("done")`
    expect(await runScript(script, store.env)).toBe("done")
  })

  test("a failed run teaches nothing", async () => {
    const engine = store.engine()
    const { total } = shopsOn(engine)
    for (const region of EARLIER)
      await engine
        .withTask(taskKeyFor("report", region), () => total(region).then(() => Promise.reject(new Error("late"))), {
          plan: true,
        })
        .catch(() => {})
    expect(await store.sql("select * from reprise.plans where namespace = $1", [store.namespace])).toEqual([])
  })

  test("the command and the view say what was learned, and forget drops it", async () => {
    const engine = store.engine()
    const { train, report, started } = shopsOn(engine)
    await train()
    await report("west", () => started(4))
    const command = commandOn(store)
    expect(await command.text("plan", "report")).toMatch(
      /read ahead +active +4 +3 +3 +`sales`: `shop` from each `shops\[\].id`, `currency` is "EUR"/,
    )
    expect(await command.text("plan")).toMatch(/report +2/)
    const rows = () =>
      store.sql("select tool, guessed, used from reprise.plans where namespace = $1 order by 1", [store.namespace])
    expect(await rows()).toEqual([
      { tool: "sales", guessed: 3, used: 3 },
      { tool: "shops", guessed: 1, used: 1 },
    ])
    expect(await command.text("forget", "report")).toContain("Forgot")
    expect([await rows(), (await command.run("plan", "report")).code, await engine.forget("report")]).toEqual([
      [],
      3,
      false,
    ])
  })

  test("stats count what guesses saved, less what the wasted ones cost", async () => {
    const engine = store.engine()
    const { train, shops, sales, started } = shopsOn(engine, { cost: 2 })
    await train()
    const body = async () => {
      await started(4)
      await sales({ shop: (await shops("west"))[0].id, currency: "EUR" })
    }
    await engine.withTask(taskKeyFor("report", "west"), body, { plan: true })
    const { plans, total } = await engine.stats()
    expect(plans).toMatchObject({ readAhead: 2, wasted: 2, wastedCost: 4, plannedTurns: 0 })
    // A guess ran its tool, so it is no hit.
    expect([total.hits, total.savedCost]).toEqual([0, -4])
  })

  test("an Effect tool gets the services that its task provides only inside its body", async () => {
    class Db extends Context.Service()("Db") {}
    const ran = []
    const read = (name) =>
      R.tool({ name: `${name}_${store.kind}`, kind: "read", partition: "shared" }, (id) =>
        Effect.map(Db, (db) => (ran.push(`${db} ${id}`), `${id}.${name}`)),
      )
    const [first, second] = [read("first"), read("second")]
    const job = (day, between = Effect.void) =>
      first(day).pipe(
        Effect.tap(between),
        Effect.flatMap(second),
        Effect.provideService(Db, "db"),
        R.withTask(taskKeyFor("job", day), { plan: true }),
      )
    const guessed = Effect.promise(() => until(() => expect(ran).toContain("db thu.first")))
    const program = Effect.andThen(
      Effect.forEach(["mon", "tue", "wed"], (day) => job(day)),
      job("thu", guessed),
    )
    await Effect.runPromise(Effect.provide(program, R.Reprise.layer({ ...store.options, namespace: store.namespace })))
    expect(ran.slice(6)).toEqual(["db thu", "db thu.first"])
  })

  test("the sample in docs/plans.md prints what it says", async () => {
    const [, sample] = /```js\n(.*?)```/s.exec(readFileSync(join(root, "docs/plans.md"), "utf8"))
    const promised = Array.from(sample.matchAll(/^await .* \/\/ (.*)$/gm), ([, line]) => line)
    expect((await runScript(sample, store.env)).split("\n")).toEqual(promised)
  })

  test.each(["yes", 8, { concurrency: 0 }, { concurrency: 1.5 }, { concurency: 2 }])(
    "plan: %j is refused",
    async (plan) => {
      await expect(store.engine().withTask("k", () => 1, { plan })).rejects.toMatchObject({ name: "InvalidInput" })
    },
  )

  test("an Effect tool is guessed with its task's services, and is interrupted when the task ends", async () => {
    class User extends Context.Service()("User") {}
    const ran = []
    const inbox = R.tool({ name: `inbox_${store.kind}`, kind: "read", reads: [], partition: User }, (day) =>
      Effect.gen(function* () {
        ran.push(`${yield* User} ${day}`)
        return day === "never"
          ? yield* Effect.onInterrupt(Effect.never, () => Effect.sync(() => ran.push("interrupted")))
          : day
      }),
    )
    const seen = (call) => Effect.promise(() => until(() => expect(ran).toContain(call)))
    const digest = (user, day, body = inbox(day)) =>
      body.pipe(R.withTask(taskKeyFor("digest", day), { plan: true }), Effect.provideService(User, user))
    const program = Effect.gen(function* () {
      for (const day of ["mon", "tue", "wed"]) yield* digest("ann", day)
      yield* digest("bob", "thu", Effect.andThen(seen("bob thu"), inbox("thu")))
      yield* digest("bob", "never", seen("bob never"))
      yield* seen("interrupted")
    })
    await Effect.runPromise(Effect.provide(program, R.Reprise.layer({ ...store.options, namespace: store.namespace })))
    expect(ran.slice(3)).toEqual(["bob thu", "bob never", "interrupted"])
  })
})
