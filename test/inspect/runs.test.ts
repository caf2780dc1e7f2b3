// What the run log says about a run: whose it was, and how it failed.
import { taskKeyFor } from "reprise"
import { expect, test, vi } from "vitest"
import { commandOn } from "../cli/support.ts"
import { serveOn } from "../http/support.ts"
import { movableClock } from "../support/clock.ts"
import { describeOneStore } from "../support/stores.ts"
import { latch, pause, startScript, world } from "../support/tools.ts"

describeOneStore("the run log", (store) => {
  const { run, text, json } = commandOn(store)
  const select = (columns, view, order) =>
    store.sql(`select ${columns} from reprise.${view} where namespace = $1 order by ${order}`, [store.namespace])
  const runs = () => select("id, job, key_parts, outcome, why, error, failed_step", "runs", "started_at")
  const runSteps = () => select("position, parent, tool, args, status, error", "run_steps", "position")
  const edges = { library: () => store.engine(), client: async () => (await serveOn(store)).client() }

  test.each(Object.keys(edges))("a failed run of the %s is stored at once, with no secret", async (edge) => {
    const { tool, withTask } = await edges[edge]()
    const orders = tool({ name: "orders", kind: "read" }, () => [1])
    const rates = tool({ name: "rates", kind: "read", redact: [1] }, (_currency, login) => {
      const cause = new Error("GET https://fx.example/?api_key=hunter2")
      throw new TypeError(`no such login: ${login}`, { cause })
    })
    const convert = tool({ name: "convert", kind: "read" }, () => rates("EUR", "ann-hunter3"))
    const key = taskKeyFor("revenue", "acme", { day: "2027-01-03", password: "hunter4" })
    const failing = withTask(key, async () => {
      await orders("acme")
      await convert().catch((cause) => Promise.reject(new Error("no report", { cause })))
    })
    await expect(failing).rejects.toThrow("no report")

    const error = "TypeError: no such login: [redacted]\nCaused by: Error: GET https://fx.example/?api_key=[redacted]"
    expect(await runs()).toMatchObject([
      {
        job: "revenue",
        key_parts: ["revenue", "acme", { day: "2027-01-03", password: "[redacted]" }],
        why: "rates: failed with Error: no report",
        error: `Error: no report\nCaused by: ${error}`,
        failed_step: "rates",
      },
    ])
    expect(await runSteps()).toMatchObject([
      { position: 0, tool: "orders", args: ["acme"], status: "ok", error: null },
      { position: 1, tool: "convert", status: "failed", error },
      { position: 2, parent: 1, tool: "rates", status: "failed", error },
    ])
  })

  test("anything can be thrown, and a step whose error was caught is not blamed", async () => {
    const engine = store.engine()
    const flaky = engine.tool({ name: "flaky", kind: "read" }, () => Promise.reject(new Error("busy")))
    const hidden = engine.tool({ name: "hidden", kind: "read", store: false }, () => Promise.reject(new Error("4111")))
    const tagged = Object.assign(new Error(), { name: "NotFound", _tag: "NotFound", id: 7 })
    const thrown = [new Error("busy\0\ud800"), "plain", { code: 7, token: "t" }, undefined, tagged]
    for (const [n, error] of thrown.entries())
      await engine.withTask(`k${n}`, () => flaky().catch(() => Promise.reject(error))).catch(() => {})
    await engine.withTask("k9", () => hidden()).catch(() => {})
    expect((await select("error, failed_step", "runs", "task_key")).map(Object.values)).toEqual([
      ["Error: busy\ufffd\ufffd", null],
      ["Thrown: plain", null],
      ['Thrown: {"code":7,"token":"[redacted]"}', null],
      ["Thrown: null", null],
      ['NotFound: {"name":"NotFound","id":7}', null],
      ["Error", "hidden"],
    ])
  })

  test("a caught failure shows its message in the recording", async () => {
    const engine = store.engine()
    const flaky = engine.tool({ name: "flaky", kind: "read" }, () => Promise.reject(new RangeError("busy")))
    await engine.withTask("k", () => flaky().catch(() => {}))
    expect(await select("error", "steps", "position")).toEqual([{ error: "RangeError: busy" }])
    expect(await text("show", "k")).toMatch(/failed +RangeError: busy/)
  })

  test("a run is listed when its error ends the process, and when the process is killed", async () => {
    const script = (body) =>
      startScript(
        `import { createEngine, taskKeyFor } from "reprise"
        const { withTask } = createEngine({ namespace: "${store.namespace}", lease: "300ms" })
        await withTask(taskKeyFor("revenue", "acme"), ${body})`,
        store.env,
      )
    expect((await script(`() => { throw new Error("uncaught") }`).exited).code).toBe(1)
    const { child, nextLine } = script(`() => new Promise(() => { console.log("in"); setInterval(() => {}, 1000) })`)
    await nextLine()
    child.kill("SIGKILL")
    const lost = {
      job: "revenue",
      key_parts: ["revenue", "acme"],
      outcome: "failed",
      why: expect.stringMatching(/killed/),
    }
    await vi.waitFor(async () => expect(await runs()).toMatchObject([{ error: "Error: uncaught" }, lost]), 10_000)

    // It stays when the next run takes its lease.
    const engine = store.engine()
    await engine.withTask(taskKeyFor("revenue", "acme"), () => {})
    await engine.flush()
    expect(await runs()).toMatchObject([{}, lost, { outcome: "miss" }])
  })

  test("a run that was taken for lost, and ends after all, is listed once", async () => {
    const [slow, next] = [store.engine(), store.engine()]
    const [entered, resumed] = [latch(), latch()]
    const running = slow.withTask("k", () => (entered.open(), resumed.opened))
    await entered.opened
    await store.sql("update reprise._leases set until = '2001-01-01' where namespace = $1", [store.namespace])
    await next.withTask("k", () => {})
    resumed.open()
    await running
    await Promise.all([slow.flush(), next.flush()])
    expect((await runs()).map(({ outcome }) => outcome)).toEqual(["miss", "miss"])
  })

  test("a run that only the cache kept from being a hit has a reason", async () => {
    const engine = store.engine()
    const double = engine.tool({ name: "double", kind: "pure" }, (n) => n * 2)
    await double(2)
    for (const n of [1, 2]) await engine.withTask("k", () => double(n))
    await engine.flush()
    expect((await runs()).map(({ why }) => why)).toEqual(["new", "double: new"])
  })

  test("the steps of a failed run are gone after 7 days, and the run stays", async () => {
    const engine = store.engine()
    const { get } = world(engine)
    await engine.withTask("k", () => get("a").then(() => Promise.reject(new Error("late")))).catch(() => {})
    await store.sql("update reprise._run_steps set started_at = now() - interval '169 hours' where namespace = $1", [
      store.namespace,
    ])
    expect([await runSteps(), (await engine.prune()).runSteps, (await runs()).length]).toEqual([[], 1, 1])
  })

  test("the command finds a task by its job and parts, also one that only ever failed", async () => {
    const engine = store.engine()
    const sum = engine.tool({ name: "sum", kind: "read" }, (_shop, day) => {
      if (day.endsWith("3")) throw new Error("the warehouse is closed")
      return 1
    })
    const report = (shop, day) =>
      engine.withTask(taskKeyFor("revenue", shop, day), () => sum(shop, day)).catch(() => {})
    await report("acme", "2027-01-02")
    await report("acme", "2027-01-03")
    await report("acme-eu", "2027-01-04")
    await engine.withTask(taskKeyFor("stock", { shop: 'O"Neil Ltd' }, new Date("2027-01-05")), () => {})
    await engine.flush()
    const [{ id }] = (await runs()).filter(({ outcome }) => outcome === "failed")
    const [list, failed, why, latest, odd, shown, none] = await Promise.all([
      run("list", "acme"),
      text("runs", "ACME", "--outcome", "failed"),
      text("why", "revenue", "acme", "2027-01-03"),
      json("why", "revenue", "acme"),
      json("why", 'o"neil ltd', "2027-01-05"),
      text("show", "--run", id),
      run("why", "revenue", "acme", "2027-01-04"),
    ])
    expect(list.stdout).toMatch(/^TASK .*\nrevenue acme-eu 2027-01-04 .*\nrevenue acme 2027-01-02 .* revenue:\w{32}\n$/)
    expect(list.stderr).toContain("A run of revenue acme 2027-01-03 failed")
    expect(failed).toContain(id)
    for (const output of [why, shown])
      expect(output).toMatch(/^revenue acme 2027-01-03 failed in step 0 \(sum\).*\nError: the warehouse is closed\n/)
    expect([latest.keyParts, odd.job]).toEqual([["revenue", "acme", "2027-01-03"], "stock"])
    expect(none).toMatchObject({ code: 3, stderr: expect.stringContaining("revenue acme 2027-01-02") })
  })

  test("the latest task is the one that began last, also if an earlier one is recorded after it", async () => {
    const engine = store.engine()
    const advance = movableClock(store)
    await engine.lookup("none")
    const held = pause()
    const earlier = engine.withTask(taskKeyFor("revenue", "acme", "earlier"), held.wait)
    await held.reached
    await advance(1000)
    await engine.withTask(taskKeyFor("revenue", "acme", "later"), () => Promise.reject(new Error("no"))).catch(() => {})
    await advance(1000)
    held.resume()
    await earlier
    await engine.flush()
    expect((await json("why", "revenue", "acme")).keyParts).toEqual(["revenue", "acme", "later"])
  })

  test("runs keep their order when an answer of the store is read late", async () => {
    const engine = store.engine()
    await engine.withTask("first", () => {})
    const second = engine.withTask("second", () => {})
    // The process is busy while the answer that opens the second task waits to be read.
    setImmediate(() => setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200)))
    await second
    await engine.flush()
    const [first, next] = await select("started_at", "runs", "task_key")
    expect(next.started_at - first.started_at).toBeGreaterThanOrEqual(0)
  })

  test("a token reads the failed runs of its own namespace only", async () => {
    const { engine, ask } = await serveOn(store, { tokens: ["limited,namespace=another"] })
    await engine.withTask("k", () => Promise.reject(new Error("ours"))).catch(() => {})
    const [{ id }] = await runs()
    const path = `/v1/run?id=${id}&allNamespaces=true`
    expect(await ask(path)).toMatchObject({ error: "Error: ours", steps: [] })
    expect((await ask(path, undefined, { authorization: "Bearer limited" })).http).toBe(404)
  })
})
