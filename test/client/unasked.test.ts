// Reads that the client runs without asking: they save requests, and every guarantee holds for them.

import { currentStep } from "reprise/client"
import { beforeEach, expect, test } from "vitest"
import { serveOn, TOKEN } from "../http/support.ts"
import { movableClock } from "../support/clock.ts"
import { describeOneStore } from "../support/stores.ts"
import { latch, pause, slow, sources, startScript, world } from "../support/tools.ts"

describeOneStore("a read that runs without asking", (store) => {
  let server, client, paths
  beforeEach(async () => {
    server = await serveOn(store)
    paths = []
    const noting = (url, init) => (paths.push(url.split("/").at(-1)), fetch(url, init))
    client = server.client({ timeout: "1 minute", fetch: noting })
  })

  test("costs no request, in sequence or in parallel, and has the library's trace", async () => {
    const run = async (api, key) => {
      const { get, ran } = world(api, { 3: "three" })
      const body = async (task) => {
        for (let i = 0; i < 10; i++) await get(`${i}`)
        await Promise.all(Array.from({ length: 10 }, (_, i) => get(`p${i}`)))
        return task.steps
      }
      return [await api.withTask(key, body), await api.withTask(key, body), ran]
    }
    expect(await run(client, "remote")).toEqual(await run(store.engine(), "local"))
    expect(paths).toEqual(["tasks", "commit", "tasks", "commit"])
  })

  test("costs no request when nothing of the recording can be used", async () => {
    const { get, ran } = world(client)
    for (const options of [{ version: 1 }, { version: 2 }, { version: 2, mode: "refresh" }, { version: 2 }])
      await client.withTask("job", () => get("a"), options)
    expect([ran.length, paths.includes("steps")]).toEqual([3, false])
  })

  test.each(["while it runs", "after it has ended"])("is outdated by another process's write %s", async (when) => {
    const data = { a: 1 }
    // Through the same server, which has so seen the write by the time that it hears of the read.
    const write = () => server.ask("/v1/invalidations", { spaces: ["a"] }).then(() => (data.a = 2))
    let isFirst = true
    const get = client.tool({ name: "get", kind: "read", reads: ["a"] }, async () => {
      const { a } = data
      if (isFirst && when === "while it runs") await write()
      return a
    })
    const first = await client.withTask("job", async () => {
      const before = await get()
      if (when === "after it has ended") await write()
      isFirst = false
      return before
    })
    expect(paths).toEqual(["tasks", "commit"])
    expect([first, await client.withTask("job", () => get())]).toEqual([1, 2])
  })

  test("is not outdated by the client's own write before it", async () => {
    const { get, set, ran } = world(client)
    await client.withTask("job", async () => [await set("a", 1), await get("a"), await get("a/b")])
    expect(await client.withTask("job", async () => [await get("a"), await get("a/b")])).toEqual([1, undefined])
    expect(ran).toEqual(["set a", "get a", "get a/b"])
  })

  test("answers an equal call, whether that comes later, meanwhile or inside another tool", async () => {
    const { get, ran } = world(client, { a: 1, b: 2, c: 3 })
    const outer = client.tool({ name: "outer", kind: "read", reads: [] }, () => get("c"))
    const results = await client.withTask("job", async () => [
      [await get("a"), await get("a")],
      await Promise.all([get("b"), get("b")]),
      [await outer(), await get("c")],
    ])
    expect([results.flat(), ran]).toEqual([
      [1, 1, 2, 2, 3, 3],
      ["get a", "get b", "get c"],
    ])
  })

  test("takes on the key spaces of the calls inside it", async () => {
    const { get, set } = world(client, { a: 1 })
    const outer = client.tool({ name: "outer", kind: "read", reads: [] }, () => get("a"))
    const run = () => client.withTask("job", async (task) => [await outer(), sources(task)[0]])
    expect([await run(), await run()]).toEqual([
      [1, "live"],
      [1, "replay"],
    ])
    await set("a", 2)
    expect(await run()).toEqual([2, "live"])
  })

  test.each([
    ["currentStep().writes()", () => currentStep().writes("a")],
    ["invalidate()", () => client.invalidate("a")],
  ])("outdates others at once with %s, and is then never replayed", async (_, announce) => {
    const other = world(server.client(), { a: 1 })
    await other.get("a")
    let runs = 0
    const touch = client.tool({ name: "touch", kind: "read", reads: [] }, async () => {
      other.data.a = ++runs + 1
      await announce()
      return runs
    })
    await client.withTask("job", async () => {
      await touch()
      expect(await other.get("a")).toBe(2)
    })
    expect(await client.withTask("job", () => touch())).toBe(2)
  })

  test("is shown again to the retry of a run that made a `once` write, even after its process died", async () => {
    const job = (client, price, afterPaying) => {
      const quote = client.tool({ name: "quote", kind: "read", version: 1 }, () => price)
      const pay = client.tool({ name: "pay", kind: "write", once: "task" }, (cents) => `paid ${cents} at ${price}`)
      return client.withTask("job", async () => afterPaying(await pay(await quote())))
    }
    const { child, nextLine } = startScript(
      `import { createClient } from "reprise/client"
       await (${job.toString()})(createClient({ timeout: "1 second" }), 5, () => new Promise(() => setInterval(console.log, 10)))`,
      { REPRISE_URL: server.url, REPRISE_TOKEN: TOKEN },
    )
    await nextLine()
    child.kill("SIGKILL")
    expect(await job(client, 7, (paid) => paid)).toBe("paid 5 at 5")
  })

  test("keeps its own time and duration, however late the server hears of it", async () => {
    let runs = 0
    const advance = movableClock(store)
    const read = client.tool({ name: "read", kind: "read", ttl: "200 ms" }, () => advance(30).then(() => ++runs))
    await client.withTask("job", () => read().then(() => advance(250)))
    const [step] = (await client.show("job")).steps
    expect(step.durationMs).toBeGreaterThan(25)
    expect(await client.withTask("job", () => read())).toBe(2)
  })

  test("keeps the winner of a race", async () => {
    const fast = latch()
    const get = client.tool(
      { name: "get", kind: "read" },
      async (name) => (name === "slow" && (await fast.opened), name),
    )
    const race = async () => {
      const calls = [get("slow"), get("fast")]
      const winner = await Promise.race(calls)
      fast.open()
      await Promise.all(calls)
      return winner
    }
    expect([await client.withTask("job", race), await client.withTask("job", race)]).toEqual(["fast", "fast"])
  })

  test("is among the steps of a run that failed, with its error", async () => {
    const broken = client.tool({ name: "broken", kind: "read" }, () => Promise.reject(new RangeError("no such shop")))
    await expect(client.withTask("job", () => broken("acme"))).rejects.toThrow(RangeError)
    const [{ id }] = (await client.runs()).items
    expect((await server.ask(`/v1/run?id=${id}`)).steps).toMatchObject([
      { tool: "broken", status: "failed", error: expect.stringContaining("no such shop") },
    ])
  })

  test("may outlast its task, and then leaves nothing open", async () => {
    const running = pause()
    const late = client.tool({ name: "late", kind: "read" }, () => running.wait().then(() => 1))
    const [result] = await client.withTask("job", () => [late()])
    running.resume()
    expect([await result, store.warnings]).toEqual([1, []])
    expect((await server.ask("/metrics")).raw).toContain("reprise_http_open 0\n")
  })

  test("is sent in several requests when there are many, or their results are large", slow, async () => {
    let runs = 0
    const text = client.tool({ name: "text", kind: "read" }, (_, length) => (runs++, "x".repeat(length)))
    const body = async () => {
      for (let n = 0; n < 600; n++) await text(n, n % 200 === 199 ? 400_000 : 1)
      await Promise.all(Array.from({ length: 520 }, (_, n) => text(n, 2)))
    }
    await client.withTask("job", body)
    await client.withTask("job", body)
    expect([runs, store.warnings]).toEqual([1120, []])
  })

  test("gives its task up if the server would have answered it, and cannot claim a later stamp", async () => {
    const { ask } = server
    const tool = { name: "get", kind: "read", version: 1 }
    const begin = () => ask("/v1/tasks", { key: "job", tools: [tool], replay: "steps" })
    const entry = ({ id, stamp }, n, more) => ({
      id: `${id}.${n}`,
      read: { tool, args: ["a"], stamp: stamp.stamp, at: stamp.at, ...more },
      report: { result: 1 },
    })
    const refused = await begin()
    const commit = (task, ...deferred) => ask(`/v1/tasks/${task.id}/commit`, { deferred })
    expect(await commit(refused, entry(refused, 0), entry(refused, 1))).toMatchObject({ http: 400, field: "deferred" })
    expect(await commit(refused)).toMatchObject({ error: "Expired" })

    const task = await begin()
    expect((await commit(task, entry(task, 0, { stamp: 1e9 }))).summary).toMatchObject({ recorded: true })
    await client.invalidate("a")
    expect((await begin()).why).toContain("outdated")
  })
})
